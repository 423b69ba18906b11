// Package migrate turns tofu-controller's manifests into terrajob's.
package migrate

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v3"
)

// Group is tofu-controller's API group.
const Group = "infra.contrib.fluxcd.io"

// A Result is a migrated file.
type Result struct {
	Text string
	// Notes has a line for each field that was changed or dropped.
	Notes   []string
	Objects int
}

var documentStart = regexp.MustCompile(`(?m)^---(?:[ \t]+#.*|[ \t]*)$\n?`)

// Manifests migrates YAML or JSON. Documents without an object of tofu-controller stay as they are, but for line
// endings.
func Manifests(text string) (Result, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return Result{}, errors.New("it is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8")
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	var result Result
	start := 0
	for _, marker := range append(documentStart.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		// The blank lines make the parser's line numbers those of the file.
		migrated, err := result.document(text[start:marker[0]], strings.Repeat("\n", strings.Count(text[:start], "\n")))
		if err != nil {
			return Result{}, err
		}
		result.Text += migrated + text[marker[0]:marker[1]]
		start = marker[1]
	}
	return result, nil
}

func (r *Result) document(text, padding string) (string, error) {
	var documents []*yaml.Node
	before := r.Objects
	for decoder := yaml.NewDecoder(strings.NewReader(padding + strings.TrimPrefix(text, "\uFEFF"))); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
		if strings.Contains(text, Group) {
			if err := r.walk(document); err != nil {
				return "", err
			}
		}
		documents = append(documents, document)
	}
	if r.Objects == before {
		return text, nil
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	var err error
	for _, document := range documents {
		err = errors.Join(err, encoder.Encode(document))
	}
	err = errors.Join(err, encoder.Close())
	return out.String(), err
}

func (r *Result) walk(document *yaml.Node) error {
	// Decoding refuses duplicate keys, and aliases that loop or explode.
	if err := document.Decode(new(map[string]any)); err != nil && document.Content[0].Kind == yaml.MappingNode {
		return err
	} else if err == nil {
		*document = *expand(document)
		r.object(document.Content[0])
	}
	return nil
}

func (r *Result) object(node *yaml.Node) {
	switch kind := text(node, "kind"); {
	case kind == "Terraform" && strings.HasPrefix(text(node, "apiVersion"), Group+"/"):
		r.Notes = append(r.Notes, migrateObject(node)...)
		r.Objects++
	case strings.HasSuffix(kind, "List") && field(node, "items") != nil:
		for _, item := range field(node, "items").Content {
			r.object(item)
		}
		if strings.HasPrefix(text(node, "apiVersion"), Group+"/") {
			set(node, "apiVersion", scalar("v1"))
			set(node, "kind", scalar("List"))
		}
	}
}
