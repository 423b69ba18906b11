package inputs

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
)

// TypeSuffix ends the key that says that another key of an outputs Secret is JSON, and of what type.
const TypeSuffix = "__type"

// variables returns each variable once, the strongest winning, and the secrets that templates put into them.
func (d *dataReader) variables(ctx context.Context, spec *v1alpha1.TerraformSpec) ([]job.Variable, []string, error) {
	byName := map[string]job.Variable{}
	var secrets []string
	if spec.Values != nil {
		values, used, err := d.values(ctx, spec)
		if err != nil {
			return nil, nil, err
		}
		byName["values"], secrets = job.Variable{Name: "values", JSON: values}, used
	}
	for _, variable := range spec.Vars {
		if err := d.addInline(ctx, variable, byName); err != nil {
			return nil, nil, err
		}
	}
	for _, from := range spec.VarsFrom {
		pairs, err := d.pairs(ctx, selection{
			field: "spec.varsFrom", kind: from.Kind, name: from.Name, keys: from.VarsKeys, optional: from.Optional,
		})
		if err != nil {
			return nil, nil, err
		}
		for _, variable := range typed(pairs) {
			byName[variable.Name] = variable
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b job.Variable) int {
		return strings.Compare(a.Name, b.Name)
	}), secrets, nil
}

func (d *dataReader) addInline(ctx context.Context, variable v1alpha1.Variable, byName map[string]job.Variable) error {
	switch from := variable.ValueFrom; {
	case from != nil && variable.Value != nil:
		return problem.Stall(problem.InputInvalid, "The variable %q has both value and valueFrom. Remove one.",
			variable.Name)
	case from != nil:
		pairs, err := d.pairs(ctx, keyOf("spec.vars", from.SecretKeyRef, from.ConfigMapKeyRef))
		for _, pair := range pairs {
			byName[variable.Name] = job.Variable{Name: variable.Name, Text: pair.Value, Secret: pair.Secret}
		}
		return err
	case variable.Value != nil:
		byName[variable.Name] = job.Variable{Name: variable.Name, JSON: variable.Value.Raw}
	default:
		byName[variable.Name] = job.Variable{Name: variable.Name, JSON: json.RawMessage("null")}
	}
	return nil
}

// typed turns keys into variables, and gives back their types to those that an outputs Secret marks as JSON.
func typed(pairs []job.Pair) []job.Variable {
	has := func(name string) bool {
		return slices.ContainsFunc(pairs, func(p job.Pair) bool { return p.Name == name })
	}
	var variables []job.Variable
	for _, pair := range pairs {
		switch base, marks := strings.CutSuffix(pair.Name, TypeSuffix); {
		case marks && has(base):
		case has(pair.Name+TypeSuffix) && json.Valid([]byte(pair.Value)):
			variables = append(variables, job.Variable{
				Name: pair.Name, JSON: json.RawMessage(pair.Value), Secret: pair.Secret,
			})
		default:
			variables = append(variables, job.Variable{Name: pair.Name, Text: pair.Value, Secret: pair.Secret})
		}
	}
	return variables
}

func (d *dataReader) values(ctx context.Context, spec *v1alpha1.TerraformSpec) (json.RawMessage, []string, error) {
	data := map[string]map[string]json.RawMessage{}
	var offered []string
	for _, input := range spec.ReadInputsFromSecrets {
		pairs, err := d.pairs(ctx, selection{field: "spec.readInputsFromSecrets", kind: KindSecret, name: input.Name})
		if err != nil {
			return nil, nil, err
		}
		data[input.As] = map[string]json.RawMessage{}
		for _, variable := range typed(pairs) {
			offered = append(offered, variable.Text+string(variable.JSON))
			if data[input.As][variable.Name] = variable.JSON; variable.JSON == nil {
				data[input.As][variable.Name] = json.RawMessage(Canonical(variable.Text))
			}
		}
	}
	rendered, err := renderStrings(spec.Values.Raw, json.RawMessage(Canonical(data)))
	if err != nil {
		var masker job.Masker
		for _, secret := range offered {
			masker.AddSecret(secret)
		}
		return nil, nil, problem.Stall(problem.InputInvalid, "A template in spec.values fails: %s.",
			masker.Mask(err.Error()))
	}
	return rendered, offered, nil
}

// renderStrings expands the templates in each string of a JSON value apart, so that what is substituted stays text.
func renderStrings(value, data json.RawMessage) (json.RawMessage, error) {
	if !bytes.Contains(value, []byte("${{")) {
		return value, nil
	}
	var (
		text   string
		list   []json.RawMessage
		object map[string]json.RawMessage
		err    error
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		text, err = job.Render(text, data)
		return json.RawMessage(Canonical(text)), err
	case json.Unmarshal(value, &list) == nil:
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = renderStrings(list[i], data)
		}
		return json.RawMessage(Canonical(list)), err
	}
	if err := json.Unmarshal(value, &object); err != nil {
		return nil, err
	}
	for key, item := range object {
		if object[key], err = renderStrings(item, data); err != nil {
			return nil, err
		}
	}
	return json.RawMessage(Canonical(object)), nil
}
