package migrate

import (
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

func testdata(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestManifests(t *testing.T) {
	old := testdata(t, "old.yaml")
	for _, saved := range []string{old, strings.ReplaceAll(old, "\n", "\r\n"), strings.TrimSpace(old)} {
		result, err := Manifests(saved)
		diff := gocmp.Diff(testdata(t, "new.yaml")+testdata(t, "notes.txt"),
			result.Text+strings.Join(result.Notes, "\n")+"\n")
		if err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	}
}

func TestBrokenInputNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"a: b\n---\nc: d\ne: f: g\n":                     "line 4",
		"apiVersion: " + Group + "/v1\nkind: a\nkind: b": "already defined",
		"a: \xff": "not UTF-8",
	} {
		if _, err := Manifests(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
