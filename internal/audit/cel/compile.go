package cel

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// Scope is how much of a record an expression can read.
type Scope int

const (
	// WholeRecord is all of it, with about a million steps for each.
	WholeRecord Scope = iota
	// EventOnly is what an event on the wire carries. Such an expression runs
	// unattended, and so has a tenth of the steps.
	EventOnly
)

var scopes = [...]struct {
	fields  map[string]field
	maxCost uint64
}{WholeRecord: {recordFields, 1_000_000}, EventOnly: {eventFields, 100_000}}

// Mistake is why an expression was refused.
type Mistake struct {
	// Line and Column are within the expression, from 1.
	Line, Column int
	Message      string
}

func (m *Mistake) Error() string { return fmt.Sprintf("column %d: %s", m.Column, m.Message) }

func mistakeAt(location common.Location, message string) *Mistake {
	return &Mistake{max(1, location.Line()), max(1, location.Column()+1), message}
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
	}
	for name, declared := range recordFields {
		options = append(options, cel.Variable(name, declared.kind))
	}
	return cel.NewEnv(options...)
})

// Condition compiles an expression for [Expression.Holds].
func Condition(source string, scope Scope) (*Expression, error) {
	return compile(source, scope, "true or false", cel.BoolType)
}

// Key compiles an expression for [Expression.Text].
func Key(source string, scope Scope) (*Expression, error) {
	return compile(source, scope, "a string, a number, or true or false", cel.StringType, cel.IntType, cel.DoubleType, cel.BoolType)
}

func compile(source string, scope Scope, wanted string, results ...*cel.Type) (*Expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		if strings.HasPrefix(message, "undeclared reference") {
			message += "; fields have their audit log names, such as user.username, objectRef.resource and responseStatus.code, and text needs quotes"
		}
		return nil, mistakeAt(first.Location, message)
	}
	if result := checked.OutputType(); !slices.ContainsFunc(append(results, cel.DynType), func(t *cel.Type) bool { return result.IsExactType(t) }) {
		return nil, &Mistake{1, 1, fmt.Sprintf("it must be %s, and this gives a %s", wanted, result)}
	}
	e := &Expression{tree: checked.NativeRep(), fields: scopes[scope].fields}
	if e.canonical, err = cel.AstToString(checked); err != nil {
		e.canonical = source
	}
	if err := e.checkFields(scope); err != nil {
		return nil, err
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	// Counting steps is most of the work of a plain expression, and one that jq can
	// say has no loop and builds no value.
	if e.ConditionJQ() == "" {
		options = append(options, cel.CostLimit(scopes[scope].maxCost))
	}
	if e.program, err = env.Program(checked, options...); err != nil {
		return nil, &Mistake{1, 1, err.Error()}
	}
	return e, nil
}

func (e *Expression) identifiers() []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(e.tree), ast.KindMatcher(ast.IdentKind))
}

// checkFields refuses what would compile, and then be silently wrong.
func (e *Expression) checkFields(scope Scope) error {
	for _, use := range e.identifiers() {
		message := ""
		switch name := use.AsIdent(); {
		case scope == WholeRecord:
		case name == "user.groups", name == "responseObject":
			message = "events do not carry " + name + ", so only query --where can read it"
		case name == "annotations" && !isKeptAnnotation(keyLookedUp(use)):
			message = `events carry few annotations, so look one up by a key that starts with ` + strings.Join(keptAnnotations, ", ") +
				`, as in "k8s.io/deprecated" in annotations`
		}
		if message != "" {
			return mistakeAt(e.tree.SourceInfo().GetStartLocation(use.ID()), message)
		}
	}
	return nil
}

// keyLookedUp is empty unless a map is only asked for one literal key.
func keyLookedUp(use ast.NavigableExpr) string {
	parent, ok := use.Parent()
	if !ok || parent.Kind() != ast.CallKind {
		return ""
	}
	var key types.String
	switch call := parent.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex:
		key, _ = call.Args()[1].AsLiteral().(types.String)
	case operators.In:
		key, _ = call.Args()[0].AsLiteral().(types.String)
	}
	return string(key)
}
