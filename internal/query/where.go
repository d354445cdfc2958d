package query

import (
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"github.com/segmentio/encoding/json"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/auditsift/auditsift/internal/auditnames"
)

// A variable is a field of the audit record, under its own name. Declaring each
// one makes a misspelt field an error, and a missing one its zero value.
type variable struct {
	kind *cel.Type
	read func(*record) ref.Val
}

func textVariable(read func(*record) string) variable {
	return variable{cel.StringType, func(r *record) ref.Val { return types.String(read(r)) }}
}

func listVariable(read func(*details) []string) variable {
	return variable{cel.ListType(cel.StringType), func(r *record) ref.Val { return types.NewStringList(types.DefaultTypeAdapter, read(r.details())) }}
}

func timeVariable(read func(*record) time.Time) variable {
	return variable{cel.TimestampType, func(r *record) ref.Val { return types.Timestamp{Time: read(r)} }}
}

func bodyVariable(read func(*details) json.RawMessage) variable {
	return variable{cel.DynType, func(r *record) ref.Val {
		body := new(structpb.Value)
		if body.UnmarshalJSON(read(r.details())) != nil {
			body = structpb.NewStructValue(new(structpb.Struct))
		}
		return types.DefaultTypeAdapter.NativeToValue(body)
	}}
}

var variables = map[string]variable{
	"auditID":                   textVariable((*record).GetAuditId),
	"stage":                     textVariable((*record).stage),
	"level":                     textVariable(func(r *record) string { return auditnames.Level(r.Level) }),
	"verb":                      textVariable((*record).GetVerb),
	"requestURI":                textVariable((*record).GetUri),
	"userAgent":                 textVariable((*record).GetUserAgent),
	"user.username":             textVariable((*record).GetUsername),
	"user.groups":               listVariable(func(d *details) []string { return d.User.Groups }),
	"impersonatedUser.username": textVariable((*record).GetImpersonatedUsername),
	"sourceIPs":                 listVariable(func(d *details) []string { return d.SourceIPs }),
	"objectRef.resource":        textVariable((*record).GetResource),
	"objectRef.subresource":     textVariable((*record).GetSubresource),
	"objectRef.namespace":       textVariable((*record).GetNamespace),
	"objectRef.name":            textVariable((*record).GetName),
	"objectRef.apiGroup":        textVariable((*record).GetApiGroup),
	"objectRef.apiVersion":      textVariable((*record).GetApiVersion),
	"objectRef.resourceVersion": textVariable((*record).GetResourceVersion),
	"responseStatus.reason":     textVariable((*record).GetReason),
	"responseStatus.message":    textVariable((*record).GetMessage),
	"responseStatus.code":       {cel.IntType, func(r *record) ref.Val { return types.Int(r.Code) }},
	"requestReceivedTimestamp":  timeVariable((*record).received),
	"stageTimestamp":            timeVariable(func(r *record) time.Time { return r.received().Add(r.latency()) }),
	"requestObject":             bodyVariable(func(d *details) json.RawMessage { return d.RequestObject }),
	"responseObject":            bodyVariable(func(d *details) json.RawMessage { return d.ResponseObject }),
	"annotations": {cel.MapType(cel.StringType, cel.StringType), func(r *record) ref.Val {
		return types.NewStringStringMap(types.DefaultTypeAdapter, r.details().Annotations)
	}},
	"component": textVariable((*record).GetComponent),
	"latency":   {cel.DurationType, func(r *record) ref.Val { return types.Duration{Duration: r.latency()} }},
}

// maxCost stops a runaway expression after roughly this many steps on one record.
const maxCost = 1_000_000

// expression is a compiled --where. It counts the records on which it failed.
type expression struct {
	program    cel.Program
	failures   int64
	firstError error
}

func compile(source string) (*expression, error) {
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true)}
	for name, declared := range variables {
		options = append(options, cel.Variable(name, declared.kind))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		return nil, fmt.Errorf("--where: column %d: %s; fields have their audit log names, such as user.username, objectRef.resource and responseStatus.code",
			first.Location.Column()+1, message)
	}
	if result := tree.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("--where must be true or false, and this gives a %s", result)
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, fmt.Errorf("--where: %w", err)
	}
	return &expression{program: program}, nil
}

func (e *expression) holds(r *record) bool {
	result, _, err := e.program.Eval(activation{r})
	if err != nil {
		if e.failures++; e.firstError == nil {
			e.firstError = err
		}
	}
	return result == types.True
}

type activation struct{ *record }

func (activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	declared, ok := variables[name]
	if !ok {
		return nil, false
	}
	return declared.read(a.record), true
}
