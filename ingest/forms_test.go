package ingest_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const stamp = "2026-05-12T14:00:00.000000001Z"

// forms returns an audit log in every form that keeps all of it.
func forms(t testing.TB, plain string) map[string]string {
	backwards := lines(plain)
	slices.Reverse(backwards)
	prefixed := func(prefix string) string { return eachLine(plain, func(line string) string { return prefix + line }) }
	wrapped := func(format string) string {
		return eachLine(plain, func(line string) string { return fmt.Sprintf(format, quoted(line)) })
	}
	listed := func(before, format, after string) string {
		return before + strings.Join(lines(wrapped(format)), ",") + after
	}
	split := func(format func(part string, isLast bool) string) string {
		return eachLine(plain, func(line string) string {
			// The first cut leaves a space at the end of a part.
			cut := strings.Index(line, " (linux") + 1
			return format(line[:cut], false) + "\n" + format(line[cut:cut+90], false) + "\n" + format(line[cut+90:], true)
		})
	}
	cri := func(prefix string) func(string, bool) string {
		return func(part string, isLast bool) string {
			return prefix + stamp + " stdout " + map[bool]string{false: "P ", true: "F "}[isLast] + part + "\n" + prefix + stamp + " stderr F "
		}
	}
	wide := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
		expect.OK(t, err)
		return encoded
	}
	return map[string]string{
		"v1beta1":           strings.ReplaceAll(plain, "audit.k8s.io/v1", "audit.k8s.io/v1beta1"),
		"node prefix":       prefixed("master-0 "),
		"prefix with brace": prefixed("{master-0} "),
		"kubectl logs":      prefixed("[pod/kube-apiserver-a/audit] " + stamp + " "),
		"journal":           prefixed("May 12 14:00:00 host kube-apiserver[712]: "),
		"journal as JSON":   wrapped(`{"__REALTIME_TIMESTAMP":"1778594400000000","MESSAGE":%s}`),
		"BOM and CRLF":      "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR alone":          strings.ReplaceAll(prefixed("master-0 "), "\n", "\r"),
		"UTF-16":            wide(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          wide(unicode.BigEndian, unicode.UseBOM),
		"no line ends":      strings.ReplaceAll(plain, "\n", ""),
		"NUL padding":       strings.Repeat("\x00", 5000) + plain + strings.Repeat("\x00", 5000),
		"newest first":      strings.Join(backwards, "\n"),
		"twice":             plain + plain,
		"EventList":         eventList(plain),
		"prefixed list":     "received: " + eventList(plain),
		"indented list":     indented(eventList(plain)),
		"indented events":   eachLine(plain, indented),
		"array":             "[" + strings.Join(lines(plain), ",\n") + "]",
		"gzip members":      gzipped(plain[:500]) + gzipped(plain[500:]),
		"zstd":              zstdPacked(plain),
		"zip in tar.gz":     gzipped(tarred(t, map[string]string{"../../a.zip": zipped(t, "/etc/b.gz", gzipped(plain))})),
		"CRI split":         split(cri("")),
		"node-logs of CRI":  split(cri("master-0 ")),
		"Docker split": split(func(part string, isLast bool) string {
			return `{"log":` + quoted(part+map[bool]string{true: "\n"}[isLast]) + `,"stream":"stdout","time":"` + stamp + `"}`
		}),
		"Fluent Bit split": split(func(part string, isLast bool) string {
			return fmt.Sprintf(`{"date":1.5,"stream":"stdout","_p":%q,"log":%s}`, map[bool]string{false: "P", true: "F"}[isLast], quoted(part))
		}),
		"Fluent Bit's docker parser": split(func(part string, isLast bool) string {
			return `{"date":1.5,"log":` + quoted(part+map[bool]string{true: "\n"}[isLast]) + `,"stream":"stdout","time":"` + stamp + `"}`
		}),
		"Fluent Bit's cri parser": split(func(part string, isLast bool) string {
			return fmt.Sprintf(`{"date":1.5,"stream":"stdout","logtag":%q,"message":%s}`, map[bool]string{false: "P", true: "F"}[isLast], quoted(part))
		}),
		"journal split": split(func(part string, isLast bool) string {
			return `{"CONTAINER_ID":"c",` + map[bool]string{false: `"CONTAINER_PARTIAL_MESSAGE":"true",`}[isLast] + `"MESSAGE":` + quoted(part) + "}"
		}),
		"journal as bytes": eachLine(plain, func(line string) string {
			return `{"MESSAGE":` + strings.ReplaceAll(fmt.Sprintf("%d", []byte(line)), " ", ",") + "}"
		}),
		"indented behind a prefix": eachLine(eachLine(plain, indented), func(line string) string { return "[pod/a/b] " + stamp + " " + line }),
		"Logs Insights":            listed(`{"results":[`, `[{"field":"@ptr","value":"p"},{"field":"@message","value":%s}]`, `],"status":"Complete"}`),
		"Fluent Bit merged":        eachLine(plain, func(line string) string { return `{"date":1778594400.5,"log":` + quoted(line) + "," + line[1:] }),
		"Fluent Bit for NATS":      listed("[", `[1778594400.5,{"tag":"t","log":%s}]`, "]"),
		"MessagePack":              fluentChunk(plain, false),
		"MessagePack, parsed":      fluentChunk(plain, true),
		"Vector":                   wrapped(`{"file":"/a.log","message":%s,"source_type":"file","timestamp":"` + stamp + `"}`),
		"CloudWatch API":           indented(listed(`{"events":[`, `{"logStreamName":"kube-apiserver-audit-1f","message":%s}`, `],"searchedLogStreams":[],"nextToken":"n"}`)),
		"CloudWatch export":        gzipped(prefixed("2026-05-12T14:00:00.000Z ")),
		"Firehose to S3":           gzipped(controlMessage) + gzipped(subscriptionRecord("shop", plain)),
		"Firehose request":         firehoseRequest(controlMessage, subscriptionRecord("shop", plain)),
		"AKS":                      listed(`{"records":[`, `{"category":"kube-audit","properties":{"log":%s,"stream":"stdout"}}`, "]}"),
		"OTLP":                     indented(listed(`{"resourceLogs":[{"resource":{},"scopeLogs":[{"scope":{},"logRecords":[`, `{"body":{"stringValue":%s}}`, "]}]}]}")),
		"ClusterLogForwarder":      strings.ReplaceAll(plain, `"level":"Metadata"`, `"level":"default","k8s_audit_level":"Metadata","timestamp":"2030-01-01T00:00:00Z","openshift":{"cluster_id":"c"}`),
	}
}

func TestFormsGiveTheSameEvents(t *testing.T) {
	plain := sample(120)
	want := playText(t, plain).placeless()
	for name, content := range forms(t, plain) {
		t.Run(name, func(t *testing.T) {
			got := play(t, ingest.Options{}, folderWith(t, map[string]string{"x": content}))
			delete(got.input.Skipped, "duplicate")
			expect.Equal(t, "skipped", got.input.Skipped, nil)
			expect.Equal(t, "from a file", got.placeless(), want)
			expect.Equal(t, "a byte at a time", play(t, ingest.Options{Stdin: iotest.OneByteReader(strings.NewReader(content))}, "-").placeless(), want)
		})
	}
	t.Run("bzip2", func(t *testing.T) {
		expect.Equal(t, "name", play(t, ingest.Options{}, "testdata/one-event.bz2").events[0].Request.Name, "from-bzip2")
	})
}

func TestGKEEntries(t *testing.T) {
	for entry, want := range map[string]string{
		gkeEntry("p", "core.v1.pods.create", "core/v1/namespaces/n/pods/a", `,"status":{"code":10}`):                                         "create /api/v1/namespaces/n/pods  pods/ n/a 409 AlreadyExists",
		gkeEntry("p", "apps.v1.deployments.update", "apps/v1/namespaces/n/deployments/a", `,"status":{"code":10}`):                           "update /apis/apps/v1/namespaces/n/deployments/a apps deployments/ n/a 409 Conflict",
		gkeEntry("p", "core.v1.nodes.status.patch", "core/v1/nodes/a/status", ""):                                                            "patch /api/v1/nodes/a/status  nodes/status /a 200 ",
		gkeEntry("p", "core.v1.namespaces.get", "core/v1/namespaces/n", `,"status":{"code":5}`):                                              "get /api/v1/namespaces/n  namespaces/ /n 404 NotFound",
		gkeEntry("p", "core.v1.pods.create", "core/v1/namespaces/n/pods", `,"status":{"code":3},"response":{"code":422,"reason":"Invalid"}`): "create /api/v1/namespaces/n/pods  pods/ n/ 422 Invalid",
		gkeEntry("p", "get", "readyz", `,"status":{"code":7}`):                                                                               "get /readyz  / / 403 Forbidden",
	} {
		r := playText(t, entry).events[0].Request
		expect.Equal(t, "request", fmt.Sprintf("%s %s %s %s/%s %s/%s %d %s", r.Verb, r.Uri, r.ApiGroup, r.Resource, r.Subresource, r.Namespace, r.Name, r.Code, r.Reason), want)
	}
}

func TestSecretsStopInEveryForm(t *testing.T) {
	plain := strings.NewReplacer(`"pods"`, `"secrets"`, `"requestReceived`, `"requestObject":{"data":{"k":"hunter2"}},"requestReceived`,
		`"annotations":{`, `"annotations":{"k8s.io/deprecated":"true","patch.webhook.admission.k8s.io/round_0_index_0":"hunter2",`,
		`/pods/p"`, `/pods/p?to=https://u:hunter2@h"`).Replace(sample(2))
	for name, content := range forms(t, plain) {
		for _, kept := range []string{content, content[:len(content)*9/10], content[len(content)/5:]} {
			// A cut input can be refused, as long as that does not quote it.
			var seen strings.Builder
			notes, err := ingest.Select(t.Context(), []string{"-"}, ingest.Options{Stdin: strings.NewReader(kept)}, &ingest.Selection{
				NeedsWhole: true, Keep: func(*auditsiftv1.Event, []byte) bool { return true },
				Visit: func(_ *auditsiftv1.Event, whole []byte) error {
					_, err := seen.Write(whole)
					return err
				},
			})
			events, readErr := tryToPlay(t, strings.NewReader(kept))
			expect.Lacks(t, fmt.Sprint(name, seen.String(), notes, err, events, readErr), "hunter2")
		}
	}
}

func TestMiddleOfASplitSecretIsNoLogLine(t *testing.T) {
	got := playText(t, stamp+" stdout F "+strings.Repeat("aHVudGVyMg", 99)+"\n"+stamp+` stdout F ta":{"k":"aHVudGVyMg"}`)
	expect.Lacks(t, got.events, "aHVudGVyMg")
}

func tryToPlay(t testing.TB, content io.Reader) (events []*auditsiftv1.Event, err error) {
	recording, err := ingest.Read(t.Context(), []string{"-"}, ingest.Options{Stdin: content})
	if err != nil {
		return nil, err
	}
	defer recording.Close()
	expect.OK(t, recording.Batches(func(_ string, next *auditsiftv1.Batch) error {
		events = append(events, next.Events...)
		encoded, err := proto.Marshal(next)
		if len(encoded) > bus.MaxMessageBytes {
			t.Errorf("a batch of %d bytes", len(encoded))
		}
		return err
	}))
	return events, nil
}

// FuzzRead holds that no input panics, gives a batch that cannot be sent, or
// decodes differently for arriving in pieces.
func FuzzRead(f *testing.F) {
	for _, content := range forms(f, sample(2)) {
		f.Add(content)
	}
	packed, err := os.ReadFile("testdata/one-event.bz2")
	expect.OK(f, err)
	for _, content := range []string{
		string(packed), gkeEntry("p", "core.v1.pods.create", "core/v1/namespaces/n/pods/a", `,"status":{"code":10}`),
		`{"message":{"data":"` + inBase64(sample(1)) + `","messageId":"1"}}`, clusterVersion("id", "4.1") + sample(1),
		stamp + " I0512 14:00:00.000000 1 a.go:1] \"text\"\n  more\ntime=\"" + stamp + "\" level=info msg=x\n{\"ts\":1778594400,\"msg\":\"m\"}",
		`<testsuite timestamp="2026-05-12T14:00:00"><testcase name="a"><failure message="m">x &lt; y</failure></testcase></testsuite>`,
	} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		whole, err := tryToPlay(t, strings.NewReader(content))
		pieces, piecesErr := tryToPlay(t, iotest.OneByteReader(strings.NewReader(content)))
		if (err == nil) != (piecesErr == nil) || !slices.EqualFunc(whole, pieces, func(a, b *auditsiftv1.Event) bool { return proto.Equal(a, b) }) {
			t.Errorf("at once: %v (%v)\nin pieces: %v (%v)", whole, err, pieces, piecesErr)
		}
	})
}
