package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrajob/terrajob/job"
)

// writeVariables writes one variable per line, since a type error quotes the whole line.
func (r *run) writeVariables() error {
	r.maskSensitiveElsewhere()
	var lines []string
	for _, variable := range r.workspace.settings.Variables {
		declared := r.workspace.module.variables[variable.Name]
		if declared == nil {
			r.log.Notef("The module declares no variable %q, so its value is not used.", variable.Name)
			continue
		}
		value, err := declared.parse(variable)
		if err != nil {
			return fail(job.ReasonInvalidVariable, "the value of the variable %q is not a valid %s",
				variable.Name, typeexpr.TypeString(declared.valueType))
		}
		encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		if err != nil {
			return fail(job.ReasonInvalidVariable, "the value of the variable %q cannot be written as JSON",
				variable.Name)
		}
		if declared.sensitive || declared.ephemeral {
			maskLeaves(value, r.masker.AddSensitive)
		} else if variable.Secret {
			maskLeaves(value, r.masker.AddSecret)
		}
		name, _ := json.Marshal(variable.Name)
		lines = append(lines, fmt.Sprintf("%s: %s", name, encoded))
	}
	return r.workspace.generate(variablesFile, []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"))
}

// parse gives text the declared type, as TF_VAR_ does. It checks the type too, so that the error shows no value.
func (d *declaration) parse(variable job.Variable) (value cty.Value, err error) {
	switch text := strings.TrimSpace(strings.TrimPrefix(variable.Text, "\uFEFF")); {
	case variable.JSON != nil:
		value, err = parseLiteral(variable.JSON)
	case d.valueType == cty.NilType || d.valueType == cty.String:
		value = cty.StringVal(variable.Text)
	case d.valueType.IsPrimitiveType():
		value = cty.StringVal(text)
	default:
		if value, err = parseLiteral([]byte(text)); err != nil && d.valueType == cty.DynamicPseudoType {
			value, err = cty.StringVal(variable.Text), nil
		}
	}
	if err != nil || d.valueType == cty.NilType {
		return value, err
	}
	complete := value
	if d.defaults != nil && !value.IsNull() {
		complete = d.defaults.Apply(value)
	}
	_, err = convert.Convert(complete, d.valueType)
	return value, err
}

// parseLiteral reads JSON, in which ${ is plain text, or else a constant HCL expression.
func parseLiteral(text []byte) (cty.Value, error) {
	if json.Valid(text) {
		var value ctyjson.SimpleJSONValue
		err := value.UnmarshalJSON(text)
		return value.Value, err
	}
	expression, diagnostics := hclsyntax.ParseExpression(bytes.TrimSpace(text), "value", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return cty.NilVal, diagnostics
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() {
		return cty.NilVal, diagnostics
	}
	return value, nil
}

func maskLeaves(value cty.Value, add func(string)) {
	_ = cty.Walk(value, func(_ cty.Path, leaf cty.Value) (bool, error) {
		switch {
		case !leaf.IsKnown() || leaf.IsNull():
		case leaf.Type() == cty.String:
			add(leaf.AsString())
		case leaf.Type() == cty.Number:
			add(leaf.AsBigFloat().Text('f', -1))
		}
		return true, nil
	})
}

// maskSensitiveElsewhere covers the values of sensitive variables that the engine reads by itself: defaults, the
// environment and variable files.
func (r *run) maskSensitiveElsewhere() {
	given := r.workspace.attributesOfVarFiles()
	for name, declared := range r.workspace.module.variables {
		if !declared.sensitive && !declared.ephemeral {
			continue
		}
		for _, expression := range append(given[name], declared.defaultValue) {
			if expression != nil {
				value, _ := expression.Value(nil)
				maskLeaves(value, r.masker.AddSensitive)
			}
		}
		if text := os.Getenv("TF_VAR_" + name); text != "" {
			r.masker.AddSecret(text)
			value, _ := declared.parse(job.Variable{Text: text})
			maskLeaves(value, r.masker.AddSensitive)
		}
	}
}

func (w *workspace) attributesOfVarFiles() map[string][]hcl.Expression {
	var files []string
	entries, _ := fs.ReadDir(w.root.FS(), w.inModule("."))
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfvars") {
			files = append(files, w.inModule(entry.Name()))
		}
	}
	for _, file := range w.settings.VarFiles {
		files = append(files, path.Join(job.SourceFolder, file))
	}
	given := map[string][]hcl.Expression{}
	for _, file := range files {
		content, _ := w.root.ReadFile(file) // The engine reports a file that is unreadable or broken.
		body, _ := parseHCL(content, file)
		attributes, _ := body.JustAttributes()
		for name, attribute := range attributes {
			given[name] = append(given[name], attribute.Expr)
		}
	}
	return given
}

// varFiles lists the variable files for the command line, weakest first.
func (w *workspace) varFiles() []string {
	files := []string{w.absolute(variablesFile)}
	for _, file := range w.settings.VarFiles {
		files = append(files, w.absolute(path.Join(job.SourceFolder, file)))
	}
	return files
}
