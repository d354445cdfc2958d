package sink_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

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

func TestMuteSurvivesARestartAndFileOverridesIt(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := start(t, bugs(jira))
	server, later := client.Server(f.URL), timestamppb.New(time.Now().Add(time.Hour))
	for want, bad := range map[string]*auditsiftv1.Mute{
		"at least one": {Reason: "r", Expires: later}, "reason": {Cluster: "c", Expires: later},
		"future": {Cluster: "c", Reason: "r"}, "no problem": {Problem: "0", Reason: "r", Expires: later},
	} {
		_, err := server.Mute(t.Context(), bad)
		expect.Contains(t, err, want)
	}
	_, err := server.Mute(t.Context(), &auditsiftv1.Mute{Cluster: "ci-*", Reason: "load tests", Expires: later})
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
	_, err = server.File(t.Context(), f.problems()[1].Id)
	expect.OK(t, err)
	f.awaitStates("both bugs delivered, only-ci bugs delivered")
}

func TestRefusalShowsWithItsRemedyUntilMended(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Require("customfield_9")
	f := start(t, bugs(jira))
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
	expect.Equal(t, "status", status, &auditsiftv1.SinkStatus{Name: "bugs", Kind: "jira", Delivered: 1, FilesTickets: true, LinksTickets: true})
	expect.Contains(t, gauges, `auditsift_sink_refused{sink="bugs"} 0`)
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
