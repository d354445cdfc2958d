package decode

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

const sampleLine = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","auditID":"7bd459c7","stage":"ResponseComplete",` +
	`"requestURI":"/api/v1/pods?watch=true\u0026limit=5","verb":"get","user":{"username":"system:serviceaccount:a:b","groups":["x","y"],` +
	`"extra":{"authentication.kubernetes.io/pod-name":["p"],"k":[]}},"impersonatedUser":{"username":"é"},"sourceIPs":["10.0.0.1","::1"],"userAgent":"b/1",` +
	`"objectRef":{"resource":"pods","namespace":"a","name":"n","uid":"u","apiGroup":"g","apiVersion":"v1","resourceVersion":"7","subresource":"status"},` +
	`"responseStatus":{"metadata":{},"message":"pods \"n\" \ud83d\ude00\n","reason":"NotFound","details":{"name":"n","causes":[{}]},"code":404},` +
	`"requestObject":{"spec":{"a":[1,-2.5e3,true,null,{"":"\\"}]}},"responseObject":null,` +
	`"requestReceivedTimestamp":"2026-05-12T14:00:00.017840Z","stageTimestamp":"2026-05-12T14:00:00.022782Z","annotations":{"a":"RBAC: \"b\""}}`

// usualLine takes every shortcut that sampleLine does not.
var usualLine = strings.NewReplacer(`é`, `e`, ` \ud83d\ude00\n`, ``, `{"a":"RBAC`, `{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":"RBAC`).Replace(sampleLine)

// scanAgreesWithParse reads a line with the scanner of an extractor that has seen other lines, and with parseJSON in a
// fresh extractor. It fails the test if the two differ, and reports whether the scanner could read the line.
func scanAgreesWithParse(t *testing.T, used *extractor, line []byte) bool {
	t.Helper()
	options := &Options{Whole: true}
	length := used.scan(line, options)
	if length == 0 {
		return false
	}
	fresh, scanned := new(extractor), used.record
	scanned.shortcuts = shortcuts{}
	if !parseJSON(line[:length], &fresh.record) || !reflect.DeepEqual(scanned, fresh.record) {
		t.Fatalf("%q\nis scanned as %+v\nbut parsed as %+v", line, scanned, fresh.record)
	}
	if !fresh.extract(line[:length], options) || fresh.skipReason != used.skipReason || fresh.skipReason == "" && (!proto.Equal(&fresh.event, &used.event) || !bytes.Equal(fresh.whole, used.whole)) {
		t.Fatalf("%q\nis scanned as %v\nbut parsed as %v", line, &used.event, &fresh.event)
	}
	return true
}

func FuzzScanAudit(f *testing.F) {
	f.Add([]byte(sampleLine), []byte(sampleLine))
	f.Add([]byte(usualLine), []byte(usualLine))
	f.Add([]byte(usualLine), []byte(`{"auditID":"a","user":{"extra":{}},"user":{"username":"a"},"sourceIPs":["\\u0026"],"verb":"\u0026"}`+"\r"))
	f.Fuzz(func(t *testing.T, earlier, line []byte) {
		used := new(extractor)
		for _, each := range [][]byte{earlier, earlier, line, line, line} {
			scanAgreesWithParse(t, used, each)
		}
	})
}

func TestScanAgreesWithParseAfterEveryOneByteChange(t *testing.T) {
	used := new(extractor)
	for _, line := range []string{sampleLine, usualLine} {
		for range 3 {
			expect.Equal(t, "the sample takes the short way", scanAgreesWithParse(t, used, []byte(line)), true)
		}
		for at := range len(line) {
			scanAgreesWithParse(t, used, []byte(line[:at]))
			scanAgreesWithParse(t, used, []byte(line[:at]+line[at+1:]))
			for _, c := range []byte("\"\\{}[],:0un \x00\x1f\x7f\x80\xff") {
				changed := []byte(line)
				changed[at] = c
				scanAgreesWithParse(t, used, changed)
			}
		}
	}
	scanAgreesWithParse(t, used, []byte(usualLine))
	expect.Equal(t, "shortcuts", used.record.shortcuts == shortcuts{hasValidTexts: true, hasRoutineAnnotations: true, accountComponent: "a/b"}, true)
}

func TestOverlongTextsAreCutHoweverOftenTheyCome(t *testing.T) {
	used, line := new(extractor), strings.Replace(usualLine, `["p"]`, `["`+strings.Repeat("p", 600)+`"]`, 1)
	for range 3 {
		expect.Equal(t, "scanned", scanAgreesWithParse(t, used, []byte(line)), true)
		expect.Equal(t, "cut", len(used.request.Pod) <= maxNameBytes, true)
	}
}

func FuzzStampCache(f *testing.F) {
	for _, stamp := range []string{
		"2026-05-12T14:59:59.999999Z", "2026-05-12T14:60:00.000000Z", "2026-05-12T14:00:60.000000Z", "2026-05-12T14:00:00,000001Z",
		"2026-02-30T14:00:00.000000Z", "1970-01-01T00:00:00.000001Z", "1969-12-31T23:59:59.000000Z", "2026-05-12T14:00:00.1+02:00",
		"2026-05-12T14:00:00.00000aZ", "2026-05-12T14:00:00.000000z", "2026-05-12T14:00:00Z", "",
	} {
		f.Add("2026-05-12T14:00:00.017840Z", stamp)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		var cache timestampCache
		for _, stamp := range []string{first, second, first} {
			expect.Equal(t, stamp, cache.micros(stamp), parseMicros(stamp))
		}
	})
}

// BenchmarkAuditRecord measures what the hand-written scanner gains over segmentio/encoding, from a line to an event.
// It reads the audit log that AUDITSIFT_TEST_LOG names, or else usualLine.
func BenchmarkAuditRecord(b *testing.B) {
	content := []byte(usualLine)
	if path := os.Getenv("AUDITSIFT_TEST_LOG"); path != "" {
		var err error
		content, err = os.ReadFile(path)
		expect.OK(b, err)
	}
	lines := bytes.Split(bytes.TrimSpace(content), []byte("\n"))
	options := new(Options)
	measure := func(read func(*extractor, []byte, *Options) bool) func(*testing.B) {
		return func(b *testing.B) {
			into := new(extractor)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if !read(into, lines[i%len(lines)], options) {
					b.Fatalf("line %d is not an audit record", i%len(lines)+1)
				}
			}
		}
	}
	b.Run("scanner", measure((*extractor).read))
	b.Run("segmentio", measure((*extractor).parse))
}

func TestAnOrdinaryRecordAllocatesNothing(t *testing.T) {
	line := []byte(new(synth.Log).Call(0, synth.Call{User: "a/b", Verb: "get", Resource: "pods", Namespace: "n", Name: "p", Pod: "p"}).String())
	into, options := new(extractor), new(Options)
	for _, each := range [][]byte{bytes.TrimSpace(line), []byte(usualLine)} {
		into.read(each, options)
		expect.Equal(t, "allocations", testing.AllocsPerRun(100, func() { into.read(each, options) }), 0)
		expect.Equal(t, "pod", into.request.Pod, "p")
	}
}
