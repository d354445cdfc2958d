package cel

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	program   cel.Program
	tree      *ast.AST
	fields    map[string]field
	canonical string
}

// ErrTooCostly is the error of an evaluation that has reached its scope's limit of steps.
var ErrTooCostly = errors.New("the expression was stopped at its cost limit")

// String returns the source, with spacing, quotes and comments made uniform.
func (e *Expression) String() string { return e.canonical }

// Reads reports whether the expression names a field.
func (e *Expression) Reads(name string) bool {
	return slices.ContainsFunc(e.identifiers(), func(use ast.NavigableExpr) bool { return use.AsIdent() == name })
}

// Holds evaluates a [Condition]. If the evaluation fails, it returns false and the error.
func (e *Expression) Holds(r *Record) (bool, error) {
	result, err := e.evaluate(r)
	if err == nil && result.Type() != types.BoolType {
		err = fmt.Errorf("it gave a %s, not true or false", result.Type().TypeName())
	}
	return result == types.True, err
}

// Text evaluates a [Key], and spells the result as JSON would, but without quotes.
func (e *Expression) Text(r *Record) (string, error) {
	result, err := e.evaluate(r)
	if err != nil {
		return "", err
	}
	switch value := result.(type) {
	case types.String:
		return string(value), nil
	case types.Int:
		return strconv.FormatInt(int64(value), 10), nil
	case types.Double:
		return strconv.FormatFloat(float64(value), 'f', -1, 64), nil
	case types.Bool:
		return strconv.FormatBool(bool(value)), nil
	}
	return "", fmt.Errorf("it gave a %s, not a single value", result.Type().TypeName())
}

func (e *Expression) evaluate(r *Record) (ref.Val, error) {
	result, _, err := e.program.Eval(activation{r, e.fields})
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
		err = ErrTooCostly
	}
	return result, err
}

// activation gives the CEL interpreter the fields of one record.
type activation struct {
	record *Record
	fields map[string]field
}

func (activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	declared, ok := a.fields[name]
	if !ok {
		return nil, false
	}
	return declared.read(a.record), true
}
