package sink_test

import (
	"fmt"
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

func briskly(sinks ...config.Sink) config.Config {
	return config.Config{Sinks: sinks, Notify: config.Notify{Digest: 500 * time.Millisecond}}
}

func loopOn(version, state string) *auditsiftv1.Finding {
	f := loop("ops/web")
	f.Labels["version"], f.State, f.FirstSeen, f.LastSeen = version, state, timestamppb.Now(), timestamppb.Now()
	return f
}

// awaitComments waits for the first ticket to have exactly these, each known by a phrase.
func awaitComments(t *testing.T, jira *fake.Jira, phrases ...string) {
	t.Helper()
	expect.Eventually(t, fmt.Sprint("the ticket has the comments ", phrases), func() bool {
		return len(jira.Tickets()) > 0 && len(jira.Tickets()[0].Comments) >= len(phrases)
	})
	comments := jira.Tickets()[0].Comments
	expect.Equal(t, "comments", len(comments), len(phrases))
	for i, phrase := range phrases {
		expect.Contains(t, strings.Join(strings.Fields(comments[i].Text), " "), phrase)
	}
}

// awaitRound returns once the Jira sink has had a turn at everything published so far.
func (f *fleet) awaitRound(jira *fake.Jira) {
	f.t.Helper()
	before := len(jira.Tickets())
	f.publish("z", loop(fmt.Sprint("marker-", before)))
	expect.Eventually(f.t, "a later problem is filed", func() bool { return len(jira.Tickets()) > before })
}

func TestLifeOfATicketAndAMessage(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		chat := fake.NewSlack(t)
		f := startWith(t, briskly(config.Sink{Name: "bugs", Jira: jira.Config}, config.Sink{Name: "chat", Slack: chat.Bot}))
		said := func(first, reply string) {
			t.Helper()
			expect.Eventually(t, "the message says "+first+" and its thread "+reply, func() bool {
				posts := chat.Posts()
				return strings.Contains(posts[0].Text, first) && posts[len(posts)-1].Thread == 0 && strings.Contains(posts[len(posts)-1].Text, reply)
			})
		}
		f.publish("a", loopOn("4.13.8", "active"))
		f.awaitDelivered(2)
		f.publish("b", loopOn("4.13.9", "active"))
		awaitComments(t, jira, "spread to 1 cluster: b")
		said("In 2 clusters", "spread")

		f.publish("a", loopOn("4.13.8", "ended"))
		f.publish("b", loopOn("4.13.9", "ended"))
		awaitComments(t, jira, "spread", "stopped in every cluster")
		said("Stopped: ", "stopped")
		expect.Equal(t, "closing is opt-in", jira.Tickets()[0].Resolution, "")

		jira.Resolve("OPS-1", "Done")
		f.publish("old", loopOn("4.13.2", "active"))
		f.awaitMention(`"ticketState":"closed"`)
		awaitComments(t, jira, "spread", "stopped")
		f.publish("new", loopOn("4.14.0", "active"))
		awaitComments(t, jira, "spread", "stopped", "in 1 cluster: new on 4.14.0")
		f.awaitMention(`"ticketState":"open"`)
		expect.Equal(t, "resolution", jira.Tickets()[0].Resolution, "")

		jira.Resolve("OPS-1", "Won’t Do")
		f.publish("newer", loopOn("4.15.0", "active"))
		f.awaitMention(`"ticketState":"declined"`)
		expect.Equal(t, "first messages", len(chat.Messages()), 1)
		f.awaitRound(jira)
		awaitComments(t, jira, "spread", "stopped", "come back")
	})
}

func TestSpreadWaitsForTheDigestButAStopDoesNot(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Config.Close = true
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loopOn("4.13.8", "active"))
	f.awaitDelivered(1)
	// Cluster a stops, and b falls silent with its finding still active.
	f.publish("b", loopOn("4.13.8", "active"))
	f.publish("a", loopOn("4.13.8", "ended"))
	f.awaitRound(jira)
	awaitComments(t, jira)

	f.publish("b", loopOn("4.13.8", "ended"))
	f.awaitMention(`"ticketState":"closed"`)
	expect.Equal(t, "resolution", jira.Tickets()[0].Resolution, "Done")
	f.publish("a", loopOn("4.13.8", "active"))
	awaitComments(t, jira, "an hour or more without it. It has spread to 1 cluster: b", "come back")
	expect.Eventually(t, "it is open again", func() bool { return jira.Tickets()[0].Resolution == "" })
}

func TestCommentWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	jira := fake.NewJira(t, config.JiraDataCenter, 0)
	jira.Config.SearchLag = time.Second
	jira.Next("comment", fake.HangUp)
	f := startWith(t, briskly(config.Sink{Name: "bugs", Jira: jira.Config}))
	f.publish("a", loop("one"))
	f.awaitDelivered(1)
	f.publish("b", loop("one"))
	awaitComments(t, jira, "spread")
	for _, cluster := range []string{"a", "b"} {
		f.publishRaw(cluster, "loop", `{"component":"one","state":"withdrawn"}`)
	}
	awaitComments(t, jira, "spread", "no longer reported")
}

func TestDeletedTicketIsNamedAndCanBeFiledAnew(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := startWith(t, briskly(config.Sink{Name: "bugs", Jira: jira.Config}))
	f.publish("a", loop("one"))
	f.awaitDelivered(1)
	jira.Delete("OPS-1")
	f.awaitMention("problems file ID")
	expect.Equal(t, "tickets", len(jira.Tickets()), 1)
	_, err := client.Server(f.URL).File(t.Context(), f.problems()[0].Id)
	expect.OK(t, err)
	f.awaitMention("OPS-2")
}

func TestOwnCloseWhoseAnswerIsLostIsUndoneByAReturn(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Config.Close, jira.Config.SearchLag = true, time.Second
	jira.Next("transitions", fake.HangUp)
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loopOn("4.13.8", "active"))
	f.awaitDelivered(1)
	f.publish("a", loopOn("4.13.8", "ended"))
	f.awaitMention(`"ticketState":"closed"`)
	f.publish("a", loopOn("4.13.8", "active"))
	awaitComments(t, jira, "stopped", "come back")
}

func TestRefusedCloseGivesWayToAReturn(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Config.Close, jira.Config.CloseTransition = true, "No such thing"
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loopOn("", "active"))
	f.awaitDelivered(1)
	f.publish("a", loopOn("", "ended"))
	f.awaitMention("closeTransition")
	f.publish("a", loopOn("", "active"))
	awaitComments(t, jira, "stopped", "It is back")
}

func TestMuteIsNoCure(t *testing.T) {
	jira := fake.NewJira(t, config.JiraCloud, 0)
	f := start(t, config.Sink{Name: "bugs", Jira: jira.Config})
	f.publish("a", loopOn("", "active"))
	f.publish("b", loopOn("", "active"))
	f.awaitDelivered(1)
	_, err := client.Server(f.URL).Mute(t.Context(), &auditsiftv1.Mute{Cluster: "b", Reason: "r", Expires: timestamppb.New(time.Now().Add(time.Hour))})
	expect.OK(t, err)
	f.publish("a", loopOn("", "ended"))
	f.awaitRound(jira)
	f.awaitRound(jira)
	awaitComments(t, jira)
}

func TestMessageMovesWhenItsChannelIsOutOfReach(t *testing.T) {
	chat := fake.NewSlack(t)
	f := start(t, config.Sink{Name: "chat", Slack: chat.Webhook})
	f.publish("a", loop("one"))
	f.awaitDelivered(1)
	expect.OK(t, f.Stop())
	f.settings.Sinks[0].Slack = chat.Bot
	f.Running = f.another()
	f.awaitMention(`"key":"C1/`)
}
