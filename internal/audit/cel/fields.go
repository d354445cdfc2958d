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

// field is a part of the audit record that an expression can read, under its name in the
// audit log. Because each field is declared, a misspelt name is a compile error, and a
// field that a record lacks reads as its zero value.
type field struct {
	kind *cel.Type
	read func(*Record) ref.Val
}

func textField(read func(*Record) string) field {
	return field{cel.StringType, func(r *Record) ref.Val { return types.String(read(r)) }}
}

func listField(read func(*Record) []string) field {
	return field{cel.ListType(cel.StringType), func(r *Record) ref.Val {
		return types.NewStringList(types.DefaultTypeAdapter, read(r))
	}}
}

func mapField(read func(*Record) map[string]string) field {
	return field{cel.MapType(cel.StringType, cel.StringType), func(r *Record) ref.Val {
		return types.NewStringStringMap(types.DefaultTypeAdapter, read(r))
	}}
}

func timeField(read func(*Record) time.Time) field {
	return field{cel.TimestampType, func(r *Record) ref.Val { return types.Timestamp{Time: read(r)} }}
}

// bodyField reads a request or response body. A missing body reads as an empty object.
func bodyField(read func(*Details) []byte) field {
	return field{cel.DynType, func(r *Record) ref.Val {
		emptyObject := types.DefaultTypeAdapter.NativeToValue(new(structpb.Struct))
		return parseBody(read(r.Details()), emptyObject)
	}}
}

// parseBody returns the fallback if the content is not JSON.
func parseBody(content []byte, fallback ref.Val) ref.Val {
	body := new(structpb.Value)
	if err := body.UnmarshalJSON(content); err != nil {
		return fallback
	}
	return types.DefaultTypeAdapter.NativeToValue(body)
}

// recordFields are the fields of the scope WholeRecord.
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

// eventFields are the fields of the scope EventOnly: the same names, read without the record's
// JSON. Here a missing body is an error, so that a rule reports it as a blind spot.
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

// keptAnnotationPrefixes start the keys of the annotations that an event always keeps from its record.
var keptAnnotationPrefixes = []string{"k8s.io/deprecated", "k8s.io/removed-release", "audit.k8s.io/truncated", "failed-open."}

func isKeptAnnotation(key string) bool {
	return slices.ContainsFunc(keptAnnotationPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
