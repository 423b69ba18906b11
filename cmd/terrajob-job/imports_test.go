package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportRules(t *testing.T) {
	const module = "github.com/terrajob/terrajob/"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	mayImport := map[string]string{
		"crypto": "", "store": "crypto", "job": "crypto", "dispatcher": "job store crypto", "cmd": "dispatcher job store crypto", "e2e": "dispatcher job store crypto",
	}
	top := func(name string) string { return strings.Split(strings.TrimPrefix(name, module), "/")[0] }
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		allowed, known := mayImport[top(names[0])]
		if !known {
			t.Errorf("%s is in no folder that may hold code", names[0])
		}
		for _, dependency := range names[1:] {
			own := strings.HasPrefix(dependency, module)
			heavy := strings.Contains(dependency, "k8s.io/") || strings.Contains(dependency, "minio")
			if (own && !slices.Contains(strings.Fields(allowed+" "+top(names[0])), top(dependency))) || (heavy && names[0] == module+"cmd/terrajob-job") {
				t.Errorf("%s imports %s", names[0], dependency)
			}
		}
	}
}
