package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/terrajob/terrajob/"

// mayImport lists, for each top-level folder, the others that it may use.
var mayImport = map[string][]string{
	"crypto":     {},
	"store":      {"crypto"},
	"job":        {"crypto"},
	"dispatcher": {"job", "store", "crypto"},
	"cmd":        {"dispatcher", "job", "store", "crypto"},
	"e2e":        {"dispatcher", "job", "store", "crypto"},
}

// mustNotLink lists the libraries that a package stays free of, by a part of their names.
var mustNotLink = map[string][]string{
	module + "cmd/terrajob-job":        {"k8s.io/", "minio"},
	module + "dispatcher/api/v1alpha1": {"controller-runtime", "minio"},
}

func topFolder(name string) string { return strings.Split(strings.TrimPrefix(name, module), "/")[0] }

func TestImportRules(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		importer, folder := names[0], topFolder(names[0])
		allowed, known := mayImport[folder]
		if !known {
			t.Errorf("%s is in no folder that may hold code", importer)
		}
		for _, dependency := range names[1:] {
			other := topFolder(dependency)
			backwards := strings.HasPrefix(dependency, module) && other != folder && !slices.Contains(allowed, other)
			isPart := func(library string) bool { return strings.Contains(dependency, library) }
			if backwards || slices.ContainsFunc(mustNotLink[importer], isPart) {
				t.Errorf("%s imports %s", importer, dependency)
			}
		}
	}
}
