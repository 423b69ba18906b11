{{- /* The CRDs are templates so that upgrades reach them. Their annotation keeps them when the release is removed. */}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
