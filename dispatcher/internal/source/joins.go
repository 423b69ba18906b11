package source

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// In the shape of a string, these stand for what may be a module's folder, and for anything else that is computed.
const (
	someFolder = "\x01"
	someText   = "\x02"
)

var (
	formatVerb = regexp.MustCompile(`%[sv]`)
	// joinPoint matches the folders, if any, between a known start and a computed rest.
	joinPoint = regexp.MustCompile(`(?:\x01|^([\pL\pN_.@+~-]+/))([\pL\pN_.@+~/-]*/)?[\x01\x02]`)
)

// joinsOf returns the folders that an expression puts a computed path after, relative to a module's own.
func joinsOf(expression hclsyntax.Expression) (folders []string) {
	for _, match := range joinPoint.FindAllStringSubmatch(shapeOf(expression), -1) {
		folders = append(folders, match[1]+match[2])
	}
	return folders
}

// shapeOf spells out what is known of a string that a template, format or join builds.
func shapeOf(expression hclsyntax.Expression) string {
	switch expression := expression.(type) {
	case *hclsyntax.TemplateExpr:
		return strings.Join(shapesOf(expression.Parts), "")
	case *hclsyntax.FunctionCallExpr:
		if shape, known := shapeOfCall(expression); known {
			return shape
		}
	}
	if text, isText := literalText(expression); isText {
		return text
	}
	if usesPath(expression) {
		return someFolder
	}
	return someText
}

func shapeOfCall(call *hclsyntax.FunctionCallExpr) (shape string, known bool) {
	if len(call.Args) < 2 {
		return "", false
	}
	if list, isList := call.Args[1].(*hclsyntax.TupleConsExpr); isList && call.Name == "join" {
		return strings.Join(shapesOf(list.Exprs), shapeOf(call.Args[0])), true
	}
	if call.Name != "format" {
		return "", false
	}
	values := shapesOf(call.Args[1:])
	return formatVerb.ReplaceAllStringFunc(shapeOf(call.Args[0]), func(string) (value string) {
		if len(values) == 0 {
			return someText
		}
		value, values = values[0], values[1:]
		return value
	}), true
}

func shapesOf(expressions []hclsyntax.Expression) []string {
	shapes := make([]string, len(expressions))
	for i, expression := range expressions {
		shapes[i] = shapeOf(expression)
	}
	return shapes
}
