package cel

import (
	"fmt"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/auditsift/auditsift/internal/audit/jq"
)

// ComponentMark stands for the field component in jq, which cannot work it out.
// Whoever runs the program puts a string in its place. No literal holds a brace.
const ComponentMark = "{component}"

// value is a jq expression on the record. The zero value is one that jq cannot say.
type value struct {
	jq string
	// canFail marks one that has no output where CEL has an error.
	canFail bool
}

// KeyJQ returns a jq expression for [Expression.Text], which has no output where
// that fails. It is empty if there is none.
func (e *Expression) KeyJQ() (expression string, canFail bool) {
	switch key := valueOf(e.tree.Expr()); {
	case key.jq == "":
		return "", false
	case key.canFail || e.tree.GetType(e.tree.Expr().ID()).IsExactType(cel.DynType):
		return key.jq + " | strings, (numbers + 0, booleans | tostring)", true
	default:
		return key.jq + " | tostring", false
	}
}

func valueOf(node ast.Expr) value {
	switch node.Kind() {
	case ast.LiteralKind, ast.ListKind:
		return value{jq: literal(node)}
	case ast.IdentKind:
		return fieldValue(node.AsIdent())
	case ast.SelectKind:
		if selection := node.AsSelect(); !selection.IsTestOnly() {
			return member(valueOf(selection.Operand()), selection.FieldName())
		}
	case ast.CallKind:
		switch call := node.AsCall(); call.FunctionName() {
		case operators.Index:
			if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
				return member(valueOf(call.Args()[0]), string(key))
			}
		case "orValue":
			return withDefault(call.Target(), literal(call.Args()[0]))
		}
	default:
	}
	return value{}
}

// exactInJQ is the largest whole number that jq holds exactly.
const exactInJQ = 1 << 53

func literal(node ast.Expr) string {
	if node.Kind() == ast.ListKind {
		var items []string
		for _, element := range node.AsList().Elements() {
			if items = append(items, literal(element)); items[len(items)-1] == "" {
				return ""
			}
		}
		// CEL takes "x in []" for false even where x fails.
		if items == nil {
			return ""
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	switch constant := node.AsLiteral().(type) {
	case types.String:
		// To jq 1.6, a string ends at a NUL.
		if !strings.Contains(string(constant), "\x00") {
			return jq.String(string(constant))
		}
	case types.Int:
		if -exactInJQ < constant && constant < exactInJQ {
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

var irregularFields = map[string]value{
	"component":           {jq: ComponentMark},
	"stage":               {jq: `(.stage // "ResponseComplete")`},
	"level":               {jq: `(.k8s_audit_level // .openshift_audit_level // .level // "")`},
	"responseStatus.code": {jq: "(.responseStatus.code // 0)"},
	"annotations":         {jq: "(.annotations | objects // {})"},
	"sourceIPs":           {jq: "(.sourceIPs // [])[:1]"},
	"requestObject":       {jq: "(.requestObject | values)", canFail: true},
}

func fieldValue(name string) value {
	if declared, ok := recordFields[name]; ok && irregularFields[name].jq == "" && declared.kind.IsExactType(cel.StringType) {
		return value{jq: "(." + name + ` // "")`}
	}
	return irregularFields[name]
}

func memberFilter(key string) string {
	return fmt.Sprintf("objects | select(has(%s))[%[1]s]", jq.String(key))
}

func member(of value, key string) value {
	if of.jq == "" {
		return value{}
	}
	return value{"(" + of.jq + " | " + memberFilter(key) + ")", true}
}

// withDefault writes a.?b.?c.orValue(d), with a list of one or none for each
// optional. It still fails if a does, or if a key is looked up in a list.
func withDefault(optional ast.Expr, otherwise string) value {
	var filters []string
	for optional.Kind() == ast.CallKind {
		call := optional.AsCall()
		if name := call.FunctionName(); name != operators.OptSelect && name != operators.OptIndex {
			break
		}
		key, ok := call.Args()[1].AsLiteral().(types.String)
		if !ok {
			return value{}
		}
		step := `select(.[0] | type != "array") | map(` + memberFilter(string(key)) + ")"
		filters, optional = append([]string{step}, filters...), call.Args()[0]
	}
	if base := valueOf(optional); base.jq != "" && filters != nil && otherwise != "" {
		return value{fmt.Sprintf("(%s | [.] | %s | (. + [%s])[0])", base.jq, strings.Join(filters, " | "), otherwise), true}
	}
	return value{}
}
