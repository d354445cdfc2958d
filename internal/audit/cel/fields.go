package cel

import (
	"maps"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/auditsift/auditsift/internal/audit"
)

// A field is a part of the audit record, under its own name. Declaring each one
// makes a misspelt field an error, and a missing one its zero value.
type field struct {
	kind *cel.Type
	read func(*Record) ref.Val
}

func textField(read func(*Record) string) field {
	return field{cel.StringType, func(r *Record) ref.Val { return types.String(read(r)) }}
}

func listField(read func(*Record) []string) field {
	return field{cel.ListType(cel.StringType), func(r *Record) ref.Val { return types.NewStringList(types.DefaultTypeAdapter, read(r)) }}
}

func mapField(read func(*Record) map[string]string) field {
	return field{cel.MapType(cel.StringType, cel.StringType), func(r *Record) ref.Val { return types.NewStringStringMap(types.DefaultTypeAdapter, read(r)) }}
}

func timeField(read func(*Record) time.Time) field {
	return field{cel.TimestampType, func(r *Record) ref.Val { return types.Timestamp{Time: read(r)} }}
}

func bodyField(read func(*Details) []byte) field {
	return field{cel.DynType, func(r *Record) ref.Val {
		return parseBody(read(r.Details()), types.DefaultTypeAdapter.NativeToValue(new(structpb.Struct)))
	}}
}

func parseBody(content []byte, otherwise ref.Val) ref.Val {
	body := new(structpb.Value)
	if body.UnmarshalJSON(content) != nil {
		return otherwise
	}
	return types.DefaultTypeAdapter.NativeToValue(body)
}

var recordFields = map[string]field{
	"auditID":                   textField((*Record).GetAuditId),
	"stage":                     textField(func(r *Record) string { return audit.StageName(r.Stage) }),
	"level":                     textField(func(r *Record) string { return audit.LevelName(r.Level) }),
	"verb":                      textField((*Record).GetVerb),
	"requestURI":                textField((*Record).GetUri),
	"userAgent":                 textField((*Record).GetUserAgent),
	"user.username":             textField((*Record).GetUsername),
	"user.groups":               listField(func(r *Record) []string { return r.Details().User.Groups }),
	"impersonatedUser.username": textField((*Record).GetImpersonatedUsername),
	"sourceIPs":                 listField(func(r *Record) []string { return r.Details().SourceIPs }),
	"objectRef.resource":        textField((*Record).GetResource),
	"objectRef.subresource":     textField((*Record).GetSubresource),
	"objectRef.namespace":       textField((*Record).GetNamespace),
	"objectRef.name":            textField((*Record).GetName),
	"objectRef.apiGroup":        textField((*Record).GetApiGroup),
	"objectRef.apiVersion":      textField((*Record).GetApiVersion),
	"objectRef.resourceVersion": textField((*Record).GetResourceVersion),
	"responseStatus.reason":     textField((*Record).GetReason),
	"responseStatus.message":    textField((*Record).GetMessage),
	"responseStatus.code":       {cel.IntType, func(r *Record) ref.Val { return types.Int(r.Code) }},
	"requestReceivedTimestamp":  timeField((*Record).Received),
	"stageTimestamp":            timeField(func(r *Record) time.Time { return r.Received().Add(r.Latency()) }),
	"requestObject":             bodyField(func(d *Details) []byte { return d.RequestObject }),
	"responseObject":            bodyField(func(d *Details) []byte { return d.ResponseObject }),
	"annotations":               mapField(func(r *Record) map[string]string { return r.Details().Annotations }),
	"component":                 textField((*Record).GetComponent),
	"latency":                   {cel.DurationType, func(r *Record) ref.Val { return types.Duration{Duration: r.Latency()} }},
}

// eventFields are recordFields, read from an event alone.
var eventFields = func() map[string]field {
	fields := maps.Clone(recordFields)
	fields["annotations"] = mapField((*Record).GetAnnotations)
	fields["sourceIPs"] = listField(func(r *Record) []string { return strings.Fields(r.SourceIp) })
	fields["requestObject"] = field{cel.DynType, func(r *Record) ref.Val {
		if r.body == nil {
			r.body = parseBody(r.RequestBody, types.NewErrFromString("the request's body was not logged, or was not kept"))
		}
		return r.body
	}}
	return fields
}()

// keptAnnotations begin the keys that an event has whenever its record does.
var keptAnnotations = []string{"k8s.io/deprecated", "k8s.io/removed-release", "audit.k8s.io/truncated", "failed-open."}

func isKeptAnnotation(key string) bool {
	return slices.ContainsFunc(keptAnnotations, func(start string) bool { return strings.HasPrefix(key, start) })
}
