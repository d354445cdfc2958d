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
	// WholeRecord is the whole audit record. An evaluation may take about a million steps.
	WholeRecord Scope = iota
	// EventOnly is the part of the record that an event on the wire carries. Such an
	// expression runs unattended, so an evaluation may take only a tenth as many steps.
	EventOnly
)

var scopes = [...]struct {
	fields  map[string]field
	maxCost uint64
}{
	WholeRecord: {recordFields, 1_000_000},
	EventOnly:   {eventFields, 100_000},
}

// CompileError says why an expression was refused.
type CompileError struct {
	// Line and Column are positions within the expression, counted from 1.
	Line, Column int
	Message      string
}

func (e *CompileError) Error() string { return fmt.Sprintf("column %d: %s", e.Column, e.Message) }

func errorAt(location common.Location, message string) *CompileError {
	return &CompileError{Line: max(1, location.Line()), Column: max(1, location.Column()+1), Message: message}
}

// errorAtStart is for a fault of the expression as a whole.
func errorAtStart(message string) *CompileError {
	return &CompileError{Line: 1, Column: 1, Message: message}
}

// environment declares every field, for both scopes. checkEventFields then refuses those that an event lacks.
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

// Condition compiles an expression that is true or false, for [Expression.Holds].
func Condition(source string, scope Scope) (*Expression, error) {
	return compile(source, scope, "true or false", cel.BoolType)
}

// Key compiles an expression that gives a single value to group by, for [Expression.Text].
func Key(source string, scope Scope) (*Expression, error) {
	return compile(source, scope, "a string, a number, or true or false", cel.StringType, cel.IntType, cel.DoubleType, cel.BoolType)
}

// compile accepts an expression that gives one of resultTypes, or whose type is known only
// when it runs. wanted describes those types, for an error message.
func compile(source string, scope Scope, wanted string, resultTypes ...*cel.Type) (*Expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, explainIssue(issues.Errors()[0])
	}
	result := checked.OutputType()
	isResult := func(t *cel.Type) bool { return result.IsExactType(t) }
	if !isResult(cel.DynType) && !slices.ContainsFunc(resultTypes, isResult) {
		return nil, errorAtStart(fmt.Sprintf("it must be %s, and this gives a %s", wanted, result))
	}

	canonical, err := cel.AstToString(checked)
	if err != nil {
		canonical = source
	}
	e := &Expression{tree: checked.NativeRep(), fields: scopes[scope].fields, canonical: canonical}
	if scope == EventOnly {
		if err := e.checkEventFields(); err != nil {
			return nil, err
		}
	}

	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	// Counting steps is most of the work of a simple expression. An expression that can be
	// translated to jq has no loop and builds no value, so it needs no limit.
	if e.ConditionJQ() == "" {
		options = append(options, cel.CostLimit(scopes[scope].maxCost))
	}
	e.program, err = env.Program(checked, options...)
	if err != nil {
		return nil, errorAtStart(err.Error())
	}
	return e, nil
}

// explainIssue drops the compiler's jargon from its message, and adds a hint for an unknown name.
func explainIssue(issue *cel.Error) *CompileError {
	message, _, _ := strings.Cut(issue.Message, " (in container")
	if strings.HasPrefix(message, "undeclared reference") {
		message += "; fields have their audit log names, such as user.username, objectRef.resource and responseStatus.code, " +
			"and text needs quotes"
	}
	return errorAt(issue.Location, message)
}

// identifiers returns each use of a name in the expression.
func (e *Expression) identifiers() []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(e.tree), ast.KindMatcher(ast.IdentKind))
}

// checkEventFields refuses an expression that reads what an event does not carry. Such an
// expression would compile, and then be silently wrong.
func (e *Expression) checkEventFields() error {
	for _, use := range e.identifiers() {
		var message string
		name := use.AsIdent()
		switch {
		case name == "user.groups", name == "responseObject":
			message = "events do not carry " + name + ", so only query --where can read it"
		case name == "annotations" && !isKeptAnnotation(keyLookedUp(use)):
			message = `events carry few annotations, so look one up by a key that starts with ` +
				strings.Join(keptAnnotationPrefixes, ", ") + `, as in "k8s.io/deprecated" in annotations`
		default:
			continue
		}
		return errorAt(e.tree.SourceInfo().GetStartLocation(use.ID()), message)
	}
	return nil
}

// keyLookedUp returns the key if this use of a map only looks up one literal key.
// Otherwise it returns "".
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
