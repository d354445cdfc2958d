package decode

import (
	"encoding/base64"
	"slices"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

const klogLine = "E0512 14:00:01.500000 1 a.go:1] it failed"

var klogLineInBase64 = base64.StdEncoding.EncodeToString([]byte(klogLine))

// jsonFormatCases has at least one object for each of jsonFormats.
// want is the message of a log event, or the verb and the URI of a request.
var jsonFormatCases = []struct{ name, object, want string }{
	{
		"GKE audit entry",
		`{"insertId":"1","timestamp":"2026-05-12T14:00:00Z",` +
			`"protoPayload":{"methodName":"io.k8s.core.v1.nodes.get","resourceName":"core/v1/nodes/a"}}`,
		"get /api/v1/nodes/a",
	},
	{"GKE container entry", `{"logName":"stderr","resource":{"type":"k8s_container"},"textPayload":"` + klogLine + `"}`, "it failed"},
	{"AKS", `{"category":"kube-scheduler","properties":{"log":"` + klogLine + `"}}`, "it failed"},
	{"Log Analytics", `{"TimeGenerated":"2026-05-12T14:00:00Z","log_s":"` + klogLine + `"}`, "it failed"},
	{"OTLP", `{"body":{"stringValue":"` + klogLine + `"}}`, "it failed"},
	{"Pub/Sub", `{"message":{"messageId":"1","data":"` + klogLineInBase64 + `"}}`, "it failed"},
	{"Firehose", `{"data":"` + klogLineInBase64 + `"}`, "it failed"},
	{"Logs Insights API", `{"field":"@message","value":"` + klogLine + `"}`, "it failed"},
	{"Logs Insights console", `{"@message":{"level":"error","msg":"it failed"}}`, "it failed"},
	{"manifest", `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web"}}`, "Pod web"},
	{"Docker", `{"log":"it failed\n","stream":"stderr","time":"2026-05-12T14:00:00Z"}`, "it failed"},
	{"Vector", `{"source_type":"file","message":"` + klogLine + `"}`, "it failed"},
	{"zap", `{"level":"error","msg":"it failed","error":"no quota"}`, "it failed error=no quota"},
}

func TestJSONFormats(t *testing.T) {
	var firstMatches []int
	for _, c := range jsonFormatCases {
		expect.Equal(t, c.name, transcribe(t, c.object), c.want)

		object := jsonObject{raw: []byte(c.object)}
		expect.Equal(t, c.name+" is JSON", parseJSON(object.raw, &object.fields), true)
		d := newTestDecoder(new(transcript))
		d.beginStream("")
		firstMatches = append(firstMatches, slices.IndexFunc(jsonFormats(), func(decode jsonFormat) bool { return decode(d, object) }))
	}
	expectCaseForEachEntry(t, "jsonFormats", len(jsonFormats()), firstMatches)
}
