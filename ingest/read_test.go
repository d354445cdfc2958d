package ingest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestDecodedFields(t *testing.T) {
	got := playText(t, "\n"+new(synth.Log).Call(0, synth.Call{
		User: "shop/web", Pod: "web-1", AuditID: "id", Verb: "update", Resource: "deployments.apps/scale",
		Namespace: "shop", Name: "d", Code: 409, Reason: "Conflict", Message: "stale", Request: `{"spec":{}}`, Response: `{"code":409}`,
	}).String())
	expect.Equal(t, "events", got.events, []*auditsiftv1.Event{{TimeMicros: synth.Start.UnixMicro(), Source: "stdin", Line: 2, Request: &auditsiftv1.Request{
		AuditId: "id", Stage: auditsiftv1.Stage_STAGE_RESPONSE_COMPLETE, Counted: true, Level: auditsiftv1.Level_LEVEL_REQUEST_RESPONSE, LatencyMicros: 4000,
		Component: "shop/web", ComponentKind: auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT,
		Username: "system:serviceaccount:shop:web", UserAgent: "web/v0.0.0 (linux/amd64) kubernetes/$Format", SourceIp: "10.128.4.21", Pod: "web-1",
		Verb: "update", Uri: "/apis/apps/v1/namespaces/shop/deployments/d/scale", ApiGroup: "apps", ApiVersion: "v1",
		Resource: "deployments", Subresource: "scale", Namespace: "shop", Name: "d",
		Code: 409, Reason: "Conflict", Message: "stale", RequestBody: []byte(`{"spec":{}}`),
	}}})
}

func TestBadLineCostsOnlyItself(t *testing.T) {
	good := lines(sample(3))
	check := func(t *testing.T, bad, reason string) {
		t.Helper()
		got := playText(t, good[0]+"\n"+bad+"\n"+good[2]+"\n")
		expect.Equal(t, "input", got.input, &auditsiftv1.Input{Events: 2, Requests: 2, Skipped: map[string]int64{reason: 1}})
		expect.Contains(t, got.notes, reason, "stdin:2")
		expect.Equal(t, "next line's number", got.events[1].Line, 3)
	}
	for cut := 2; cut < len(good[1]); cut++ {
		check(t, good[1][:cut], "malformed")
	}
	check(t, "tail: audit.log has been replaced", "unrecognized")
	check(t, `{"some":"object"}`, "unrecognized")
	check(t, strings.Replace(good[1], `"code":404`, `"code":"x"`, 1), "malformed")
	check(t, strings.ReplaceAll(good[1], "2026-", "yesterday-"), "no-timestamp")
	check(t, `{"a":`+strings.Repeat("[", 100_000), "too-deep")

	t.Run("binary at the start", func(t *testing.T) {
		expect.Equal(t, "requests", playText(t, strings.Repeat("\x01\x02", 900)+"\n"+sample(3)).input.Requests, 3)
	})
	t.Run("too long", func(t *testing.T) { check(t, strings.Repeat("x", 64<<20+1), "too-long") })
	t.Run("cut and run on", func(t *testing.T) {
		expect.Equal(t, "requests", playText(t, good[0][:200]+good[1]+"\n"+good[2]).input.Requests, 2)
	})
	t.Run("in a list", func(t *testing.T) {
		got := playText(t, strings.Replace(eventList(sample(3)), `"code":404`, `"code":[]`, 1))
		expect.Equal(t, "input", got.input, &auditsiftv1.Input{Events: 2, Requests: 2, Skipped: map[string]int64{"malformed": 1}})
	})
}

func TestStagesAndCopiesAreCounted(t *testing.T) {
	log := new(synth.Log)
	for _, stage := range []string{"RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"} {
		log.Call(0, synth.Call{User: "a/b", Verb: "watch", Resource: "pods", Stage: stage, AuditID: "same"})
	}
	expect.Equal(t, "input", playText(t, log.String()+log.String()).input, &auditsiftv1.Input{Events: 8, Requests: 2, Skipped: map[string]int64{"duplicate": 3}})
}

func TestUnusableInputIsRefused(t *testing.T) {
	packed := gzipped(tarred(t, map[string]string{"audit.log": sample(500)}))
	nested := sample(1)
	for range 20 {
		nested = gzipped(nested)
	}
	for cause, content := range map[string]string{
		"it is empty":           "",
		"Linux auditd":          "type=SYSCALL msg=audit(1.2:3): arch=c000003e\n",
		"binary-file":           "\x7fELF\x02\x01\x01\x03\x04\x05",
		"cut short":             packed[:len(packed)/2],
		"invalid checksum":      packed[:len(packed)-8] + "12345678",
		"gzip: invalid header":  packed + strings.Repeat("\x00", 512),
		"not a valid zip":       zipped(t, "a", sample(1))[:60],
		"deeper than the limit": nested,
	} {
		_, err := ingest.Read(t.Context(), []string{filepath.Join(folderWith(t, map[string]string{"x": content}), "x")}, ingest.Options{})
		expect.Contains(t, err, cause)
	}
	_, err := ingest.Read(t.Context(), []string{"no/such/path"}, ingest.Options{})
	expect.Contains(t, err, "cannot read no/such/path")
}

func TestDamagedMemberIsReportedAndTheRestRead(t *testing.T) {
	folder := folderWith(t, map[string]string{"logs/gather.tar": tarred(t, map[string]string{"a.gz": gzipped(sample(9))[:15], "b.log": sample(4)})})
	got := play(t, ingest.Options{}, folder)
	expect.Equal(t, "input", got.input, &auditsiftv1.Input{Events: 4, Requests: 4, Skipped: map[string]int64{"unreadable-file": 1}})
	expect.Contains(t, got.notes, "gather.tar!a.gz: it is cut short")
	expect.Equal(t, "source", got.events[0].Source, filepath.Join(folder, "logs", "gather.tar")+"!b.log")
}

func TestURLLeavesItsSignatureOutOfEvidence(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(folderWith(t, map[string]string{"a.gz": gzipped(sample(2))}))))
	defer server.Close()
	expect.Equal(t, "source", play(t, ingest.Options{}, server.URL+"/a.gz?signature=s").events[0].Source, server.URL+"/a.gz")
	_, err := ingest.Read(t.Context(), []string{server.URL + "/b"}, ingest.Options{})
	expect.Contains(t, err, "404")
}

func TestLogLines(t *testing.T) {
	at := synth.Start.Add(1500 * time.Millisecond).UnixMicro()
	for line, message := range map[string]string{
		`E0512 14:00:01.500000      12 sync.go:7] it failed`:                                    "it failed",
		`2026-05-12T14:00:01.5Z stderr F I0101 00:00:00.000000 1 a.go:1] "it failed" pod="a/b"`: `it failed pod="a/b"`,
		`time="2026-05-12T16:00:01.5+02:00" level=error msg="said \"no\""`:                      `said "no"`,
		`{"ts":1778594401500,"msg":"it failed","err":"why","object":{"data":1}}`:                "it failed err=why",
		"2026-05-12T14:00:01.5Z plain text\n2026-05-12T14:00:01.6Z   goes on":                   "plain text\n  goes on",
	} {
		// The audit record gives klog its year.
		got := playText(t, sample(1)+line).events[1]
		expect.Equal(t, "message", got.Log.Message, message)
		expect.Equal(t, "time of "+line, got.TimeMicros, at)
	}
}

func TestSecretsStopAtIngest(t *testing.T) {
	const secret = "hunter2hunter2hunter2"
	body := `{"data":{"key":"` + secret + `"}}`
	log := new(synth.Log)
	for _, resource := range []string{"secrets", "tokenreviews.authentication.k8s.io", "serviceaccounts/token", "oauthaccesstokens.oauth.openshift.io", "routes.route.openshift.io"} {
		log.Call(0, synth.Call{User: "a/b", Verb: "create", Resource: resource, Request: body, Response: body, Code: 422, Message: "invalid: " + secret})
	}
	log.Call(0, synth.Call{User: "a/b", Verb: "get", Resource: "oauthaccesstokens.oauth.openshift.io", Name: secret, Code: 404})
	log.Call(0, synth.Call{User: "a/b", Verb: "get", Resource: "pods", Query: "access_token=" + secret})
	log.Call(0, synth.Call{User: "a/b", Verb: "create", Resource: "templates", Request: `{"objects":[{"kind":"Secret","data":{"k":"` + secret + `"}}]}`})
	log.Klog(0, "request.go:1", "Response Body: "+body).Klog(0, "round_trippers.go:1", "Authorization: Bearer "+secret)
	address := "https://admin:" + secret + "@api.example.org/x?a=1&access_token=" + secret
	log.Klog(0, "sync.go:1", "Get "+address).Call(0, synth.Call{User: "a/b", Verb: "create", Resource: "events", Request: `{"message":"` + address + `"}`, Message: address})
	first := lines(log.String())[0]
	_, tail, _ := strings.Cut(first, `"requestObject"`)
	log.Klog(0, "cut.go:1", first[:len(first)-9]).Line(0, "2026-05-12T14:00:00Z "+tail)
	log.Line(0, fmt.Sprintf(`{"level":"info","msg":%q}`, first[:len(first)-9]))

	got := playText(t, log.String())
	expect.Equal(t, "requests", got.input.Requests, 9)
	expect.Lacks(t, fmt.Sprint(got.events, got.notes), secret)
}

func TestBodiesDroppedByConfig(t *testing.T) {
	content := new(synth.Log).Call(0, synth.Review("a/b", "/healthz")).String()
	request := play(t, ingest.Options{Stdin: strings.NewReader(content), Config: config.Ingest{DropBodies: []string{"*"}}}, "-").events[0].Request
	expect.Equal(t, "body", request.RequestBody, nil)
	expect.Equal(t, "path", request.ReviewPath, "/healthz")
}

func TestUTF16StreamWithNoByteOrderMarkIsBlamedOnTheEncoding(t *testing.T) {
	encoded := strings.Join(strings.Split(sample(3), ""), "\x00") + "\x00"
	_, err := ingest.Read(t.Context(), []string{"-"}, ingest.Options{Stdin: strings.NewReader(encoded)})
	expect.Contains(t, err, "its encoding is the likely cause")
}
