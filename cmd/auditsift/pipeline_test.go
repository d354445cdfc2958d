package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func save(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	expect.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func scanned(t *testing.T, args ...string) (findings []*auditsiftv1.Finding) {
	t.Helper()
	var report struct{ Findings []json.RawMessage }
	expect.OK(t, json.Unmarshal([]byte(output(t, append([]string{"scan", "-o", "json"}, args...)...)), &report))
	for _, item := range report.Findings {
		f, err := wire.DecodeJSON[auditsiftv1.Finding](item)
		expect.OK(t, err)
		findings = append(findings, f)
	}
	return findings
}

// awaitFindings compares everything but the revision, which counts batches.
func awaitFindings(t *testing.T, server *daemon, want []*auditsiftv1.Finding, ignored ...cmp.Option) {
	t.Helper()
	slices.SortFunc(want, finding.Compare)
	diff := ""
	defer func() { expect.Equal(t, "difference from scan", diff, "") }()
	expect.Eventually(t, "the pipeline's findings are those of scan", func() bool {
		got, err := client.Server(server.http).Findings(t.Context(), client.Filter{})
		expect.OK(t, err)
		slices.SortFunc(got, finding.Compare)
		diff = cmp.Diff(want, got, protocmp.Transform(), protocmp.IgnoreFields(new(auditsiftv1.Finding), "revision"), cmp.Options(ignored))
		return diff == ""
	})
}

func absentLoop(count int) string {
	call := synth.Call{User: "ops/driver", Verb: "get", Resource: "configmaps", Namespace: "ops", Name: "cloud", Code: 404}
	return new(synth.Log).Repeat(0, 5*time.Second, count, call).String()
}

func postLog(t *testing.T, to *daemon, cluster, content string) {
	t.Helper()
	response, err := http.Post(to.http+"/v1/ingest/"+cluster, "application/json", strings.NewReader(content))
	expect.OK(t, err)
	defer response.Body.Close()
	expect.Equal(t, "status", response.StatusCode, http.StatusOK)
}

func TestSeparateProcessesFileEachProblemOnce(t *testing.T) {
	t.Parallel()
	broker, jira, slack := brokertest.Start(t), fake.NewJira(t, config.JiraCloud, time.Minute), fake.NewSlack(t)
	settings := save(t, "config.yaml", fmt.Sprintf(`sinks:
  - name: bugs
    jira: {url: %q, edition: cloud, project: OPS, user: bot@example.com, tokenFile: %q}
  - name: chat
    slack: {channel: "#operators", tokenFile: %q, apiURL: %q}
`, jira.URL, jira.Config.TokenFile, slack.Bot.TokenFile, slack.Bot.APIURL))
	start := func(args ...string) *daemon {
		return launch(t, append(args, "--nats", broker.URL, "--config", settings)...)
	}
	intake, notify, loops := start("ingest"), start("notify"), start("detect", "not-found-loop", "create-conflict-loop")
	others := start("detect", "health-check-review", "degraded-on-transient-error", "bootstrap-member-removal")

	// The demo's first five clusters have the faults of those detectors, and one of them in three clusters.
	folder := t.TempDir()
	clusters, err := synth.WriteDemo(folder, synth.Start)
	expect.OK(t, err)
	var want []*auditsiftv1.Finding
	for _, cluster := range clusters[:5] {
		args := []string{filepath.Join(folder, cluster.Name), "--cluster", cluster.Name, "--label", "version=" + cluster.Labels["version"]}
		want = append(want, scanned(t, args...)...)
		for range 2 {
			output(t, append([]string{"ship", "--nats", broker.URL}, args...)...)
		}
	}

	// One more cluster streams over HTTP, while its detector is killed three times
	// with batches read but not yet committed.
	live := absentLoop(1200)
	for i, lines := range slices.Collect(slices.Chunk(strings.SplitAfter(live, "\n")[:1200], 100)) {
		postLog(t, intake, "live", strings.Join(lines, ""))
		switch i % 4 {
		case 1:
			expect.Eventually(t, "a checkpoint has all so far", func() bool {
				return strings.Contains(notify.get("/v1/clusters"), fmt.Sprintf(`"requests":%d,`, 100*(i+1)))
			})
		case 2:
			loops.kill()
		case 3:
			loops = start("detect", "not-found-loop", "create-conflict-loop")
		}
	}
	streamed := scanned(t, save(t, "live.log", live), "--cluster", "live")
	for _, evidence := range streamed[0].Evidence {
		evidence.Source, evidence.Line = "", (evidence.Line-1)%100+1
	}
	awaitFindings(t, notify, append(want, streamed...))

	expect.Eventually(t, "six problems are in both sinks", func() bool { return strings.Count(notify.get("/v1/problems"), `"state":"delivered"`) == 12 })
	expect.Contains(t, output(t, "problems", "--server", notify.http), "720 requests in hosted-7, prod-eu-1 and prod-us-2", "bugs: delivered "+jira.URL+"/browse/OPS-")
	expect.Contains(t, output(t, "problems", streamed[0].Fingerprint, "--server", notify.http), "1,200 requests", "Reproduce")
	expect.Contains(t, output(t, "findings", "--cluster", "live", "--server", notify.http), streamed[0].Id)
	expect.Contains(t, output(t, "findings", streamed[0].Id, "--server", notify.http), "ops/cloud")
	expect.Equal(t, "clusters with an arrival", strings.Count(notify.get("/v1/clusters"), `"lastArrival":`), 6)
	for _, service := range []*daemon{intake, loops, others, notify} {
		service.get("/healthz")
		service.get("/readyz")
		expect.Contains(t, service.get("/metrics"), "auditsift_ready 1")
		service.terminate()
		expect.Lacks(t, service.logged(), fake.JiraToken, fake.SlackToken)
	}
	expect.Equal(t, "tickets and messages", []int{len(jira.Tickets()), len(slack.Messages())}, []int{6, 6})
	expect.Equal(t, "messages on the fault in three clusters", strings.Count(strings.Join(slack.Messages(), ""), "[warning] aws-ebs-csi-driver-operator"), 1)
}

func TestServeKeepsItsStoreAndDrains(t *testing.T) {
	t.Parallel()
	serve := []string{"serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0"}
	server := launch(t, serve...)
	second, err := exec.CommandContext(t.Context(), "auditsift", append(serve, "--listen", "127.0.0.1:0")...).CombinedOutput()
	expect.Contains(t, fmt.Sprint(string(second), err), "another auditsift is using the data folder", "exit status 2")

	log := save(t, "audit.log", absentLoop(200))
	output(t, "ship", log, "--cluster", "a", "--nats", server.nats)
	server.kill()
	server = launch(t, serve...)
	awaitFindings(t, server, scanned(t, log, "--cluster", "a"))

	// A request that is in flight at SIGTERM is stored and answered.
	body, writer := io.Pipe()
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() {
		go func() {
			_ = server.command.Process.Signal(syscall.SIGTERM) // Wait below fails if this does.
			for server.isListening() {
				time.Sleep(10 * time.Millisecond)
			}
			fmt.Fprint(writer, absentLoop(150))
			writer.Close()
		}()
	}})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.http+"/v1/ingest/b", body)
	expect.OK(t, err)
	request.Header.Set("Expect", "100-continue")
	response, err := http.DefaultClient.Do(request)
	expect.OK(t, err)
	response.Body.Close()
	expect.Equal(t, "status", response.StatusCode, http.StatusOK)
	expect.OK(t, server.command.Wait())

	server = launch(t, serve...)
	expect.Eventually(t, "both clusters count", func() bool { return strings.Contains(server.get("/v1/problems"), `"count":350`) })
	server.terminate()
	refusal, _ := exec.CommandContext(t.Context(), "auditsift", "ship", log, "--cluster", "a", "--nats", server.nats).CombinedOutput()
	expect.Contains(t, string(refusal), "cannot reach NATS")
}
