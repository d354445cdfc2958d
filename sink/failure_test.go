package sink_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
)

func TestOutageLosesNothingAndDelaysNoOtherSink(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		down, up := s.NewSlack(t), s.NewSlack(t)
		jira.SetOutage(fake.Refuse(503, "maintenance"))
		down.SetOutage(fake.Refuse(500, "cannot reach "+fake.SlackWebhookPath))
		s.start(bugs(jira), config.Sink{Name: "down", Slack: down.Webhook}, config.Sink{Name: "up", Slack: up.Bot})
		s.publish("a", loop("one"))
		s.publish("a", loop("two"))
		s.pass(15 * time.Second)
		s.expectDelivered(2)
		s.pass(5 * time.Minute)
		expect.Contains(t, s.problemsJSON(), "503 Service Unavailable", "500 Internal Server Error")
		expect.Lacks(t, s.problems(), "secret")

		s.stop()
		jira.SetOutage(nil)
		down.SetOutage(nil)
		s.start()
		s.pass(time.Minute)
		s.expectDelivered(6)
		expect.Equal(t, "tickets and messages", []int{len(jira.Tickets()), len(down.Messages()), len(up.Messages())}, []int{2, 2, 2})
	})
}

func TestTriesBackOffButComeWithinThirtySeconds(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		var tries []time.Time
		jira.SetChance(func() fake.Mishap {
			tries = append(tries, time.Now())
			return fake.Refuse(503, "")
		})
		s.start(bugs(jira))
		s.publish("a", loop("one"))
		s.pass(10 * time.Minute)
		jira.SetChance(nil)
		var pauses []time.Duration
		for i := 1; i < len(tries); i++ {
			pauses = append(pauses, tries[i].Sub(tries[i-1]))
		}
		if pauses[0] > 2*time.Second || pauses[len(pauses)-1] < 20*time.Second || slices.Max(pauses) > 31*time.Second {
			t.Errorf("the pauses must grow from about 1s to about 30s, but are %v", pauses)
		}
		s.pass(31 * time.Second)
		s.expectDelivered(1)
	})
}

func TestLostAnswerIsLookedUpDespiteSearchLag(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 110*time.Second)
		failAfterServing := func(w http.ResponseWriter, serve func()) {
			serve()
			w.WriteHeader(http.StatusBadGateway)
		}
		jira.Next("issue", fake.HangUp, failAfterServing, fake.Stall(config.Sink{}.CallTimeout()))
		s.start(bugs(jira))
		for _, component := range []string{"one", "two", "three"} {
			s.publish("a", loop(component))
		}
		s.pass(100 * time.Second)
		s.expectDelivered(0)
		s.pass(2 * time.Minute)
		s.expectDelivered(3)
		expect.Equal(t, "tickets", len(jira.Tickets()), 3)
	})
}

func TestCreateThatNeverHappenedIsRepeatedAfterTheLag(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraDataCenter, 0)
		jira.Config.SearchLag = 5 * time.Minute
		jira.Next("issue", fake.Refuse(500, ""))
		s.start(bugs(jira))
		s.publish("a", loop("one"))
		s.pass(5 * time.Minute)
		expect.Equal(t, "tickets within the lag", len(jira.Tickets()), 0)
		s.pass(2 * time.Minute)
		s.expectDelivered(1)
		expect.Equal(t, "tickets", len(jira.Tickets()), 1)
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		jira.Next("issue",
			fake.Refuse(429, "", "Retry-After", "300"),
			fake.Refuse(400, `{"errors":{"components":"Component is required."}}`))
		s.start(bugs(jira))
		s.publish("a", loop("one"))
		s.pass(300 * time.Second)
		expect.Contains(t, s.problemsJSON(), "429 Too Many Requests")
		s.awaitMention("components: Component is required.")
		s.pass(time.Minute)
		s.expectDelivered(1)
	})
}

func TestRetryAfterHoldsAcrossARestart(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		jira.Next("issue", fake.Refuse(429, "", "Retry-After", "300"))
		s.start(bugs(jira))
		s.publish("a", loop("one"))
		s.awaitMention("429 Too Many Requests")
		s.restart()
		s.pass(299 * time.Second)
		s.expectDelivered(0)
		s.pass(2 * time.Second)
		s.expectDelivered(1)
	})
}

func TestExpiredTokensAreNamedAndCanBeReplaced(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		chat := s.NewSlack(t)
		setTokens := func(forJira, forSlack string) {
			expect.OK(t, os.WriteFile(jira.Config.TokenFile, []byte(forJira), 0o600))
			expect.OK(t, os.WriteFile(chat.Bot.TokenFile, []byte(forSlack), 0o600))
		}
		setTokens("stale", "stale")
		s.start(bugs(jira), config.Sink{Name: "chat", Slack: chat.Bot})
		s.publish("a", loop("one"))
		s.awaitMention("replace the token if it has expired")
		s.awaitMention(`invalid_auth","remedy":"Replace the token.`)
		setTokens(fake.JiraToken, fake.SlackToken)
		s.pass(time.Minute)
		s.expectDelivered(2)
	})
}

func TestRefusedProblemsHoldUpNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		jira.Require("components")
		s.settings.Notify.MaxNewPerHour = 2
		s.settings.Routes = []config.Route{
			{Match: config.Match{Component: "sound"}, Sinks: []string{"bugs"}, Jira: config.Filing{Components: []string{"c"}}},
			{Sinks: []string{"bugs"}},
		}
		s.start(bugs(jira))
		for i := range 30 {
			refused := loop(fmt.Sprint("refused-", i))
			refused.Severity = "critical"
			s.publish("a", refused)
		}
		s.publish("a", loop("sound"))
		// The cap lets two problems gather at a time, so the 30 refusals take about 50 seconds.
		s.pass(time.Minute)
		s.expectDelivered(1)
	})
}

func TestWebhookIsSignedAndKeepsItsIDAcrossTries(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		const secret = "shared-secret"
		received := make(chan string, 10)
		var calls atomic.Int32
		receiver := s.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			signature := hmac.New(sha256.New, []byte(secret))
			signature.Write([]byte(r.Header.Get("webhook-id") + "." + r.Header.Get("webhook-timestamp") + "." + string(body)))
			var event struct {
				Type    string
				Problem struct{ Component string }
			}
			err := json.Unmarshal(body, &event)
			if err != nil || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)) {
				t.Errorf("a post is not signed JSON: %s", body)
			}
			received <- event.Type + " " + event.Problem.Component + " " + r.Header.Get("webhook-id")
			call := calls.Add(1)
			if call == 1 {
				w.WriteHeader(http.StatusBadGateway)
			}
		}))
		t.Cleanup(receiver.Close)
		secretFile := filepath.Join(t.TempDir(), "secret")
		expect.OK(t, os.WriteFile(secretFile, []byte(secret), 0o600))
		s.start(config.Sink{Name: "hook", Webhook: &config.Webhook{URL: receiver.URL, SecretFile: secretFile}})
		next := func() string {
			expect.Eventually(t, "a post arrives", func() bool { return len(received) > 0 })
			return <-received
		}

		growing := loopOn("", "active")
		s.publish("a", growing)
		first := next()
		expect.Contains(t, first, "problem.created ops/web auditsift-note-")
		growing.Count++
		s.publish("a", growing)
		expect.Equal(t, "second try", next(), first)
		s.publish("a", loopOn("", "ended"))
		expect.Contains(t, next(), "problem.stopped")
	})
}
