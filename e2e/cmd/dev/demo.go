package main

import (
	"cmp"
	_ "embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/terrajob/terrajob/e2e/internal/install"
	"github.com/terrajob/terrajob/e2e/internal/tools"
)

//go:embed demo.sh
var demoScript string

// demo runs demo.sh, which holds only commands that a user could type.
func demo() error {
	var release *install.Release
	var err error
	switch kubeconfig, name := os.Getenv("CLUSTER"), os.Getenv("IMAGE"); {
	case kubeconfig == "":
		release, err = up()
	case name == "":
		return errors.New(
			`with CLUSTER, set IMAGE to an image that the cluster can pull; "make image IMAGE=..." pushes one`)
	default:
		release, err = install.Existing(kubeconfig, name, cmp.Or(os.Getenv("STORE_IMAGE"), install.MinIOImage))
	}
	if err != nil {
		return err
	}
	script := exec.Command("bash", "-c", demoScript)
	script.Dir = tools.Root()
	script.Env = append(os.Environ(), "KUBECONFIG="+release.Kubeconfig,
		"PATH="+strings.Join([]string{filepath.Join(tools.Root(), "bin"), tools.Local("bin"), os.Getenv("PATH")},
			string(os.PathListSeparator)))
	return show(script)
}
