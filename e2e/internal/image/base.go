package image

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrajob/terrajob/e2e/internal/tools"
)

// ssh finds its home folder here, not in $HOME.
const passwd = "root:x:0:0::/root:/bin/sh\nrunner:x:65532:65532::/home/runner:/bin/bash\n"

var (
	basePackages = strings.Fields(
		"bash dash coreutils findutils grep sed tar gzip curl git openssh-client ca-certificates netbase")
	// unneeded matches the dependencies that only installing packages needs.
	unneeded = regexp.MustCompile(`^(perl|libperl|liberror-perl|debconf|dpkg|adduser|passwd|login|` +
		`libpam|git-man|usrmerge|base-files|libdb5|libgdbm)`)
	unwanted = regexp.MustCompile(
		`^usr/share/(man|info|locale|lintian|bash-completion|gitweb)/|^usr/share/doc/[^/]+/.`)
	mergedUsr = []string{"bin", "sbin", "lib", "lib64"}
)

// writeBase unpacks Debian's packages, without running them, so it needs no root.
func writeBase(l *layer) error {
	packages, err := downloadPackages()
	if err != nil {
		return err
	}
	for _, folder := range mergedUsr {
		err = errors.Join(err, l.add(&tar.Header{Typeflag: tar.TypeDir, Name: "usr/" + folder, Mode: 0o755}, nil),
			l.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: folder, Linkname: "usr/" + folder}, nil))
	}
	var roots strings.Builder
	for _, file := range packages {
		if !unneeded.MatchString(filepath.Base(file)) {
			err = errors.Join(err, addPackage(l, file, &roots))
		}
	}
	release, _ := os.ReadFile("/etc/os-release")
	return errors.Join(err, l.addText("etc/ssl/certs/ca-certificates.crt", roots.String()),
		l.addText("etc/os-release", string(release)),
		l.addText("etc/passwd", passwd), l.addText("etc/group", "root:x:0:\nrunner:x:65532:\n"),
		l.add(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}, nil),
		l.add(&tar.Header{Typeflag: tar.TypeDir, Name: "home/runner", Mode: 0o755, Uid: 65532, Gid: 65532}, nil))
}

func downloadPackages() ([]string, error) {
	tools.Say("Downloading Debian's packages for the image: %s", strings.Join(basePackages, ", "))
	folder := tools.Local("layers", "debian")
	status := filepath.Join(folder, "status") // Empty, so that apt fetches every dependency.
	if err := errors.Join(tools.UpdateDebianLists(), os.RemoveAll(folder),
		os.MkdirAll(filepath.Join(folder, "partial"), 0o755), os.WriteFile(status, nil, 0o644)); err != nil {
		return nil, err
	}
	_, err := tools.Run("apt-get", append([]string{
		"install", "--download-only", "--yes", "--quiet", "--no-install-recommends", "-o", "Debug::NoLocking=true",
		"-o", "Dir::State::status=" + status, "-o", "Dir::Cache::archives=" + folder, "-o", "Dir::Cache::pkgcache=",
		"-o", "Dir::Cache::srcpkgcache=",
	}, basePackages...)...)
	if err != nil {
		return nil, err
	}
	return filepath.Glob(filepath.Join(folder, "*.deb"))
}

func addPackage(l *layer, file string, roots *strings.Builder) error {
	control, err := tools.Run("dpkg-deb", "--field", file)
	name, _, _ := strings.Cut(filepath.Base(file), "_")
	// Image scanners read this folder.
	if err := errors.Join(err, l.addText("var/lib/dpkg/status.d/"+name, control)); err != nil {
		return err
	}
	content, err := tools.Run("dpkg-deb", "--fsys-tarfile", file)
	for archive := tar.NewReader(strings.NewReader(content)); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			break
		}
		if header.Name = merged(header.Name); header.Typeflag == tar.TypeLink {
			header.Linkname = merged(header.Linkname)
		}
		switch {
		case unwanted.MatchString(header.Name) && path.Base(header.Name) != "copyright":
			// From one side of the merge to the other.
		case header.Typeflag == tar.TypeSymlink && merged(header.Linkname) == header.Name:
		case strings.HasPrefix(header.Name, "usr/share/ca-certificates/"):
			_, err = io.Copy(roots, archive)
		default:
			err = l.add(header, archive)
		}
	}
	return err
}

func merged(name string) string {
	name = strings.TrimPrefix(path.Clean("/"+name), "/")
	if top, _, _ := strings.Cut(name, "/"); slices.Contains(mergedUsr, top) {
		return "usr/" + name
	}
	return name
}
