package job_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrajob/terrajob/job"
)

func tarOf(headers ...tar.Header) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
	}
	_ = archive.Close()
	return packed.Bytes()
}

func link(name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
}

func TestWalkArchiveRefuses(t *testing.T) {
	for _, c := range []struct {
		want    string
		headers []tar.Header
	}{
		{`"../x" has a path`, []tar.Header{{Name: "../x"}}},
		{`"a/../../x" has a path`, []tar.Header{{Name: "a/../../x"}}},
		{`"/etc/x" has a path`, []tar.Header{{Name: "/etc/x"}}},
		{`"a" is a link to "/etc"`, []tar.Header{link("a", "/etc")}},
		{`"a/b" is a link to "../.."`, []tar.Header{link("a/b", "../..")}},
		{`"a" is a link to "b/.."`, []tar.Header{link("a", "b/.."), link("b", ".")}},
		{`"b" is a link to "a"`, []tar.Header{link("a", "b"), link("b", "a")}},
		{`"h" is a link`, []tar.Header{{Name: "h", Typeflag: tar.TypeLink, Linkname: "../x"}}},
		{`through the link "a"`, []tar.Header{link("a", "b"), {Name: "a/file"}}},
		{"not a file", []tar.Header{{Name: "null", Typeflag: tar.TypeChar}}},
		{`at entry "big" the archive expands over the limit of 1 MiB`, []tar.Header{{Name: "big", Size: 1 << 40}}},
		{"over the limit of 2 files", []tar.Header{{Name: "a"}, {Name: "b"}, {Name: "c"}}},
	} {
		err := job.WalkTar(bytes.NewReader(tarOf(c.headers...)), job.Bounds{Size: 1 << 20, Entries: 2},
			func(job.Entry, io.Reader) error { return nil })
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzWalkTar(f *testing.F) {
	f.Add(tarOf(tar.Header{Name: "./a/b"}, link("a/c", "../d"), tar.Header{
		Name: "e", Typeflag: tar.TypeLink, Linkname: "a/b",
	}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		links := job.Links{}
		err := job.WalkTar(bytes.NewReader(archive), job.Bounds{Size: 1 << 20, Entries: 100},
			func(entry job.Entry, _ io.Reader) error {
				if !filepath.IsLocal(entry.Path) || entry.Path != path.Clean(entry.Path) {
					t.Errorf("visited %q", entry.Path)
				}
				if entry.Link != "" {
					links[entry.Path] = entry.Link
				}
				return nil
			})
		for name := range links {
			if target, _ := links.Resolve(name, nil); err == nil && !filepath.IsLocal(target) {
				t.Errorf("%q leads to %q", name, target)
			}
		}
	})
}
