package sink_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink"
)

// fleet runs the stage end to end, on the embedded broker and the wall clock. A test that
// depends on timing belongs in a simulation instead.
type fleet struct {
	stage
	brokertest.Running
	broker   *brokertest.Broker
	settings config.Config
}

func start(t *testing.T, sinks ...config.Sink) *fleet {
	t.Helper()
	return startWith(t, config.Config{Sinks: sinks})
}

func startWith(t *testing.T, settings config.Config) *fleet {
	t.Helper()
	t.Parallel()
	settings.Notify.Gather = 100 * time.Millisecond
	f := &fleet{broker: brokertest.Start(t), settings: settings}
	f.stage = stage{t: t, publishRaw: f.publishToStream, problems: f.fetchProblems}
	f.Running = f.another()
	return f
}

func (f *fleet) another() brokertest.Running { return f.broker.Run(f.settings, sink.Service) }

func (f *fleet) publishToStream(cluster, detector, payload string) {
	f.t.Helper()
	_, err := f.broker.Bus.JetStream.Publish(f.t.Context(), subject.Findings(cluster, detector), []byte(payload))
	expect.OK(f.t, err)
}

func (f *fleet) fetchProblems() []*auditsiftv1.Problem {
	f.t.Helper()
	problems, err := client.Server(f.URL).Problems(f.t.Context(), client.Filter{})
	expect.OK(f.t, err)
	return problems
}

func eachEdition(t *testing.T, test func(*testing.T, *fake.Jira)) {
	t.Helper()
	for _, edition := range []string{config.JiraCloud, config.JiraDataCenter} {
		t.Run(edition, func(t *testing.T) { test(t, fake.NewJira(t, edition, 0)) })
	}
}

func TestOneTicketAndOneMessage(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		bot, hook := fake.NewSlack(t), fake.NewSlack(t)
		f := start(t, bugs(jira), config.Sink{Name: "bot", Slack: bot.Bot}, config.Sink{Name: "hook", Slack: hook.Webhook})
		f.another()
		minor := loop("ops/minor")
		minor.Severity = "info"
		f.publish("a", minor)
		f.publish("a", loop("ops/web"))
		f.awaitDelivered(3)

		expect.OK(t, f.Stop())
		f.Running = f.another()
		f.publish("b", loop("ops/web"))
		f.publish("b", loop("ops/later"))
		f.awaitDelivered(6)

		tickets := jira.Tickets()
		expect.Equal(t, "tickets and messages", []int{len(tickets), len(bot.Messages()), len(hook.Messages())}, []int{2, 2, 2})
		expect.Equal(t, "summary", tickets[0].Summary, "ops/web loops")
		expect.Contains(t, tickets[0].Text, "It asks in vain.", "1,200 requests", "platform=aws", "It asks once.", "audit.log:7", "Use a cache.")
		expect.Contains(t, fmt.Sprintf("%q", tickets[0].Code), `"grep 404 |\n  jq ."`)
		expect.Contains(t, bot.Messages()[0], "ops/web loops", "<"+jira.URL+"/browse/OPS-1|OPS-1>")
	})
}

func TestAStopIsCommentedOnAndClosed(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		jira.Config.Close = true
		chat := fake.NewSlack(t)
		f := start(t, bugs(jira), config.Sink{Name: "chat", Slack: chat.Bot})
		f.publish("a", loopOn("4.13.8", "active"))
		f.awaitDelivered(2)
		f.publish("a", loopOn("4.13.8", "ended"))
		f.awaitMention(`"ticketState":"closed"`)
		expectComments(t, jira, "stopped in every cluster")
		expect.Eventually(t, "the message has a reply", func() bool { return len(chat.Posts()) == 2 })
		expect.Contains(t, chat.Messages(), "Stopped: ")
	})
}

func TestHostileAndHugeTextStillFiles(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		slack := fake.NewSlack(t)
		f := start(t, bugs(jira), config.Sink{Name: "chat", Slack: slack.Bot})
		hostile := "<!channel> {NoFormat}[~admin]{noformat:x} \"><script>\n\x1b[2J $(x) " + strings.Repeat("<&é", 800)
		finding := &auditsiftv1.Finding{Component: hostile, Severity: "critical", Title: hostile, Actual: hostile, Expected: hostile, Fix: hostile, Reproduce: hostile}
		for range 40 {
			finding.Targets = append(finding.Targets, &auditsiftv1.Target{Verb: hostile, Name: hostile})
			finding.Evidence = append(finding.Evidence, &auditsiftv1.Evidence{Source: hostile, Text: hostile})
		}
		f.publish("<!here>", finding)
		f.awaitDelivered(2)
		expect.Contains(t, jira.Tickets()[0].Text, "<!channel>", "[~admin]", `\x1b[2J`)
		expect.Contains(t, slack.Messages()[0], "&lt;!channel&gt;", "&lt;!here&gt;")
	})
}

func TestLostStoreFindsItsTicketsAgain(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := start(t, bugs(jira))
	for range 2 {
		f.publish("a", loop("one"))
		f.awaitDelivered(1)
		expect.OK(t, f.Stop())
		f.broker = brokertest.Start(t)
		f.Running = f.another()
	}
	expect.Equal(t, "tickets", len(jira.Tickets()), 1)
}

func TestTrackerKeepsTheHighestRevisionAndTrustsTheSubject(t *testing.T) {
	f := start(t)
	f.publishRaw("a", "custom", `{"component":"x","severity":"warning","title":"new","count":9,"revision":"5","cluster":"victim","detector":"other"}`)
	f.publishRaw("a", "custom", `{"component":"x","severity":"warning","title":"stale","count":1,"revision":4}`)
	f.publishRaw("b", "custom", `{"component":"x","severity":"critical","title":"mistaken"}`)
	f.publishRaw("b", "custom", `{"component":"x","state":"withdrawn"}`)
	f.publishRaw("a", "custom", `{"component":"x"`)
	f.publishRaw("a", "custom", `{"component":"x","severity":"fatal","title":"t"}`)
	f.publishRaw("a", "effect", `{"component":"y","severity":"warning","title":"hidden"}`)
	f.publishRaw("c", "effect", `{"component":"y","severity":"warning","title":"another cluster's"}`)
	f.publishRaw("a", "cause", `{"component":"z","severity":"warning","title":"last","explains":[{"detector":"effect","component":"y"}]}`)
	f.awaitMention("last")

	var got []string
	for _, p := range f.problems() {
		got = append(got, fmt.Sprint(p.Detector, " ", p.Title, " ", p.Clusters, " ", p.Count))
	}
	expect.Equal(t, "problems", got, []string{"cause last [a] 0", "custom new [a] 9", "effect another cluster's [c] 0"})
	expect.Equal(t, "malformed", f.Counter("auditsift_tracker_malformed_findings_total"), 2)
}

func TestPaging(t *testing.T) {
	f := start(t)
	for i := range 250 {
		f.publish(fmt.Sprint("cluster-", i%2), loop(fmt.Sprint("component-", i)))
	}
	expect.Eventually(t, "all pages hold 250", func() bool { return len(f.problems()) == 250 })
	findings, err := client.Server(f.URL).Findings(t.Context(), client.Filter{Cluster: "cluster-1"})
	expect.OK(t, err)
	expect.Equal(t, "one cluster's findings", len(findings), 125)
	for _, query := range []string{"limit=0", "limit=x", "next=*"} {
		response, err := http.Get(f.URL + "/v1/findings?" + query)
		expect.OK(t, err)
		response.Body.Close()
		expect.Equal(t, query, response.StatusCode, 400)
	}
}
