package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink"
)

// canary is in every token and Secret of these tests.
const canary = "c4n4ry"

func tokenOf(role string) string { return canary + "-" + role }

// secured is serve, with TLS and one credential of each role. That for ingest has prod-*.
type secured struct {
	*daemon
	certificate
	tokenFiles map[string]string
}

func serveSecured(t *testing.T) secured {
	t.Helper()
	t.Parallel()
	s := secured{certificate: newCertificate(t), tokenFiles: map[string]string{}}
	settings := "auth:\n  credentials:\n"
	for role, scope := range map[string]string{"ingest": `, clusters: ["prod-*"]`, "read": "", "write": "", "service": ""} {
		s.tokenFiles[role] = save(t, role, tokenOf(role)+"\n")
		settings += fmt.Sprintf("    - {name: %s, role: %[1]s, tokenFile: %q%s}\n", role, s.tokenFiles[role], scope)
	}
	s.daemon = launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0",
		"--config", save(t, "config.yaml", settings), "--tls-cert", s.certFile, "--tls-key", s.keyFile)
	return s
}

// call takes "METHOD PATH", and headers as names and values in turn.
func (s secured) call(line, body string, header ...string) (status int, headers http.Header, answer string) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.http+path, strings.NewReader(body))
	expect.OK(s.t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := s.https.Do(request)
	expect.OK(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.OK(s.t, err)
	return response.StatusCode, response.Header, string(content)
}

func (s secured) read(path string) string {
	_, _, answer := s.call("GET "+path, "", "Authorization", "Bearer "+tokenOf("read"))
	return answer
}

func (s secured) natsAs(role string, args ...string) []string {
	return append(args, "--nats", s.nats, "--nats-ca", s.certFile, "--nats-token-file", s.tokenFiles[role])
}

// everyRoute asks the stages, so that a new route is tested from the start.
func everyRoute(t *testing.T) (lines []string) {
	for _, build := range []service.Stage{ingest.Service, sink.Service} {
		built, err := build(service.Env{Metrics: metrics.NewSet()})
		expect.OK(t, err)
		for pattern := range maps.Keys(built.Routes) {
			line := strings.NewReplacer("{$}", "", "{cluster}", "prod-1").Replace(pattern)
			lines = append(lines, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(line, "x"))
		}
	}
	return lines
}

func TestEachCredentialIsRefusedOutsideItsScope(t *testing.T) {
	s := serveSecured(t)
	const own, foreign = "POST /v1/ingest/prod-1", "POST /v1/ingest/prod"
	for _, line := range append(everyRoute(t), foreign) {
		allowed := []string{"service", "write"}
		switch {
		case line == own:
			allowed = []string{"service", "ingest"}
		case line == foreign:
			allowed = []string{"service"}
		case strings.HasPrefix(line, "GET "):
			allowed = append(allowed, "read")
		}
		for _, role := range []string{"unknown", "ingest", "read", "write", "service"} {
			token := tokenOf(role)
			for form, header := range map[string][]string{
				"bearer":   {"Authorization", "Bearer " + token},
				"basic":    {"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+token))},
				"firehose": {"X-Amz-Firehose-Access-Key", token},
				"query":    nil,
			} {
				target, want := line, "let in"
				if form == "query" {
					target += "?token=" + token
				}
				onlyForIngest := form == "query" || form == "firehose"
				if role == "unknown" || onlyForIngest && (role != "ingest" || line != own && line != foreign) {
					want = "401"
				} else if !slices.Contains(allowed, role) {
					want = "403"
				}
				status, _, _ := s.call(target, "", header...)
				got := "let in"
				if status == http.StatusUnauthorized || status == http.StatusForbidden {
					got = fmt.Sprint(status)
				}
				expect.Equal(t, line+" as "+role+" by "+form, got, want)
			}
		}
		if !strings.HasPrefix(line, "GET ") {
			status, _, _ := s.call(line, "", "Authorization", "Bearer "+tokenOf("service"), "Origin", "https://site.example")
			expect.Equal(t, line+" from another site", status, http.StatusForbidden)
		}
	}
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		status, _, _ := s.call("GET "+path, "")
		expect.Equal(t, path, status, http.StatusOK)
	}
	_, headers, _ := s.call("GET /", "")
	expect.Contains(t, headers.Get("WWW-Authenticate"), "Basic ")
	status, _, _ := s.call(own, absentLoop(1), "User-Agent", "Fluent-Bit")
	expect.Equal(t, "a status on which Fluent Bit retries", status, http.StatusServiceUnavailable)
	_, _, answer := s.call(own, absentLoop(1), "X-Amz-Firehose-Request-Id", "r1")
	expect.Contains(t, answer, `"requestId":"r1"`, `"errorMessage":"the token`)
	expect.Equal(t, "clusters", s.read("/v1/clusters"), `{"clusters":[]}`+"\n")
}

func TestMetricsNameClustersOnlyToReaders(t *testing.T) {
	s := serveSecured(t)
	const named = `auditsift_cluster_silent{cluster="prod-1"} 0`
	s.call("POST /v1/ingest/prod-1", absentLoop(10), "Authorization", "Bearer "+tokenOf("ingest"))
	expect.Eventually(t, "the cluster is known", func() bool { return strings.Contains(s.read("/metrics"), named) })
	for role, reads := range map[string]bool{"": false, "unknown": false, "ingest": false, "read": true, "write": true, "service": true} {
		var header []string
		if role != "" {
			header = []string{"Authorization", "Bearer " + tokenOf(role)}
		}
		status, _, served := s.call("GET /metrics", "", header...)
		expect.Equal(t, "status as "+role, status, http.StatusOK)
		expect.Equal(t, "names as "+role, strings.Contains(served, "prod-1"), reads)
		expect.Contains(t, served, "auditsift_clusters 1\n", "auditsift_clusters_silent 0\n", "auditsift_ready 1\n", "go_goroutines ")
		expect.Contains(t, served, "auditsift_nats_logins_refused_total 0\n")
	}
}

func TestCommandsUseTLSAndTokensAndCertificatesRenew(t *testing.T) {
	s := serveSecured(t)
	log := save(t, "audit.log", absentLoop(10))
	ship := []string{"ship", log, "--cluster", "prod-1"}
	for cause, args := range map[string][]string{
		"may not send as the cluster": s.natsAs("ingest", "ship", log, "--cluster", "dev"),
		"refused the credential":      s.natsAs("read", ship...),
		"does --nats-ca name":         append(ship, "--nats", s.nats),
		"does --ca name":              {"status", "--server", s.http},
		"give one with --token-file":  {"status", "--server", s.http, "--ca", s.certFile},
		"this needs write":            {"mute", "remove", "x", "--server", s.http, "--ca", s.certFile, "--token-file", s.tokenFiles["read"]},
	} {
		complaint, status := attempt(t, args...)
		expect.Contains(t, complaint, cause)
		expect.Equal(t, "exit status", status, 2)
	}
	renewed := newCertificate(t)
	expect.OK(t, errors.Join(os.Rename(renewed.certFile, s.certFile), os.Rename(renewed.keyFile, s.keyFile)))
	expect.Eventually(t, "both listeners show the new certificate", func() bool {
		_, overNATS := attempt(t, s.natsAs("ingest", ship...)...)
		listed, _ := attempt(t, "status", "--server", s.http, "--ca", s.certFile, "--token-file", s.tokenFiles["read"])
		return overNATS == 0 && strings.Contains(listed, "prod-1")
	})
}

func secretsLog() string {
	const secret = `{"kind":"Secret","metadata":{"name":"db"},"stringData":{"password":"` + canary + `"}}`
	log := new(synth.Log)
	for _, call := range []synth.Call{
		{Verb: "create", Resource: "secrets", Namespace: "ops", Name: "db", Code: 409, Request: secret},
		{Verb: "update", Resource: "secrets", Namespace: "ops", Name: "db", Request: secret, Response: secret},
		{Verb: "patch", Resource: "secrets", Namespace: "ops", Name: "db", Code: 422, Request: secret, Message: "Invalid value: " + canary},
		{Verb: "create", Resource: "tokenreviews.authentication.k8s.io", Request: `{"spec":{"token":"` + canary + `"}}`},
		{Verb: "create", Resource: "serviceaccounts/token", Namespace: "ops", Name: "db", Response: `{"status":{"token":"` + canary + `"}}`},
		{Verb: "get", Resource: "configmaps", Namespace: "ops", Name: "cloud", Code: 404, Query: "access_token=" + canary},
	} {
		call.User = "ops/driver"
		log.Repeat(0, 5*time.Second, 400, call)
	}
	return log.String()
}

func TestNoSecretOrTokenIsStoredOrShown(t *testing.T) {
	s, log := serveSecured(t), secretsLog()
	connect := func(role string) *bus.Bus {
		connection, err := bus.Connect(bus.Options{URL: s.nats, Login: bus.Login{CA: s.certFile, TokenFile: s.tokenFiles[role]}, Log: slog.New(slog.DiscardHandler)})
		expect.OK(t, err)
		t.Cleanup(connection.Close)
		return connection
	}
	file, offsets := save(t, "audit.log", log), filepath.Join(t.TempDir(), "offsets")
	follower := launch(t, s.natsAs("ingest", "ship", "--follow", file, "--cluster", "prod-follow", "--offsets", offsets)...)
	shown := output(t, s.natsAs("ingest", "ship", file, "--cluster", "prod-ship")...)
	_, err := connect("ingest").JetStream.Publish(t.Context(), "auditsift.raw.prod-raw", []byte(log))
	expect.OK(t, err)
	for target, body := range map[string]string{
		"prod-http?token=" + tokenOf("ingest"): log, "prod-cut?token=" + tokenOf("ingest"): log[:strings.Index(log, canary)+len(canary)],
		"dev?token=" + tokenOf("ingest"): log[:5000], "prod-1?token=" + tokenOf("unknown"): log[:5000],
	} {
		_, _, answer := s.call("POST /v1/ingest/"+target, body)
		shown += answer
	}
	refusal, _ := attempt(t, "backup", "-", "--nats-ca", s.certFile, "--nats", strings.Replace(s.nats, "://", "://"+tokenOf("unknown")+"@", 1))
	expect.Contains(t, refusal, "refused the credential")
	for _, cluster := range []string{"prod-follow", "prod-ship", "prod-raw", "prod-http"} {
		expect.Eventually(t, cluster+" has a finding on its Secret", func() bool {
			return strings.Contains(s.read("/v1/findings?detector=create-conflict-loop&cluster="+cluster), `"count":400,`)
		})
	}
	kept, err := os.ReadFile(offsets)
	expect.OK(t, err)
	for place, text := range map[string]string{
		"answers": shown + refusal, "findings": s.read("/v1/findings") + s.read("/v1/problems"), "status": s.read("/v1/status") + s.read("/v1/clusters"),
		"metrics": s.read("/metrics") + follower.get("/metrics"), "logs": s.logged() + follower.logged(), "offsets": string(kept),
		"backup": output(t, s.natsAs("service", "backup", "-")...), "store": wholeStore(t, connect("service")),
	} {
		if at := strings.Index(text, canary); at >= 0 {
			t.Errorf("%s: %s", place, text[max(0, at-200):at+len(canary)])
		}
	}
}

var packedLoops = regexp.MustCompile(`"loops":"([^"]*)"`)

// wholeStore is every message of every stream and bucket, with batches and snapshots unpacked.
func wholeStore(t *testing.T, store *bus.Bus) string {
	expect.OK(t, store.Prepare(t.Context(), config.Store{}))
	var all strings.Builder
	for info := range store.JetStream.ListStreams(t.Context()).Info() {
		stream, err := store.JetStream.Stream(t.Context(), info.Config.Name)
		expect.OK(t, err)
		for position := uint64(1); position <= info.State.LastSeq; position++ {
			message, err := stream.GetMsg(t.Context(), position)
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				continue
			}
			expect.OK(t, err)
			fmt.Fprintln(&all, message.Subject, message.Header, string(message.Data))
			if info.Config.Name == subject.EventsStream {
				events, err := bus.DecodeBatch(message.Header, message.Data)
				expect.OK(t, err)
				fmt.Fprintln(&all, events)
			}
		}
	}
	expect.Eventually(t, "a snapshot holds the Secret's loop", func() bool {
		snapshots, _ := store.Snapshots.List(t.Context()) // With none yet, it is tried again.
		var states []byte
		for _, snapshot := range snapshots {
			// Both fail for one that is being replaced.
			packed, _ := store.Snapshots.GetBytes(t.Context(), snapshot.Name)
			state, _ := s2.Decode(nil, packed)
			states = append(states, state...)
			for _, loops := range packedLoops.FindAllSubmatch(state, -1) {
				compressed, err := base64.StdEncoding.AppendDecode(nil, loops[1])
				expect.OK(t, err)
				plain, err := s2.Decode(nil, compressed)
				expect.OK(t, err)
				states = append(states, plain...)
			}
		}
		all.Write(states)
		return strings.Contains(string(states), "secrets")
	})
	return all.String()
}
