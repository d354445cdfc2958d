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

// ConditionJQ returns a jq condition for the records of which an [EventOnly]
// expression holds. It is empty if there is none.
func (e *Expression) ConditionJQ() string { return gives(e.tree.Expr(), true) }

// gives writes "node is true" or "node is false". The two are not opposites: an
// expression that fails is neither, and && and || can still give a result then.
func gives(node ast.Expr, want bool) string {
	if node.Kind() == ast.SelectKind && node.AsSelect().IsTestOnly() {
		selection := node.AsSelect()
		return test(`select(type != "array") | (type == "object" and has(`+jq.String(selection.FieldName())+"))", valueOf(selection.Operand()), want)
	}
	if node.Kind() == ast.CallKind {
		switch call := node.AsCall(); call.FunctionName() {
		case operators.LogicalNot:
			return gives(call.Args()[0], !want)
		case operators.LogicalAnd, operators.LogicalOr:
			return join(call, want)
		default:
			if relation, ok := relations[call.FunctionName()]; ok {
				return relation.between(call, want)
			}
		}
	}
	return test("booleans", valueOf(node), want)
}

func join(call ast.CallExpr, want bool) string {
	left, right := gives(call.Args()[0], want), gives(call.Args()[1], want)
	switch {
	case left == "" || right == "":
		return ""
	case (call.FunctionName() == operators.LogicalAnd) == want:
		return left + " and " + right
	}
	return "(" + left + " or " + right + ")"
}

// test applies a filter that gives true, false or nothing.
func test(filter string, of value, want bool) string {
	if of.jq == "" {
		return ""
	}
	return fmt.Sprintf("[%s | %s] == [%t]", of.jq, filter, want)
}

// A relation is jq for a function of $a and $b.
type relation struct {
	// plain is for operands that cannot fail, whose types CEL has checked.
	plain string
	// guard holds for the types that CEL takes. With none, it takes all.
	guard string
	// general replaces plain for operands of unknown type.
	general string
}

const (
	ordered = `($a | type) == ($b | type) and ($a | type | IN("number", "string", "boolean"))`
	texts   = `[$a, $b | type] == ["string", "string"]`
)

var relations = map[string]relation{
	operators.Equals:        {plain: "$a == $b"},
	operators.NotEquals:     {plain: "$a != $b"},
	operators.Less:          {plain: "$a < $b", guard: ordered},
	operators.LessEquals:    {plain: "$a <= $b", guard: ordered},
	operators.Greater:       {plain: "$a > $b", guard: ordered},
	operators.GreaterEquals: {plain: "$a >= $b", guard: ordered},
	overloads.StartsWith:    {plain: "($a | startswith($b))", guard: texts},
	overloads.EndsWith:      {plain: "($a | endswith($b))", guard: texts},
	overloads.Contains:      {plain: "($a | contains($b))", guard: texts},
	operators.In: {
		plain: "($a | IN($b[]))", guard: `($b | type | IN("array", "object"))`,
		general: `($a | IN($b | arrays[], (objects | keys[])))`,
	},
}

func (r relation) between(call ast.CallExpr, want bool) string {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = []ast.Expr{call.Target(), operands[0]}
	}
	a, b := valueOf(operands[0]), valueOf(operands[1])
	if a.jq == "" || b.jq == "" {
		return ""
	}
	// The plain form reads its second operand where the input is no longer the record.
	if operands[0].Kind() == ast.IdentKind && !a.canFail && literal(operands[1]) != "" {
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
	return test(filter, value{jq: "(" + a.jq + ") as $a | (" + b.jq + ") as $b | ."}, want)
}
