package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/terrajob/terrajob/e2e/internal/image"
	"github.com/terrajob/terrajob/e2e/internal/tools"
)

var releaseVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[\w.]+)?$`)

// dist builds a release into bin/dist. PLATFORMS limits the CLI's archives.
func dist() error {
	version, folder := cmp.Or(os.Getenv("VERSION"), "0.0.0-dev"), filepath.Join(tools.Root(), "bin", "dist")
	if !releaseVersion.MatchString(version) {
		return fmt.Errorf("VERSION %q is not like 1.2.3", version)
	}
	if err := errors.Join(tools.Install(tools.Clients), os.RemoveAll(folder), os.MkdirAll(folder, 0o755)); err != nil {
		return err
	}
	flags := []string{"-trimpath", "-ldflags=-s -w -X main.version=" + version}
	for platform := range strings.FieldsSeq(cmp.Or(os.Getenv("PLATFORMS"),
		"linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64")) {
		if err := archiveCLI(folder, version, platform, flags); err != nil {
			return err
		}
	}
	builder := &image.Builder{Flags: flags}
	for _, engine := range []string{"opentofu", "terraform"} {
		built, err := builder.Build(image.Spec{Engine: engine})
		if err != nil {
			return err
		}
		name := fmt.Sprintf("terrajob-%s_%s_linux_%s.image.tar", engine, version, runtime.GOARCH)
		if err := writeImage(filepath.Join(folder, name), "terrajob-"+engine+":"+version, built); err != nil {
			return err
		}
	}
	_, err := tools.Run(tools.Path("helm"), "package", "manifests/chart", "--version", version, "--app-version",
		version, "--destination", folder)
	if err != nil {
		return err
	}
	return writeChecksums(folder)
}

func archiveCLI(folder, version, platform string, flags []string) error {
	tools.Say("Building the CLI for %s", platform)
	system, architecture, _ := strings.Cut(platform, "/")
	staging, err := os.MkdirTemp("", "terrajob-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	build := exec.Command("go",
		slices.Concat([]string{"build", "-o", staging + "/"}, flags, []string{"./cmd/terrajob"})...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	licence, err := os.ReadFile("LICENSE")
	if err := errors.Join(err, show(build),
		os.WriteFile(filepath.Join(staging, "LICENSE"), licence, 0o644)); err != nil {
		return err
	}
	var packed bytes.Buffer
	name := fmt.Sprintf("terrajob_%s_%s_%s", version, system, architecture)
	if system == "windows" {
		archive := zip.NewWriter(&packed)
		name, err = name+".zip", errors.Join(archive.AddFS(os.DirFS(staging)), archive.Close())
	} else {
		zipped := gzip.NewWriter(&packed)
		archive := tar.NewWriter(zipped)
		name, err = name+".tar.gz", errors.Join(archive.AddFS(os.DirFS(staging)), archive.Close(), zipped.Close())
	}
	return errors.Join(err, os.WriteFile(filepath.Join(folder, name), packed.Bytes(), 0o644))
}

func writeChecksums(folder string) error {
	entries, err := os.ReadDir(folder)
	var sums []byte
	for _, entry := range entries {
		content, readErr := os.ReadFile(filepath.Join(folder, entry.Name()))
		sums, err = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), entry.Name()), errors.Join(err, readErr)
	}
	tools.Say("The release is in %s", folder)
	return errors.Join(err, os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums, 0o644))
}
