version: "2"
run:
  build-tags: [e2e, bench, chaos]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, errorlint, gocyclo, misspell, nilerr, nolintlint, revive, unconvert]
  settings:
    gocyclo:
      min-complexity: 20
    misspell:
      ignore-rules: [cancelled]
    staticcheck:
      # ST1005: errors that become a condition's message are whole sentences.
      checks: [all, -ST1000, -ST1005, -QF1001, -QF1008]
    revive:
      rules: [{name: exported, arguments: [disableStutteringCheck]}, {name: receiver-naming}, {name: redefines-builtin-id}, {name: unused-parameter}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
