package controller

import (
	"strings"
	"testing"
)

func TestExecThatWouldPrintSecretsIsRefused(t *testing.T) {
	for command, want := range map[string]bool{
		"state pull": true, "show -json": true, "plan --show-sensitive=true": true, "output pin": true,
		"-chdir=. output -no-color pin": true,
		"output":                        false, "state list": false, "import output id": false,
	} {
		if refused := whyNotExec(strings.Fields(command)) != ""; refused != want {
			t.Errorf("%q is refused: %t, want %t", command, refused, want)
		}
	}
}
