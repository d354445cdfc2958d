package decode

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/auditsift/auditsift/internal/expect"
	"github.com/auditsift/auditsift/internal/synth"
)

const sampleLine = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","auditID":"7bd459c7","stage":"ResponseComplete",` +
	`"requestURI":"/api/v1/pods?watch=true\u0026limit=5","verb":"get","user":{"username":"system:serviceaccount:a:b","groups":["x","y"],` +
	`"extra":{"authentication.kubernetes.io/pod-name":["p"],"k":[]}},"impersonatedUser":{"username":"é"},"sourceIPs":["10.0.0.1","::1"],"userAgent":"b/1",` +
	`"objectRef":{"resource":"pods","namespace":"a","name":"n","uid":"u","apiGroup":"g","apiVersion":"v1","resourceVersion":"7","subresource":"status"},` +
	`"responseStatus":{"metadata":{},"message":"pods \"n\" \ud83d\ude00\n","reason":"NotFound","details":{"name":"n","causes":[{}]},"code":404},` +
	`"requestObject":{"spec":{"a":[1,-2.5e3,true,null,{"":"\\"}]}},"responseObject":null,` +
	`"requestReceivedTimestamp":"2026-05-12T14:00:00.017840Z","stageTimestamp":"2026-05-12T14:00:00.022782Z","annotations":{"a":"RBAC: \"b\""}}`

func agree(t *testing.T, line []byte) bool {
	t.Helper()
	var scanned, parsed auditRecord
	if !scanAudit(line, &scanned) {
		return false
	}
	if !parse(line, &parsed) || !reflect.DeepEqual(scanned, parsed) {
		t.Fatalf("%q\nis scanned as %+v\nbut parsed as %+v", line, scanned, parsed)
	}
	return true
}

func FuzzScanAudit(f *testing.F) {
	f.Add([]byte(sampleLine))
	f.Add([]byte(`{"user":{"username":"a"},"user":{"extra":{}},"sourceIPs":["\\u0026"],"verb":"\u0026"}` + "\r"))
	f.Fuzz(func(t *testing.T, line []byte) { agree(t, line) })
}

func TestScanAgreesWithParseAfterEveryOneByteChange(t *testing.T) {
	expect.Equal(t, "the sample takes the short way", agree(t, []byte(sampleLine)), true)
	for at := range len(sampleLine) {
		agree(t, []byte(sampleLine[:at]))
		agree(t, []byte(sampleLine[:at]+sampleLine[at+1:]))
		for _, c := range []byte("\"\\{}[],:0un \x00\x1f\x7f\x80\xff") {
			changed := []byte(sampleLine)
			changed[at] = c
			agree(t, changed)
		}
	}
}

func TestAnOrdinaryRecordAllocatesOnlyItsComponent(t *testing.T) {
	line := []byte(new(synth.Log).Call(0, synth.Call{User: "a/b", Verb: "get", Resource: "pods", Namespace: "n", Name: "p", Pod: "p"}).String())
	into, options := new(extracted), new(Options)
	expect.Equal(t, "allocations", testing.AllocsPerRun(100, func() { into.read(bytes.TrimSpace(line), options) }), 1)
	expect.Equal(t, "name", into.request.Name, "p")
}
