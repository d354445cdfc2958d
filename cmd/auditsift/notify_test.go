package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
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
)

func jiraYAML(jira *fake.Jira, more string) string {
	c := jira.Config
	return fmt.Sprintf("  - {name: bugs, timeout: 500ms, jira: {url: %q, edition: %s, project: %s, user: %s, tokenFile: %q%s}}\n", c.URL, c.Edition, c.Project, c.User, c.TokenFile, more)
}

func slackYAML(name string, chat *fake.Slack) string {
	return fmt.Sprintf("  - {name: %s, timeout: 500ms, slack: {channel: %q, tokenFile: %q, apiURL: %q}}\n", name, chat.Bot.Channel, chat.Bot.TokenFile, chat.Bot.APIURL)
}

// ordinaryYAML has no timeout that a busy machine could run into.
func ordinaryYAML(jira *fake.Jira, chat *fake.Slack) string {
	return strings.ReplaceAll("notify: {gather: 100ms}\nsinks:\n"+jiraYAML(jira, "")+slackYAML("chat", chat), "timeout: 500ms, ", "")
}

// attempt returns all that a command printed, and its exit status.
func attempt(t *testing.T, args ...string) (string, int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "auditsift", args...)
	printed, _ := command.CombinedOutput() // The status says how it went.
	return string(printed), command.ProcessState.ExitCode()
}

func publishLoop(t *testing.T, broker *brokertest.Broker, cluster, name string) {
	t.Helper()
	f := &auditsiftv1.Finding{Component: name, Severity: "warning", Title: name + " loops", Count: 100}
	_, err := broker.Bus.JetStream.Publish(t.Context(), subject.Findings(cluster, "loop"), wire.MarshalJSON(f))
	expect.OK(t, err)
}

// mishaps befalls about one call in four.
func mishaps(seed uint64) func() fake.Mishap {
	random := rand.New(rand.NewPCG(seed, 0))
	all := []fake.Mishap{
		fake.Refuse(http.StatusTooManyRequests, "", "Retry-After", "1"), fake.Refuse(http.StatusInternalServerError, ""),
		fake.HangUp, fake.Stall(500 * time.Millisecond),
		func(w http.ResponseWriter, serve func()) { serve(); w.WriteHeader(http.StatusInternalServerError) },
	}
	return func() fake.Mishap {
		if draw := random.IntN(4 * len(all)); draw < len(all) {
			return all[draw]
		}
		return nil
	}
}

func TestOneCurrentTicketEachWhateverFails(t *testing.T) {
	t.Parallel()
	const clusters, problems, channels, waves = 200, 30, 5, 4
	broker, jira := brokertest.Start(t), fake.NewJira(t, config.JiraCloud, time.Second)
	jira.SetChance(mishaps(0))
	sinks, routes := "sinks:\n"+jiraYAML(jira, ", searchLag: 3s"), "routes:\n"
	var chats []*fake.Slack
	for i := range channels {
		chats = append(chats, fake.NewSlack(t))
		chats[i].SetChance(mishaps(uint64(1 + i)))
		sinks += slackYAML(fmt.Sprint("chat-", i), chats[i])
		routes += fmt.Sprintf("  - {match: {component: team-%d/*}, sinks: [bugs, chat-%[1]d]}\n", i)
	}
	settings := save(t, "config.yaml", "notify: {gather: 200ms, digest: 2s}\n"+sinks+routes)
	name := func(problem int) string { return fmt.Sprintf("team-%d/operator-%d", problem%channels, problem) }
	writes := func() (count int) {
		for _, ticket := range jira.Tickets() {
			count += 1 + len(ticket.Comments)
		}
		return count
	}

	notifier := launch(t, "notify", "--config", settings, "--nats", broker.URL)
	for wave := range waves {
		for cluster := wave * clusters / waves; cluster < (wave+1)*clusters/waves; cluster++ {
			for problem := range problems {
				publishLoop(t, broker, fmt.Sprint("cluster-", cluster), name(problem))
			}
		}
		// Jira has just taken a write, so this often falls between a call and its record.
		for range 2 {
			before := writes()
			expect.Eventually(t, "Jira takes another write", func() bool { return writes() > before+1 })
			notifier.kill()
			notifier = launch(t, "notify", "--config", settings, "--nats", broker.URL)
		}
	}

	// The faults go on until every problem has a ticket, and then the rest must catch up.
	expect.Eventually(t, "each problem has a ticket", func() bool { return len(jira.Tickets()) >= problems })
	jira.SetChance(nil)
	for _, chat := range chats {
		chat.SetChance(nil)
	}
	isCurrent := func(text string) bool {
		return strings.Contains(text, "20,000 requests") && strings.Contains(text, "200 clusters")
	}
	expect.Eventually(t, "each ticket's last word is current", func() bool {
		return !slices.ContainsFunc(jira.Tickets(), func(ticket fake.Ticket) bool {
			return !isCurrent(append([]fake.Body{ticket.Body}, ticket.Comments...)[len(ticket.Comments)].Text)
		})
	})
	for problem := range problems {
		expect.Eventually(t, name(problem)+" has a current message", func() bool {
			return slices.ContainsFunc(chats[problem%channels].Messages(), func(text string) bool {
				return strings.Contains(text, name(problem)+" loops") && isCurrent(text) && strings.Contains(text, "/browse/OPS-")
			})
		})
	}
	summaries, references := map[string]bool{}, map[string]bool{}
	for _, ticket := range jira.Tickets() {
		summaries[ticket.Summary] = true
		for _, comment := range ticket.Comments {
			reference := regexp.MustCompile(`auditsift-note-\w+`).FindString(comment.Text)
			expect.Equal(t, "a comment was posted before", references[reference], false)
			references[reference] = true
		}
	}
	expect.Equal(t, "tickets, and different ones", []int{len(jira.Tickets()), len(summaries)}, []int{problems, problems})
	t.Logf("%d findings made %d comments", clusters*problems, len(references))
}

func TestTriageInHoldMode(t *testing.T) {
	t.Parallel()
	broker, jira, chat := brokertest.Start(t), fake.NewJira(t, config.JiraDataCenter, 0), fake.NewSlack(t)
	settings := save(t, "config.yaml", ordinaryYAML(jira, chat))
	for _, name := range []string{"known", "new", "noise"} {
		publishLoop(t, broker, "a", name)
	}
	printed := output(t, "notify", "--dry-run", "--once", "--config", settings, "--nats", broker.URL)
	expect.Contains(t, printed, "== bugs (jira) would create a ticket in OPS", "== chat (slack) would post", "noise loops", "6 messages would be sent.")

	server := launch(t, "notify", "--hold", "--config", settings, "--nats", broker.URL)
	ask := func(args ...string) string { return output(t, append(args, "--server", server.http)...) }
	var problems []*auditsiftv1.Problem
	expect.Eventually(t, "the dry run has left all three to the tracker", func() bool {
		problems, _ = client.Server(server.http).Problems(t.Context(), client.Filter{})
		return len(problems) == 3
	})
	expect.Contains(t, ask("problems"), "bugs: held")
	expect.Contains(t, ask("status"), "Hold is on")

	key := jira.Write("A person's own report")
	refusal, status := attempt(t, "problems", "link", problems[0].Id, "OPS-99", "--server", server.http)
	expect.Contains(t, fmt.Sprint(status, refusal), "2auditsift: OPS-99: the ticket does not exist")
	expect.Contains(t, ask("problems", "link", problems[0].Id, key), "/browse/OPS-1")
	expect.Eventually(t, "the linked ticket gets the report", func() bool { return len(jira.Tickets()[0].Comments) == 1 })
	expect.Equal(t, "labels", jira.Tickets()[0].Labels, []string{"triaged", "auditsift-" + problems[0].Id})

	expect.Contains(t, ask("problems", "file", problems[1].Id), "bugs: delivered")
	mute := strings.Fields(strings.Split(ask("mute", problems[2].Id, "--for", "7d", "--reason", "<!channel> $(x)"), "\n")[1])[0]
	expect.Contains(t, ask("problems"), "muted until", "<!channel> $(x)")
	ask("mute", "remove", mute)
	expect.Contains(t, ask("mute", "list"), "Nothing is muted.")
	expect.Eventually(t, "the filed one is posted", func() bool { return len(chat.Messages()) == 1 })
	expect.Equal(t, "tickets", len(jira.Tickets()), 2)
}

func TestScanNotifiesOnce(t *testing.T) {
	t.Parallel()
	jira, chat := fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t)
	settings, log := save(t, "config.yaml", ordinaryYAML(jira, chat)), save(t, "audit.log", absentLoop(200))
	scan := func(cluster string) string {
		printed, status := attempt(t, "scan", log, "--notify", "--config", settings, "--cluster", cluster)
		return fmt.Sprint("exit ", status, "\n", printed)
	}
	jira.Require("components")
	expect.Contains(t, scan("a"), "exit 2", "Set components")
	jira.Require("")
	expect.Contains(t, scan("a"), "exit 0", "filed "+jira.URL+"/browse/OPS-1")
	expect.Contains(t, scan("a"), "exit 0", "known already")
	expect.Equal(t, "comments after the same logs", len(jira.Tickets()[0].Comments), 0)
	expect.Contains(t, scan("b"), "exit 0")
	expect.Contains(t, jira.Tickets()[0].Comments, "1 cluster: b")
	expect.Equal(t, "tickets and messages", []int{len(jira.Tickets()), len(chat.Messages())}, []int{1, 1})
}

func TestConfigCheckConnects(t *testing.T) {
	t.Parallel()
	jira, chat := fake.NewJira(t, config.JiraCloud, 0), fake.NewSlack(t)
	good := ordinaryYAML(jira, chat) + fmt.Sprintf("  - {name: hook, slack: {webhookURLFile: %q}}\n", chat.Webhook.WebhookURLFile)
	expect.Contains(t, output(t, "config", "check", "--connect", save(t, "config.yaml", good)), "bugs: the credentials work", "chat: the", "hook: the")

	expect.OK(t, os.WriteFile(chat.Bot.TokenFile, []byte("stale"), 0o600))
	printed, status := attempt(t, "config", "check", "--connect", save(t, "config.yaml", good+"routes: [{sinks: [bugs], jira: {project: NONE}}]\n"))
	expect.Contains(t, fmt.Sprint(status, printed), "no project NONE", "Replace the token.", "2 of 3 sinks failed")
	expect.Equal(t, "posts", len(chat.Posts()), 0)

	for want, route := range map[string]string{
		`no sink named "bug"`: "{sinks: [bug]}", "needs sinks": "{match: {detector: x}}", "no Jira sink": "{sinks: [chat], jira: {project: X}}",
		"severity must be": "{sinks: [], match: {severity: high}}", "summary cannot": "{sinks: [bugs], jira: {fields: {summary: x}}}",
	} {
		printed, _ := attempt(t, "config", "check", save(t, "config.yaml", good+"routes:\n  - "+route+"\n"))
		expect.Contains(t, printed, "line 7", want)
	}
}
