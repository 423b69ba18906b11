package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type (
	crd   = apiextensionsv1.CustomResourceDefinition
	props = apiextensionsv1.JSONSchemaProps
)

// borrowed lists the fields whose types are Kubernetes' own. Their insides go without descriptions, which would make
// a CRD too large for kubectl apply.
var borrowed = strings.Fields("affinity conditions configMapKeyRef env envFrom hostAliases imagePullSecrets " +
	"initContainers namespaceSelector " +
	"resources secretKeyRef securityContext tolerations topologySpreadConstraints volumeMounts volumes")

func readCRDs(r io.Reader) ([]*crd, error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	var crds []*crd
	for document := range strings.SplitSeq(strings.TrimPrefix(string(text), "---\n"), "\n---\n") {
		parsed := &crd{}
		if err := yaml.Unmarshal([]byte(document), parsed); err != nil || len(parsed.Spec.Versions) != 1 {
			return nil, errors.Join(errors.New("standard input must hold CRDs of one version each"), err)
		}
		parsed.Annotations = map[string]string{
			"helm.sh/resource-policy": "keep", "kustomize.toolkit.fluxcd.io/prune": "disabled",
		}
		trim(parsed.Spec.Versions[0].Schema.OpenAPIV3Schema, false)
		crds = append(crds, parsed)
	}
	slices.SortFunc(crds, func(a, b *crd) int { return strings.Compare(a.Name, b.Name) })
	return crds, nil
}

func trim(schema *props, inside bool) {
	if schema.Items != nil {
		schema.Items.Schema.Description = ""
		trim(schema.Items.Schema, inside)
	}
	for name, field := range schema.Properties {
		if inside {
			field.Description = ""
		}
		trim(&field, inside || slices.Contains(borrowed, name))
		schema.Properties[name] = field
	}
}

func encodeCRD(definition *crd) ([]byte, error) {
	encoded, err := yaml.Marshal(definition)
	manifest, _, _ := bytes.Cut(encoded, []byte("\nstatus:\n"))
	return manifest, err
}

func apiPage(crds []*crd) []byte {
	out := page("API reference", "All kinds are in `terrajob.dev/v1alpha1`. `kubectl explain` shows the same text.")
	for _, definition := range crds {
		fmt.Fprintf(out, "\n- [%s](#%s)", definition.Spec.Names.Kind, definition.Spec.Names.Singular)
	}
	out.WriteString("\n")
	for _, definition := range crds {
		root := definition.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(out, "\n## %s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n",
			definition.Spec.Names.Kind, root.Description)
		for _, part := range []string{"spec", "status"} {
			writeFields(out, part, root.Properties[part])
		}
	}
	return out.Bytes()
}

func writeFields(out io.Writer, prefix string, schema props) {
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field, path := schema.Properties[name], prefix+"."+name
		kind, meaning := cmp.Or(field.Type, "any"), cell(field.Description)
		if slices.Contains(schema.Required, name) && strings.HasPrefix(path, "spec.") {
			meaning += " Required."
		}
		if field.Default != nil {
			meaning += " Default: " + code(strings.Trim(string(field.Default.Raw), `"`)) + "."
		}
		inner := path
		if field.Items != nil {
			field, inner, kind = *field.Items.Schema, path+"[]", "list"
		}
		var choices []string
		for _, choice := range field.Enum {
			choices = append(choices, code(strings.Trim(string(choice.Raw), `"`)))
		}
		if len(choices) > 0 {
			kind += ": " + strings.Join(choices, ", ")
		}
		fmt.Fprintf(out, "| `%s` | %s | %s |\n", path, kind, meaning)
		if !slices.Contains(borrowed, name) {
			writeFields(out, inner, field)
		}
	}
}
