package sink_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink"
)

type fleet struct {
	brokertest.Running
	t        *testing.T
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
	f := &fleet{t: t, broker: brokertest.Start(t), settings: settings}
	f.Running = f.another()
	return f
}

func (f *fleet) another() brokertest.Running { return f.broker.Run(f.settings, sink.Service) }

func (f *fleet) publishRaw(cluster, detector, payload string) {
	f.t.Helper()
	_, err := f.broker.Bus.JetStream.Publish(f.t.Context(), subject.Findings(cluster, detector), []byte(payload))
	expect.OK(f.t, err)
}

func (f *fleet) publish(cluster string, finding *auditsiftv1.Finding) {
	f.t.Helper()
	f.publishRaw(cluster, "loop", string(wire.MarshalJSON(finding)))
}

func (f *fleet) problems() []*auditsiftv1.Problem {
	f.t.Helper()
	problems, err := client.Server(f.URL).Problems(f.t.Context(), client.Filter{})
	expect.OK(f.t, err)
	return problems
}

func (f *fleet) awaitDelivered(want int) {
	f.t.Helper()
	expect.Eventually(f.t, fmt.Sprint(want, " deliveries are done"), func() bool {
		return strings.Count(string(wire.MarshalJSONList(f.problems())), `"state":"delivered"`) == want
	})
}

func (f *fleet) awaitMention(text string) {
	f.t.Helper()
	expect.Eventually(f.t, "the problems mention "+text, func() bool { return strings.Contains(string(wire.MarshalJSONList(f.problems())), text) })
}

func loop(component string) *auditsiftv1.Finding {
	return &auditsiftv1.Finding{
		Component: component, Severity: "warning", Title: component + " loops", Count: 1200, Labels: map[string]string{"platform": "aws"},
		Actual: "It asks in vain.", Expected: "It asks once.", Fix: "Use a cache.", Reproduce: "grep 404 |\n  jq .",
		Targets:  []*auditsiftv1.Target{{Verb: "get", Resource: "pods", Name: "p", Code: 404, Count: 1200}},
		Evidence: []*auditsiftv1.Evidence{{Source: "audit.log", Line: 7, Text: "get p -> 404"}},
	}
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
		f := start(t, config.Sink{Name: "bugs", Jira: jira.Config}, config.Sink{Name: "bot", Slack: bot.Bot}, config.Sink{Name: "hook", Slack: hook.Webhook})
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

func TestHostileAndHugeTextStillFiles(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		slack := fake.NewSlack(t)
		f := start(t, config.Sink{Name: "bugs", Jira: jira.Config}, config.Sink{Name: "chat", Slack: slack.Bot})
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

func TestOutageLosesNothingAndDelaysNoOtherSink(t *testing.T) {
	jira, down, up := fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t), fake.NewSlack(t)
	jira.SetOutage(fake.Refuse(503, "maintenance"))
	down.SetOutage(fake.Refuse(500, "cannot reach "+fake.SlackWebhookPath))
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config}, config.Sink{Name: "down", Slack: down.Webhook}, config.Sink{Name: "up", Slack: up.Bot})
	f.publish("a", loop("one"))
	f.publish("a", loop("two"))
	f.awaitDelivered(2)
	f.awaitMention("503 Service Unavailable")
	f.awaitMention("500 Internal Server Error")
	expect.Lacks(t, f.problems(), "secret")

	expect.OK(t, f.Stop())
	jira.SetOutage(nil)
	down.SetOutage(nil)
	f.Running = f.another()
	f.awaitDelivered(6)
	expect.Equal(t, "tickets and messages", []int{len(jira.Tickets()), len(down.Messages()), len(up.Messages())}, []int{2, 2, 2})
}

func TestLostAnswerIsLookedUpDespiteSearchLag(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 3*time.Second)
	jira.Next("issue", fake.HangUp, func(w http.ResponseWriter, serve func()) {
		serve()
		w.WriteHeader(http.StatusBadGateway)
	})
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loop("one"))
	f.publish("a", loop("two"))
	f.awaitDelivered(2)
	expect.Equal(t, "tickets", len(jira.Tickets()), 2)
}

func TestCreateThatNeverHappenedIsRepeatedAfterTheLag(t *testing.T) {
	jira := fake.NewJira(t, config.JiraDataCenter, 0)
	jira.Config.SearchLag = time.Second
	jira.Next("issue", fake.Refuse(500, ""))
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loop("one"))
	f.awaitDelivered(1)
	expect.Equal(t, "tickets", len(jira.Tickets()), 1)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	var refusedAt time.Time
	jira.Next("issue", func(w http.ResponseWriter, _ func()) {
		refusedAt = time.Now()
		fake.Refuse(429, "", "Retry-After", "3")(w, nil)
	}, func(w http.ResponseWriter, _ func()) {
		if time.Since(refusedAt) < 3*time.Second {
			t.Error("it came back before Retry-After")
		}
		fake.Refuse(400, `{"errors":{"components":"Component is required."}}`)(w, nil)
	})
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loop("one"))
	f.awaitMention("components: Component is required.")
	f.awaitDelivered(1)
}

func TestExpiredTokensAreNamedAndCanBeReplaced(t *testing.T) {
	jira, slack := fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t)
	setTokens := func(forJira, forSlack string) {
		expect.OK(t, os.WriteFile(jira.Config.TokenFile, []byte(forJira), 0o600))
		expect.OK(t, os.WriteFile(slack.Bot.TokenFile, []byte(forSlack), 0o600))
	}
	setTokens("stale", "stale")
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config}, config.Sink{Name: "chat", Slack: slack.Bot})
	f.publish("a", loop("one"))
	f.awaitMention("replace the token if it has expired")
	f.awaitMention(`invalid_auth","remedy":"Replace the token.`)
	setTokens(fake.JiraToken, fake.SlackToken)
	f.awaitDelivered(2)
}

func TestLostStoreFindsItsTicketsAgain(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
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
