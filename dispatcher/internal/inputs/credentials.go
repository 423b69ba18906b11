package inputs

import (
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
)

// credentials returns the parts of the inputs that can hold credentials: environment, files and backend settings.
func (d *dataReader) credentials(ctx context.Context, spec *v1alpha1.TerraformSpec) (env job.Env, err error) {
	if env.Variables, err = d.environment(ctx, &spec.RunnerPodTemplate.Spec); err != nil {
		return env, err
	}
	if env.Files, err = d.files(ctx, spec); err != nil {
		return env, err
	}
	for _, from := range spec.BackendConfigsFrom {
		pairs, err := d.pairs(ctx, selection{
			field:    "spec.backendConfigsFrom",
			kind:     from.Kind,
			name:     from.Name,
			keys:     from.Keys,
			optional: from.Optional,
		})
		if err != nil {
			return env, err
		}
		env.BackendConfig = overlay(env.BackendConfig, pairs)
	}
	return env, nil
}

// environment resolves env and envFrom as the kubelet would. Fields of the pod are left to the kubelet.
func (d *dataReader) environment(ctx context.Context, spec *v1alpha1.PodSpec) ([]job.Pair, error) {
	var variables []job.Pair
	for _, from := range spec.EnvFrom {
		pairs, err := d.pairs(ctx, envFromSelection(from))
		if err != nil {
			return nil, err
		}
		for _, pair := range pairs {
			pair.Name = from.Prefix + pair.Name
			variables = append(variables, pair)
		}
	}
	for _, variable := range spec.Env {
		s, selected := envSelection(variable)
		switch {
		case selected:
			pairs, err := d.pairs(ctx, s)
			if err != nil {
				return nil, err
			}
			for _, pair := range pairs {
				pair.Name = variable.Name
				variables = append(variables, pair)
			}
		case variable.ValueFrom == nil:
			variables = append(variables, expand(variable, variables))
		default:
			variables = slices.DeleteFunc(variables, func(p job.Pair) bool { return p.Name == variable.Name })
		}
	}
	return overlay(variables), nil
}

var envReference = regexp.MustCompile(`\$\$|\$\([^)]+\)`)

// expand replaces $(NAME) by an earlier variable, and $$ by $. What takes in a secret is one.
func expand(variable corev1.EnvVar, earlier []job.Pair) job.Pair {
	expanded := job.Pair{Name: variable.Name}
	expanded.Value = envReference.ReplaceAllStringFunc(variable.Value, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		for _, pair := range slices.Backward(earlier) {
			if reference == "$("+pair.Name+")" && len(pair.Value) <= 1<<20 {
				expanded.Secret, expanded.From = expanded.Secret || pair.Secret, append(expanded.From, pair.From...)
				return pair.Value
			}
		}
		return reference
	})
	return expanded
}

func envSelection(variable corev1.EnvVar) (selection, bool) {
	from := variable.ValueFrom
	if from == nil || (from.SecretKeyRef == nil && from.ConfigMapKeyRef == nil) {
		return selection{}, false
	}
	return keyOf("spec.runnerPodTemplate.spec.env", from.SecretKeyRef, from.ConfigMapKeyRef), true
}

func envFromSelection(from corev1.EnvFromSource) selection {
	s := selection{field: "spec.runnerPodTemplate.spec.envFrom", kind: KindConfigMap}
	if from.SecretRef != nil {
		s.kind, s.name, s.optional = KindSecret, from.SecretRef.Name, isTrue(from.SecretRef.Optional)
	} else if from.ConfigMapRef != nil {
		s.name, s.optional = from.ConfigMapRef.Name, isTrue(from.ConfigMapRef.Optional)
	}
	return s
}

func (d *dataReader) files(ctx context.Context, spec *v1alpha1.TerraformSpec) ([]job.File, error) {
	var files []job.File
	for _, mapping := range spec.FileMappings {
		ref := mapping.SecretRef
		pairs, err := d.pairs(ctx, selection{
			field: "spec.fileMappings", kind: KindSecret, name: ref.Name, keys: []string{ref.Key}, binary: true,
		})
		if err != nil {
			return nil, err
		}
		for _, pair := range pairs {
			files = append(files, job.File{
				Location: job.Location(mapping.Location), Path: mapping.Path, Content: []byte(pair.Value),
			})
		}
	}
	if spec.CLIConfigSecretRef == nil {
		return files, nil
	}
	name := spec.CLIConfigSecretRef.Name
	pairs, err := d.pairs(ctx, selection{field: "spec.cliConfigSecretRef", kind: KindSecret, name: name, binary: true})
	pairs = slices.DeleteFunc(pairs, func(p job.Pair) bool { return !strings.HasSuffix(p.Name, ".tfrc") })
	switch {
	case len(pairs) == 1:
		return append(files, job.File{
			Location: job.LocationCLI, Content: []byte(strings.TrimPrefix(pairs[0].Value, "\uFEFF")),
		}), nil
	case err != nil || d.lenient:
		return files, err
	}
	return nil, problem.Stall(problem.InputInvalid,
		"Secret %s/%s has %d keys that end in .tfrc. spec.cliConfigSecretRef needs exactly one.",
		d.namespace, name, len(pairs))
}
