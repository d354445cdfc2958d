//go:build programs

package main

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

const execPolling = "exec-polling"

// launchNodeExample needs node, and npm ci in the example's folder.
func launchNodeExample(t *testing.T, server *daemon) *daemon {
	t.Helper()
	t.Setenv("AUDITSIFT_NATS", server.nats)
	d := spawn(t, "node", "../../examples/node-detector/main.js")
	expect.Eventually(t, "node has said something", func() bool { return strings.Contains(d.logged(), "\n") })
	if !strings.HasPrefix(d.logged(), execPolling+": ready") {
		t.Fatal("the example did not start; has npm ci been run in examples/node-detector?")
	}
	return d
}

// execs adds one a minute, each logged as it starts and as it ends.
func execs(log *synth.Log, user string, from time.Duration, count int) *synth.Log {
	call := synth.Call{User: user, Verb: "create", Resource: "pods/exec", Namespace: "db", Name: "db-0", Query: "command=login&command=hunter2", Code: 101}
	log.Repeat(from+time.Second, time.Minute, count, call)
	call.Stage = "ResponseStarted"
	return log.Repeat(from, time.Minute, count, call)
}

func TestNodeExampleJudgesYesterdayAndSurvivesARestart(t *testing.T) {
	const cluster, poller = "Prod.eu_é", "clusters-1a2b/poller"
	server := launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0")
	yesterday := time.Now().Add(-24 * time.Hour).Truncate(time.Minute)
	yesterdays := func() *synth.Log { return &synth.Log{Origin: yesterday} }
	// The later half comes first. Beside it are a short session and an occasional one.
	postLog(t, server, cluster+"?label=platform=aws", execs(execs(yesterdays(), poller, 6*time.Minute, 6), "ops/debugger", 0, 9).String())
	postLog(t, server, cluster, execs(execs(yesterdays(), poller, 0, 6), "ops/debugger", 30*time.Minute, 9).String())

	detector := launchNodeExample(t, server)
	f := awaitCustomFinding(t, server, execPolling, counting(12))
	expect.Equal(t, "finding", []string{f.Cluster, f.Component, f.State, f.Labels["platform"]}, []string{cluster, "clusters-*/poller", "active", "aws"})
	expect.Equal(t, "revision", f.Revision, 2)
	expect.Equal(t, "first seen", f.FirstSeen.AsTime(), yesterday.Add(time.Second))
	ticket := output(t, "problems", f.Fingerprint, "--server", server.http)
	expect.Contains(t, ticket, "clusters-*/poller polls pods with exec", "12 requests in 11 min", "/pods/db-0/exec -> 101")
	expect.Lacks(t, ticket, "hunter2")

	// Two of these five were shipped before.
	detector.kill()
	postLog(t, server, cluster, execs(yesterdays(), poller, 10*time.Minute, 5).String())
	detector = launchNodeExample(t, server)
	f = awaitCustomFinding(t, server, execPolling, func(f *auditsiftv1.Finding) bool { return f.Revision == 3 })
	expect.Equal(t, "count after a restart", f.Count, 15)

	postLog(t, server, cluster, yesterdays().Call(2*time.Hour, synth.Call{User: "ops/web", Verb: "get", Path: "/version"}).String())
	awaitCustomFinding(t, server, execPolling, func(f *auditsiftv1.Finding) bool { return f.State == auditsiftv1.StateEnded })
	detector.terminate()
}

func TestNodeExampleOutlastsBadBatchesAndAFloodOfNames(t *testing.T) {
	server := launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0")
	broker, err := bus.Connect(bus.Options{URL: server.nats, Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	defer broker.Close()
	publish := func(token, schema, encoding string, data []byte) {
		header := nats.Header{subject.SchemaHeader: {schema}, subject.EncodingHeader: {encoding}}
		_, err := broker.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: "auditsift.events." + token, Header: header, Data: data})
		expect.OK(t, err)
	}
	exec := func(component string, minute int) *auditsiftv1.Event {
		return &auditsiftv1.Event{
			TimeMicros: synth.Start.Add(time.Duration(minute) * time.Minute).UnixMicro(),
			Request:    &auditsiftv1.Request{Counted: true, Component: component, Resource: "pods", Subresource: "exec"},
		}
	}
	flood := &auditsiftv1.Batch{Events: []*auditsiftv1.Event{{Log: &auditsiftv1.LogLine{Message: "no request"}}}}
	for minute := range 10 {
		flood.Events = append(flood.Events, exec("steady", minute))
		for i := range 1000 {
			flood.Events = append(flood.Events, exec(fmt.Sprint("once-", minute, "-", i), minute))
		}
	}
	plain, err := proto.Marshal(flood)
	expect.OK(t, err)
	swollen, err := bus.EncodeBatch("a", "", &auditsiftv1.Batch{Events: []*auditsiftv1.Event{{Source: strings.Repeat("x", 33<<20)}}})
	expect.OK(t, err)

	detector := launchNodeExample(t, server)
	publish("a", "2", "identity", plain)
	publish("a", "1", "gzip", plain)
	publish("a", "1", "zstd", plain)
	publish("a", "1", "zstd", swollen.Data)
	publish("a", "1", "identity", plain[:len(plain)-1])
	publish("Unescaped", "1", "identity", plain)
	publish("b", "1", "identity", plain)
	f := awaitCustomFinding(t, server, execPolling, counting(10))
	expect.Equal(t, "finding", []string{f.Cluster, f.Component}, []string{"b", "steady"})

	detector.terminate()
	expect.Equal(t, "skipped batches", strings.Count(detector.logged(), "skipped the batch"), 6)
	expect.Contains(t, detector.logged(), `Schema is "2"`, `Encoding is "gzip"`, "expands to over", `"Unescaped" is not an escaped cluster name`)
}

func TestNodeExampleLogsInOverTLS(t *testing.T) {
	s := serveSecured(t)
	plain := launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0")
	for _, attempt := range []struct{ address, role, says string }{
		{s.nats, "service", execPolling + ": ready"},
		{s.nats, "unknown", "Authorization Violation"},
		{plain.nats, "service", "cannot reach NATS"},
	} {
		d := spawn(t, "env", "AUDITSIFT_NATS="+attempt.address, "AUDITSIFT_NATS_CA="+s.certFile, "AUDITSIFT_NATS_TOKEN="+tokenOf(attempt.role),
			"node", "../../examples/node-detector/main.js")
		expect.Eventually(t, "node has said something", func() bool { return strings.Contains(d.logged(), execPolling+": ") })
		expect.Contains(t, d.logged(), attempt.says)
		expect.Lacks(t, d.logged(), canary)
	}
}
