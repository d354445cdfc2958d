package sink_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func (f *fleet) states() string {
	var states []string
	for _, p := range f.problems() {
		for _, d := range p.Deliveries {
			states = append(states, p.Component+" "+d.Sink+" "+d.State)
		}
	}
	return strings.Join(states, ", ")
}

func (f *fleet) awaitStates(want string) {
	f.t.Helper()
	got := ""
	defer func() { expect.Equal(f.t, "deliveries", got, want) }()
	expect.Eventually(f.t, "the deliveries are as wanted", func() bool {
		got = f.states()
		return got == want
	})
}

func TestRoutes(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		chat := fake.NewSlack(t)
		f := startWith(t, config.Config{
			Sinks: []config.Sink{{Name: "bugs", Jira: jira.Config}, {Name: "chat", Slack: chat.Bot}},
			Routes: []config.Route{
				{Match: config.Match{Labels: map[string]string{"version": "4.99"}}, Sinks: []string{}},
				{Match: config.Match{Severity: "critical"}, Sinks: []string{"chat"}, Continue: true},
				{Match: config.Match{Detector: "lo*", Component: "net/*"}, Sinks: []string{"bugs"}, Jira: config.Filing{
					Project: "NET", Components: []string{"ovn"}, Assignee: "team", Fields: map[string]any{"customfield_1": []int{7}},
				}},
				{Sinks: []string{"bugs"}},
			},
		})
		dropped, urgent := loop("a/dropped"), loop("net/urgent")
		dropped.Labels["version"], urgent.Severity = "4.99.1", "critical"
		f.publish("a", dropped)
		f.publish("a", urgent)
		f.awaitDelivered(2)
		f.publish("a", loop("ops/plain"))
		f.awaitStates("net/urgent bugs delivered, net/urgent chat delivered, ops/plain bugs delivered")
		tickets := jira.Tickets()
		expect.Equal(t, "keys", []string{tickets[0].Key, tickets[1].Key}, []string{"NET-1", "OPS-2"})
		expect.Contains(t, tickets[0].Fields, `components:[{"name":"ovn"}]`, `"team"`, "customfield_1:[7]")
	})
}

func TestMuteHoldsBackUntilItEnds(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	server, later := client.Server(f.URL), timestamppb.New(time.Now().Add(time.Hour))
	for want, bad := range map[string]*auditsiftv1.Mute{
		"at least one": {Reason: "r", Expires: later}, "reason": {Cluster: "c", Expires: later},
		"future": {Cluster: "c", Reason: "r"}, "no problem": {Problem: "0", Reason: "r", Expires: later},
	} {
		_, err := server.Mute(t.Context(), bad)
		expect.Contains(t, err, want)
	}
	mute, err := server.Mute(t.Context(), &auditsiftv1.Mute{Cluster: "ci-*", Reason: "load tests", Expires: later})
	expect.OK(t, err)
	f.publish("ci-1", loop("only-ci"))
	f.publish("ci-1", loop("both"))
	f.publish("prod", loop("both"))
	f.awaitStates("both bugs delivered, only-ci bugs muted")
	expect.Lacks(t, jira.Tickets()[0].Text, "ci-1")

	expect.OK(t, f.Stop())
	f.Running = f.another()
	server = client.Server(f.URL)
	expect.Equal(t, "reason after a restart", f.problems()[1].Mute.GetReason(), "load tests")
	mute.Expires = timestamppb.New(time.Now().Add(3 * time.Second))
	_, err = server.Mute(t.Context(), mute)
	expect.OK(t, err)
	f.awaitStates("both bugs delivered, only-ci bugs delivered")
}

func TestCapQueuesTheRestAndSaysSo(t *testing.T) {
	jira, chat := fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t)
	f := startWith(t, config.Config{
		Sinks:  []config.Sink{{Name: "bugs", Jira: jira.Config}, {Name: "chat", Slack: chat.Bot}},
		Routes: []config.Route{{Sinks: []string{"bugs"}}}, Notify: config.Notify{MaxNewPerHour: 2},
	})
	for i, name := range []string{"a", "b", "c"} {
		each := loop(name)
		each.Count -= int64(i)
		f.publish("x", each)
	}
	f.awaitStates("a bugs delivered, b bugs delivered, c bugs queued")
	expect.Eventually(t, "the queue is announced", func() bool { return len(chat.Messages()) > 0 })
	expect.Contains(t, chat.Messages()[0], "1 problem for bugs")

	expect.OK(t, f.Stop())
	f.Running = f.another()
	expect.Contains(t, f.states(), "c bugs queued")
	_, err := client.Server(f.URL).File(t.Context(), f.problems()[2].Id)
	expect.OK(t, err)
	f.awaitDelivered(3)
	expect.Equal(t, "announcements", len(chat.Messages()), 1)
}

func TestRefusalShowsWithItsRemedyUntilMended(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Require("customfield_9")
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	standing := func() (*auditsiftv1.SinkStatus, string) {
		status, err := client.Server(f.URL).Status(t.Context())
		expect.OK(t, err)
		var gauges strings.Builder
		f.Env.Metrics.WritePrometheus(&gauges)
		return status.Sinks[0], gauges.String()
	}
	f.publish("a", loop("one"))
	expect.Eventually(t, "the refusal shows", func() bool {
		status, gauges := standing()
		return strings.Contains(status.Remedy, "Set customfield_9") && strings.Contains(gauges, `auditsift_sink_refused{sink="bugs"} 1`)
	})
	jira.Require("")
	f.awaitDelivered(1)
	status, gauges := standing()
	expect.Equal(t, "status", status, &auditsiftv1.SinkStatus{Name: "bugs", Kind: "jira", Delivered: 1})
	expect.Contains(t, gauges, `auditsift_sink_refused{sink="bugs"} 0`)
}

func TestOutageIsOneTicket(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	for i := range 50 {
		shed := loopOn("4.13.8", "active")
		shed.Component = fmt.Sprint("team/client-", i)
		f.publishRaw("a", "throttled-client", string(wire.MarshalJSON(shed)))
	}
	f.awaitStates("control-plane bugs delivered")
	expect.Equal(t, "tickets", len(jira.Tickets()), 1)
}

func TestWebhookIsSignedAndKeepsItsIDAcrossTries(t *testing.T) {
	const secret = "shared-secret"
	received := make(chan string, 10)
	var calls atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write([]byte(r.Header.Get("webhook-id") + "." + r.Header.Get("webhook-timestamp") + "." + string(body)))
		var event struct {
			Type    string
			Problem struct{ Component string }
		}
		if json.Unmarshal(body, &event) != nil || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)) {
			t.Errorf("a post is not signed JSON: %s", body)
		}
		if received <- event.Type + " " + event.Problem.Component + " " + r.Header.Get("webhook-id"); calls.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(receiver.Close)
	secretFile := filepath.Join(t.TempDir(), "secret")
	expect.OK(t, os.WriteFile(secretFile, []byte(secret), 0o600))
	f := start(t, config.Sink{Name: "hook", Webhook: &config.Webhook{URL: receiver.URL, SecretFile: secretFile}})
	f.publish("a", loopOn("", "active"))
	f.awaitDelivered(1)
	first := <-received
	expect.Contains(t, first, "problem.created ops/web auditsift-note-")
	expect.Equal(t, "second try", <-received, first)
	f.publish("a", loopOn("", "ended"))
	expect.Contains(t, <-received, "problem.stopped")
}

func TestOrdersFromAnotherSiteAreRefused(t *testing.T) {
	f := start(t)
	request, err := http.NewRequest(http.MethodPost, f.URL+"/v1/mutes", strings.NewReader(`{"cluster":"*","reason":"r","expires":"2999-01-01T00:00:00Z"}`))
	expect.OK(t, err)
	request.Header.Set("Sec-Fetch-Site", "cross-site")
	response, err := http.DefaultClient.Do(request)
	expect.OK(t, err)
	response.Body.Close()
	expect.Equal(t, "status", response.StatusCode, http.StatusForbidden)
}

func TestRefusedProblemsHoldUpNoOther(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Require("components")
	f := startWith(t, config.Config{
		Sinks: []config.Sink{{Name: "bugs", Jira: jira.Config}}, Notify: config.Notify{MaxNewPerHour: 2},
		Routes: []config.Route{{Match: config.Match{Component: "sound"}, Sinks: []string{"bugs"}, Jira: config.Filing{Components: []string{"c"}}}, {Sinks: []string{"bugs"}}},
	})
	for i := range 30 {
		refused := loop(fmt.Sprint("refused-", i))
		refused.Severity = "critical"
		f.publish("a", refused)
	}
	f.publish("a", loop("sound"))
	f.awaitDelivered(1)
}

func TestEachSinkOnOneSiteHasItsOwnTicket(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	other := *jira.Config
	other.Project = "NET"
	f := startWith(t, config.Config{
		Sinks:  []config.Sink{{Name: "ops", Jira: jira.Config}, {Name: "net", Jira: &other}},
		Routes: []config.Route{{Match: config.Match{Severity: "critical"}, Sinks: []string{"net"}, Continue: true}, {Sinks: []string{"ops"}}},
	})
	rising := loop("one")
	f.publish("a", rising)
	f.awaitDelivered(1)
	rising.Severity = "critical"
	f.publish("a", rising)
	f.awaitMention("NET-2")
}

func TestRetryAfterHoldsAcrossARestart(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	var refusedAt time.Time
	jira.Next("issue", func(w http.ResponseWriter, _ func()) {
		refusedAt = time.Now()
		fake.Refuse(429, "", "Retry-After", "4")(w, nil)
	})
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loop("one"))
	f.awaitMention("429")
	expect.OK(t, f.Stop())
	f.Running = f.another()
	f.awaitDelivered(1)
	expect.Equal(t, "it waited", f.problems()[0].Deliveries[0].SentAt.AsTime().Sub(refusedAt) >= 4*time.Second, true)
}
