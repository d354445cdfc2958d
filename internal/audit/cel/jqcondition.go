package cel

import (
	"cmp"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"

	"github.com/auditsift/auditsift/internal/audit/jq"
)

// ConditionJQ returns a jq condition that selects the records for which an [EventOnly]
// expression is true. It returns "" if there is no translation.
func (e *Expression) ConditionJQ() string { return translateCondition(e.tree.Expr(), true) }

// translateCondition returns jq for "node is true" or for "node is false", as want says, or ""
// if there is no translation. The two are not opposites: a CEL expression that fails is
// neither true nor false, and && and || can still give a result when one side fails.
func translateCondition(node ast.Expr, want bool) string {
	// A select that is only a test is has(x.y).
	if node.Kind() == ast.SelectKind && node.AsSelect().IsTestOnly() {
		selection := node.AsSelect()
		hasKey := `select(type != "array") | (type == "object" and has(` + jq.String(selection.FieldName()) + "))"
		return filterGives(translateValue(selection.Operand()), hasKey, want)
	}
	if node.Kind() == ast.CallKind {
		switch call := node.AsCall(); call.FunctionName() {
		case operators.LogicalNot:
			return translateCondition(call.Args()[0], !want)
		case operators.LogicalAnd, operators.LogicalOr:
			return translateAndOr(call, want)
		default:
			if relation, ok := relations[call.FunctionName()]; ok {
				return relation.translate(call, want)
			}
		}
	}
	return filterGives(translateValue(node), "booleans", want)
}

func translateAndOr(call ast.CallExpr, want bool) string {
	left := translateCondition(call.Args()[0], want)
	right := translateCondition(call.Args()[1], want)
	if left == "" || right == "" {
		return ""
	}
	// It takes both sides to make && true or || false, and either side for the other two cases.
	needsBoth := (call.FunctionName() == operators.LogicalAnd) == want
	if needsBoth {
		return left + " and " + right
	}
	return "(" + left + " or " + right + ")"
}

// filterGives returns a jq condition that holds if a filter, applied to a value, gives want.
// The filter must give true, false or no output.
func filterGives(input jqValue, filter string, want bool) string {
	if input.jq == "" {
		return ""
	}
	return fmt.Sprintf("[%s | %s] == [%t]", input.jq, filter, want)
}

// relation is the jq for a CEL comparison of two operands, which are called $a and $b.
type relation struct {
	// plain is the comparison itself. Alone, it suits only operands that cannot fail and
	// whose types CEL has checked.
	plain string
	// guard is a condition that holds for the types that CEL accepts. If it is empty, CEL accepts all.
	guard string
	// general, if set, replaces plain for operands of unknown type.
	general string
}

const (
	sameOrderedType = `($a | type) == ($b | type) and ($a | type | IN("number", "string", "boolean"))`
	bothStrings     = `[$a, $b | type] == ["string", "string"]`
)

var relations = map[string]relation{
	operators.Equals:        {plain: "$a == $b"},
	operators.NotEquals:     {plain: "$a != $b"},
	operators.Less:          {plain: "$a < $b", guard: sameOrderedType},
	operators.LessEquals:    {plain: "$a <= $b", guard: sameOrderedType},
	operators.Greater:       {plain: "$a > $b", guard: sameOrderedType},
	operators.GreaterEquals: {plain: "$a >= $b", guard: sameOrderedType},
	overloads.StartsWith:    {plain: "($a | startswith($b))", guard: bothStrings},
	overloads.EndsWith:      {plain: "($a | endswith($b))", guard: bothStrings},
	overloads.Contains:      {plain: "($a | contains($b))", guard: bothStrings},
	operators.In: {
		plain: "($a | IN($b[]))", guard: `($b | type | IN("array", "object"))`,
		general: `($a | IN($b | arrays[], (objects | keys[])))`,
	},
}

func (r relation) translate(call ast.CallExpr, want bool) string {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = []ast.Expr{call.Target(), operands[0]}
	}
	a := translateValue(operands[0])
	b := translateValue(operands[1])
	if a.jq == "" || b.jq == "" {
		return ""
	}
	// A field that is compared with a literal gets the short, plain form. That form suits no
	// other second operand, because it reads $b where jq's input is no longer the record.
	if operands[0].Kind() == ast.IdentKind && !a.canFail && translateLiteral(operands[1]) != "" {
		condition := strings.NewReplacer("$a", a.jq, "$b", b.jq).Replace(r.plain)
		if !want {
			condition = "(" + condition + " | not)"
		}
		return condition
	}
	filter := cmp.Or(r.general, r.plain)
	if r.guard != "" {
		filter = "select(" + r.guard + ") | " + filter
	}
	bindOperands := jqValue{jq: "(" + a.jq + ") as $a | (" + b.jq + ") as $b | ."}
	return filterGives(bindOperands, filter, want)
}
