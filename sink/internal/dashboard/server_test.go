//go:build programs

package dashboard_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "auditsift-dashboard-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	binary = filepath.Join(folder, "auditsift")
	if printed, err := exec.Command("go", "build", "-o", binary, "../../../cmd/auditsift").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("cannot build auditsift: %v\n%s", err, printed))
	}
	m.Run()
}

func run(t *testing.T, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), binary, args...)
	command.Stderr = t.Output()
	printed, err := command.Output()
	expect.OK(t, err)
	return printed
}

func save(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	expect.OK(t, os.WriteFile(path, content, 0o600))
	return path
}

// server is auditsift serve, behind a proxy that gives it a path prefix.
type server struct {
	t           *testing.T
	url, nats   string
	api         *client.Client
	bus         *bus.Bus
	unreachable atomic.Bool
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) nats=(\S+)\n`)

func serve(t *testing.T, settings string) *server {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	expect.OK(t, err)
	defer log.Close()
	command := exec.CommandContext(t.Context(), binary, "serve", "--config", save(t, "config.yaml", []byte(settings)),
		"--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	command.Stderr = log
	expect.OK(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The end of the test's context kills it.
	var addresses []string
	expect.Eventually(t, "the server is ready", func() bool {
		logged, err := os.ReadFile(log.Name())
		expect.OK(t, err)
		addresses = readyLine.FindStringSubmatch(string(logged))
		return addresses != nil
	})

	s := &server{t: t, api: client.Server(addresses[1]), nats: addresses[2]}
	s.bus, err = bus.Connect(bus.Options{URL: s.nats, Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	t.Cleanup(s.bus.Close)
	expect.OK(t, s.bus.Prepare(t.Context(), config.Store{}))
	s.url = s.proxy("/tools/sift") + "/"
	return s
}

func (s *server) proxy(prefix string) string {
	target, err := url.Parse(s.api.Address)
	expect.OK(s.t, err)
	forward := http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(target))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.unreachable.Load() {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(proxy.Close)
	return proxy.URL + prefix
}

// withSinks is a config for both fakes. Its notify keys are in YAML's flow style.
func withSinks(jira *fake.Jira, slack *fake.Slack, notify string) string {
	return fmt.Sprintf(`notify: {gather: 100ms, %s}
sinks:
  - name: bugs
    jira: {url: %q, edition: cloud, project: OPS, user: bot@example.com, tokenFile: %q}
  - name: chat
    slack: {channel: "#operators", tokenFile: %q, apiURL: %q}
`, notify, jira.URL, jira.Config.TokenFile, slack.Bot.TokenFile, slack.Bot.APIURL)
}

func ago(d time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(time.Now().Add(-d).Truncate(time.Second))
}

func cluster(name, platform, version string) *auditsiftv1.Cluster {
	return &auditsiftv1.Cluster{
		Name: name, Labels: map[string]string{"platform": platform, "version": version}, Input: &auditsiftv1.Input{Events: 5000, Requests: 5000},
		FirstEvent: ago(time.Hour), LastEvent: ago(time.Minute), LastArrival: ago(0), Detectors: []string{"loop", "storm"},
	}
}

// loop is a finding of 1,200 requests in the last 20 minutes.
func loop(component string, in *auditsiftv1.Cluster) *auditsiftv1.Finding {
	f := &auditsiftv1.Finding{
		Detector: "loop", Cluster: in.Name, Labels: in.Labels, Component: component, Severity: auditsiftv1.SeverityWarning, Title: component + " loops",
		Count: 1200, FirstSeen: ago(21 * time.Minute), LastSeen: ago(time.Minute), Waste: &auditsiftv1.Waste{RequestsPerDay: 86_000, Share: 0.25},
		Actual: "It asks in vain.", Expected: "It asks once.", Fix: "Grant this:\n\n  verbs: [get]", Reproduce: "grep " + in.Name + " | jq .",
		Targets:  []*auditsiftv1.Target{{Verb: "get", Resource: "pods", Namespace: "shop", Name: "web", Code: 404, Count: 1200}},
		Evidence: []*auditsiftv1.Evidence{{Source: "audit.log", Line: 7, Text: "get web in " + in.Name + " -> 404"}},
	}
	for minute := range 20 {
		start := f.FirstSeen.AsTime().Truncate(time.Minute).Add(time.Duration(minute) * time.Minute)
		f.Timeline = append(f.Timeline, &auditsiftv1.Period{Start: timestamppb.New(start), Seconds: 60, Count: 60})
	}
	return f
}

// addClusters stores them as the detectors would.
func (s *server) addClusters(clusters ...*auditsiftv1.Cluster) {
	s.t.Helper()
	for _, c := range clusters {
		_, err := s.bus.Clusters.Put(s.t.Context(), subject.Escape(c.Name), wire.MarshalJSON(c))
		expect.OK(s.t, err)
	}
}

// publish returns once the API has the last of the findings.
func (s *server) publish(findings ...*auditsiftv1.Finding) {
	s.t.Helper()
	for _, f := range findings {
		_, err := s.bus.JetStream.Publish(s.t.Context(), subject.Findings(f.Cluster, f.Detector), wire.MarshalJSON(f))
		expect.OK(s.t, err)
	}
	last := findings[len(findings)-1]
	expect.Eventually(s.t, "the findings are tracked", func() bool {
		known, err := s.api.Findings(s.t.Context(), client.Filter{Cluster: last.Cluster, Detector: last.Detector})
		expect.OK(s.t, err)
		return slices.ContainsFunc(known, func(f *auditsiftv1.Finding) bool { return f.Component == last.Component })
	})
}

// smallFleet has a critical problem, a warning in two clusters, and one that has ended.
func smallFleet(t *testing.T, settings string) *server {
	t.Helper()
	s := serve(t, settings)
	east, west, lab, quiet := cluster("east", "aws", "4.13.2"), cluster("west", "aws", "4.13.9"), cluster("lab", "gcp", "4.9.1"), cluster("quiet", "gcp", "4.9.1")
	lab.BlindSpots = []*auditsiftv1.BlindSpot{{Detector: "storm", Reason: "it needs reads, and the input has none", Advice: "Log the verb list."}}
	quiet.FirstEvent, quiet.LastEvent, quiet.LastArrival = ago(5*time.Hour), ago(3*time.Hour+20*time.Minute), ago(3*time.Hour)
	s.addClusters(east, west, lab, quiet)
	storm, past := loop("ops/lister", east), loop("ops/old", lab)
	storm.Detector, storm.Severity, storm.Title = "storm", auditsiftv1.SeverityCritical, "ops/lister storms"
	past.State = auditsiftv1.StateEnded
	s.publish(loop("ops/driver", east), loop("ops/driver", west), past, storm)
	return s
}
