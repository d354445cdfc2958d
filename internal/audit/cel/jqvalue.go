package cel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/auditsift/auditsift/internal/audit/jq"
)

// ComponentPlaceholder stands for the field component in a jq translation, because jq cannot
// work the component out. The caller must replace it with a jq string. It cannot occur in
// a literal, since [jq.String] escapes braces.
const ComponentPlaceholder = "{component}"

// jqValue is a jq expression that gives a value from the record. The zero jqValue means
// that there is no translation.
type jqValue struct {
	jq string
	// canFail is set if the CEL expression can fail. The jq expression then has no output.
	canFail bool
}

// KeyJQ returns a jq expression that gives what [Expression.Text] does, or "" if there is no
// translation. With canFail, the expression has no output for the records on which Text fails.
func (e *Expression) KeyJQ() (expression string, canFail bool) {
	root := e.tree.Expr()
	key := translateValue(root)
	if key.jq == "" {
		return "", false
	}
	hasUnknownType := e.tree.GetType(root.ID()).IsExactType(cel.DynType)
	if key.canFail || hasUnknownType {
		return key.jq + " | strings, (numbers + 0, booleans | tostring)", true
	}
	return key.jq + " | tostring", false
}

// translateValue translates a literal, a field, a lookup by a literal key, or orValue.
func translateValue(node ast.Expr) jqValue {
	switch node.Kind() {
	case ast.LiteralKind, ast.ListKind:
		return jqValue{jq: translateLiteral(node)}
	case ast.IdentKind:
		return translateField(node.AsIdent())
	case ast.SelectKind:
		if selection := node.AsSelect(); !selection.IsTestOnly() {
			return lookUp(translateValue(selection.Operand()), selection.FieldName())
		}
	case ast.CallKind:
		switch call := node.AsCall(); call.FunctionName() {
		case operators.Index:
			if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
				return lookUp(translateValue(call.Args()[0]), string(key))
			}
		case "orValue":
			return translateOrValue(call.Target(), translateLiteral(call.Args()[0]))
		}
	default:
	}
	return jqValue{}
}

// maxExactInt is the largest whole number that jq holds exactly.
const maxExactInt = 1 << 53

// translateLiteral returns a constant, or a list of constants, in jq. It returns "" for anything else.
func translateLiteral(node ast.Expr) string {
	if node.Kind() == ast.ListKind {
		return translateList(node.AsList().Elements())
	}
	switch constant := node.AsLiteral().(type) {
	case types.String:
		// jq 1.6 takes a NUL for the end of a string.
		if !strings.Contains(string(constant), "\x00") {
			return jq.String(string(constant))
		}
	case types.Int:
		if -maxExactInt < constant && constant < maxExactInt {
			return strconv.FormatInt(int64(constant), 10)
		}
	case types.Double:
		return strconv.FormatFloat(float64(constant), 'f', -1, 64)
	case types.Bool:
		return strconv.FormatBool(bool(constant))
	case types.Null:
		return "null"
	}
	return ""
}

func translateList(elements []ast.Expr) string {
	// An empty list has no translation, because CEL takes "x in []" for false even where x fails.
	if len(elements) == 0 {
		return ""
	}
	var items []string
	for _, element := range elements {
		item := translateLiteral(element)
		if item == "" {
			return ""
		}
		items = append(items, item)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// irregularFields translates the fields that are not simply a string at the same path in the record.
var irregularFields = map[string]jqValue{
	"component":           {jq: ComponentPlaceholder},
	"stage":               {jq: `(.stage // "ResponseComplete")`},
	"level":               {jq: `(.k8s_audit_level // .openshift_audit_level // .level // "")`},
	"responseStatus.code": {jq: "(.responseStatus.code // 0)"},
	"annotations":         {jq: "(.annotations | objects // {})"},
	"sourceIPs":           {jq: "(.sourceIPs // [])[:1]"},
	"requestObject":       {jq: "(.requestObject | values)", canFail: true},
}

func translateField(name string) jqValue {
	if irregular, ok := irregularFields[name]; ok {
		return irregular
	}
	if declared, ok := recordFields[name]; ok && declared.kind.IsExactType(cel.StringType) {
		return jqValue{jq: "(." + name + ` // "")`}
	}
	return jqValue{}
}

// lookupFilter returns a jq filter for an object's key. It has no output for any other input.
func lookupFilter(key string) string {
	return fmt.Sprintf("objects | select(has(%s))[%[1]s]", jq.String(key))
}

func lookUp(object jqValue, key string) jqValue {
	if object.jq == "" {
		return jqValue{}
	}
	return jqValue{jq: "(" + object.jq + " | " + lookupFilter(key) + ")", canFail: true}
}

// translateOrValue translates a.?b.?c.orValue(fallback). In jq, each optional is a list of
// one value or none. As in CEL, the whole still fails if a does, or if a key is looked up in a list.
func translateOrValue(optional ast.Expr, fallback string) jqValue {
	// The tree is walked from the last lookup to the first.
	var steps []string
	for optional.Kind() == ast.CallKind {
		call := optional.AsCall()
		if name := call.FunctionName(); name != operators.OptSelect && name != operators.OptIndex {
			break
		}
		key, ok := call.Args()[1].AsLiteral().(types.String)
		if !ok {
			return jqValue{}
		}
		steps = append(steps, `select(.[0] | type != "array") | map(`+lookupFilter(string(key))+")")
		optional = call.Args()[0]
	}
	slices.Reverse(steps)
	base := translateValue(optional)
	if base.jq == "" || len(steps) == 0 || fallback == "" {
		return jqValue{}
	}
	return jqValue{jq: fmt.Sprintf("(%s | [.] | %s | (. + [%s])[0])", base.jq, strings.Join(steps, " | "), fallback), canFail: true}
}
