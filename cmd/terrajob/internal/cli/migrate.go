package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/terrajob/terrajob/cmd/terrajob/internal/migrate"
)

func (a *app) migrateCommand() *cobra.Command {
	var files []string
	var everywhere bool
	do := func(ctx context.Context, args []string) error {
		if len(files) > 0 && (len(args) > 0 || everywhere) {
			return exitf(exitUsage, "read files or the cluster, not both")
		}
		texts := make([][]byte, len(files))
		var err error
		for i := 0; i < len(files) && err == nil; i++ {
			texts[i], err = a.readFile(files[i])
		}
		if len(files) == 0 {
			files, texts = []string{"the cluster"}, make([][]byte, 1)
			texts[0], err = a.legacyManifests(ctx, args, everywhere)
		}
		if err != nil {
			return err
		}
		return a.migrate(files, texts)
	}
	command := a.offline("migrate [NAME | -f FILE]", "Print terrajob's manifests for tofu-controller's objects",
		cobra.MaximumNArgs(1), do)
	command.Long = command.Short +
		", from files or from the cluster. It changes nothing. Other documents and comments are kept, " +
		"and each field that is changed or dropped is reported on standard error."
	command.Flags().StringArrayVarP(&files, "filename", "f", nil, `file to read, or "-" for standard input`)
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "read the objects of every namespace")
	return command
}

// migrate prints nothing unless every file could be read.
func (a *app) migrate(names []string, texts [][]byte) error {
	var outputs []string
	objects := 0
	for i, text := range texts {
		result, err := migrate.Manifests(string(text))
		if err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
		for _, note := range result.Notes {
			a.say("%s", note)
		}
		outputs, objects = append(outputs, result.Text), objects+result.Objects
	}
	if objects == 0 {
		a.say("There is no object of tofu-controller in %s.", strings.Join(names, ", "))
	}
	_, err := io.WriteString(a.out, strings.Join(outputs, "---\n"))
	return err
}

func (a *app) legacyManifests(ctx context.Context, args []string, everywhere bool) ([]byte, error) {
	if err := a.connect(); err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: migrate.Group, Version: "v1alpha2", Kind: "TerraformList"})
	if err := a.api.List(ctx, list, a.scope(everywhere)); meta.IsNoMatchError(err) {
		return nil, errors.New("tofu-controller is not installed in this cluster; give its manifests with -f")
	} else if err != nil {
		return nil, err
	}
	var documents [][]byte
	for _, item := range list.Items {
		document, err := yaml.Marshal(item.Object)
		if err != nil {
			return nil, err
		}
		if len(args) == 0 || item.GetName() == args[0] {
			documents = append(documents, document)
		}
	}
	if len(args) > 0 && len(documents) == 0 {
		return nil, fmt.Errorf("tofu-controller has no object %s in the namespace %s", args[0], a.namespace)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
