// Package source fetches, verifies and indexes the sources of modules, and works out what a module can read of one.
package source

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/terrajob/terrajob/crypto"
	"github.com/terrajob/terrajob/job"
)

// maxScanned bounds the files that are searched for paths and manifests.
const maxScanned = 1 << 20

// A Tree is one verified revision of a source. Its archive is kept encrypted, to a key that exists only in memory.
type Tree struct {
	// Digest identifies the whole content.
	Digest string

	archive  *crypto.File
	identity age.Identity
	files    []file // sorted by path
	links    job.Links
}

// A file is an entry of the index. Folders are implied.
type file struct {
	path string
	// sum covers content, link target and mode.
	sum [16]byte
	// manifest says that it holds terrajob's own objects, and so is no input.
	manifest bool
	reach    reach
}

var ownManifest = regexp.MustCompile(`(?m)(^|[\s{,\x{FEFF}])["']?apiVersion["']?\s*:\s*["']?terrajob\.dev/`)

// newTree keeps the tar.gz that write produces, and indexes it once write has vouched for it.
func newTree(digest string, write func(io.Writer) error) (*Tree, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	tree := &Tree{Digest: digest, identity: identity, links: job.Links{}}
	if tree.archive, err = crypto.Seal([]age.Recipient{identity.Recipient()}, write); err != nil {
		return nil, err
	}
	index, buffer := map[string]file{}, make([]byte, 32<<10)
	err = tree.Walk(func(entry job.Entry, content io.Reader) (err error) {
		if entry.Link != "" {
			tree.links[entry.Path] = entry.Link
		}
		if !entry.Folder {
			index[entry.Path], err = indexFile(entry, content, buffer)
		}
		return err
	})
	if err != nil {
		tree.archive.Close()
		return nil, &invalidError{err}
	}
	tree.files = slices.SortedFunc(maps.Values(index), func(a, b file) int { return strings.Compare(a.path, b.path) })
	return tree, nil
}

// An invalidError says that an archive arrived whole and cannot be used.
type invalidError struct{ error }

func indexFile(entry job.Entry, content io.Reader, buffer []byte) (file, error) {
	indexed, sum := file{path: entry.Path}, sha256.New()
	fmt.Fprintf(sum, "%q %t\n", entry.Link, entry.Executable)
	if entry.Size > maxScanned {
		indexed.reach.unsure = job.IsModuleFile(path.Base(entry.Path), "opentofu")
	} else {
		text := make([]byte, entry.Size)
		if _, err := io.ReadFull(content, text); err != nil {
			return indexed, err
		}
		sum.Write(text)
		indexed.manifest = isYAMLOrJSON(entry.Path) && ownManifest.Match(text)
		indexed.reach = reachOf(entry.Path, text)
	}
	_, err := io.CopyBuffer(sum, content, buffer)
	copy(indexed.sum[:], sum.Sum(nil))
	return indexed, err
}

func isYAMLOrJSON(name string) bool {
	extension := path.Ext(name)
	return extension == ".yaml" || extension == ".yml" ||
		(extension == ".json" && !job.IsModuleFile(path.Base(name), "opentofu") &&
			!strings.HasSuffix(name, ".tfvars.json"))
}

// Walk visits every entry.
func (t *Tree) Walk(visit func(job.Entry, io.Reader) error) error {
	archive, err := t.archive.Open(t.identity)
	if err != nil {
		return err
	}
	return job.WalkArchive(archive, job.SourceBounds(), visit)
}

// below returns the file at name, or the files in the folder of that name.
func (t *Tree) below(name string) []file {
	if name == "." {
		return t.files
	}
	find := func(name string) (int, bool) {
		return slices.BinarySearchFunc(t.files, name, func(f file, name string) int {
			return strings.Compare(f.path, name)
		})
	}
	if i, found := find(name); found {
		return t.files[i : i+1]
	}
	first, _ := find(name + "/")
	end, _ := find(name + "0") // The byte after the slash.
	return t.files[first:end]
}

// HasFile reports whether name leads to a file.
func (t *Tree) HasFile(name string) bool {
	resolved, inside := t.links.Resolve(name, nil)
	files := t.below(resolved)
	return inside && len(files) == 1 && files[0].path == resolved
}

// List returns the names of the files directly in a folder, and whether there is such a folder.
func (t *Tree) List(folder string) (names []string, exists bool) {
	resolved, inside := t.links.Resolve(folder, nil)
	if !inside || t.HasFile(folder) {
		return nil, false
	}
	files := t.below(resolved)
	for _, f := range files {
		if path.Dir(f.path) == resolved {
			names = append(names, path.Base(f.path))
		}
	}
	return names, len(files) > 0 || resolved == "."
}
