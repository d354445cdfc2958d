package sink_test

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// report publishes the test's one problem in a cluster, and lets two minutes pass.
func (s *simulation) report(cluster, version, state string) {
	s.t.Helper()
	s.publish(cluster, loopOn(version, state))
	s.pass(2 * time.Minute)
}

func TestLifeOfATicketAndAMessage(t *testing.T) {
	simulateEachEdition(t, func(t *testing.T, s *simulation, jira *fake.Jira) {
		chat := s.NewSlack(t)
		s.settings.Notify.Digest = time.Minute
		s.start(bugs(jira), config.Sink{Name: "chat", Slack: chat.Bot})
		expectThread := func(first, reply string) {
			t.Helper()
			posts := chat.Posts()
			last := posts[len(posts)-1]
			expect.Contains(t, posts[0].Text, first)
			expect.Contains(t, last.Text, reply)
			expect.Equal(t, "the message that is replied to", last.Thread, 0)
		}
		s.report("a", "4.13.8", "active")
		s.expectDelivered(2)
		s.report("b", "4.13.9", "active")
		expectComments(t, jira, "spread to 1 cluster: b")
		expectThread("In 2 clusters", "spread")

		s.report("a", "4.13.8", "ended")
		s.report("b", "4.13.9", "ended")
		expectComments(t, jira, "spread", "stopped in every cluster")
		expectThread("Stopped: ", "stopped")
		expect.Equal(t, "closing is opt-in", jira.Tickets()[0].Resolution, "")

		jira.Resolve("OPS-1", "Done")
		s.pass(time.Second)
		s.report("old", "4.13.2", "active")
		expect.Contains(t, s.problemsJSON(), `"ticketState":"closed"`)
		expectComments(t, jira, "spread", "stopped")
		s.report("new", "4.14.0", "active")
		expectComments(t, jira, "spread", "stopped", "in 1 cluster: new on 4.14.0")
		expect.Contains(t, s.problemsJSON(), `"ticketState":"open"`)
		expect.Equal(t, "resolution", jira.Tickets()[0].Resolution, "")

		jira.Resolve("OPS-1", "Won’t Do")
		s.pass(time.Second)
		s.report("newer", "4.15.0", "active")
		expect.Contains(t, s.problemsJSON(), `"ticketState":"declined"`)
		expect.Equal(t, "first messages", len(chat.Messages()), 1)
		expectComments(t, jira, "spread", "stopped", "come back")
	})
}

func TestSpreadWaitsForTheDigestButAStopDoesNot(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		jira.Config.Close = true
		s.start(bugs(jira))
		s.report("a", "4.13.8", "active")
		// Cluster a stops, and b falls silent with its finding still active.
		s.report("b", "4.13.8", "active")
		s.report("a", "4.13.8", "ended")
		expectComments(t, jira)

		s.report("b", "4.13.8", "ended")
		expect.Contains(t, s.problemsJSON(), `"ticketState":"closed"`)
		expect.Equal(t, "resolution", jira.Tickets()[0].Resolution, "Done")
		s.report("a", "4.13.8", "active")
		expectComments(t, jira, "an hour or more without it. It has spread to 1 cluster: b", "come back")
		expect.Equal(t, "resolution after the return", jira.Tickets()[0].Resolution, "")
	})
}

func TestCommentWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraDataCenter, 0)
		jira.Next("comment", fake.HangUp)
		s.settings.Notify.Digest = time.Minute
		s.start(bugs(jira))
		s.report("a", "", "active")
		s.report("b", "", "active")
		s.pass(3 * time.Minute)
		expectComments(t, jira, "spread")
		for _, cluster := range []string{"a", "b"} {
			s.publishRaw(cluster, "loop", `{"component":"ops/web","state":"withdrawn"}`)
		}
		// A withdrawal must last for twenty times notify.gather.
		s.pass(55 * time.Second)
		expectComments(t, jira, "spread")
		s.pass(10 * time.Second)
		expectComments(t, jira, "spread", "no longer reported")
	})
}

func TestDeletedTicketIsNamedAndCanBeFiledAnew(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		s.report("a", "", "active")
		jira.Delete("OPS-1")
		s.pass(10 * time.Minute)
		expect.Contains(t, s.problemsJSON(), "problems file ID")
		expect.Equal(t, "tickets", len(jira.Tickets()), 1)
		expect.OK(t, s.dispatcher.File(t.Context(), s.problems()[0].Id))
		s.awaitMention("OPS-2")
	})
}

func TestOwnCloseWhoseAnswerIsLostIsUndoneByAReturn(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		jira.Config.Close = true
		jira.Next("transitions", fake.HangUp)
		s.start(bugs(jira))
		s.report("a", "4.13.8", "active")
		s.report("a", "4.13.8", "ended")
		s.awaitMention(`"ticketState":"closed"`)
		s.report("a", "4.13.8", "active")
		expectComments(t, jira, "stopped", "come back")
	})
}

func TestRefusedCloseGivesWayToAReturn(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		jira.Config.Close, jira.Config.CloseTransition = true, "No such thing"
		s.start(bugs(jira))
		s.report("a", "", "active")
		s.report("a", "", "ended")
		s.awaitMention("closeTransition")
		s.report("a", "", "active")
		expectComments(t, jira, "stopped", "It is back")
	})
}

func TestMuteIsNoCureUntilItsClusterFallsSilent(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		s.publish("a", loopOn("", "active"))
		s.report("b", "", "active")
		s.mute(&auditsiftv1.Mute{Cluster: "b"}, time.Hour)
		s.report("a", "", "ended")
		expectComments(t, jira)
		s.hearFrom("b")
		s.pass(14 * time.Minute)
		expectComments(t, jira)
		s.pass(2 * time.Minute)
		expectComments(t, jira, "stopped")
	})
}

func TestMessageMovesWhenItsChannelIsOutOfReach(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		chat := s.NewSlack(t)
		s.start(config.Sink{Name: "chat", Slack: chat.Webhook})
		s.report("a", "", "active")
		s.expectDelivered(1)
		s.settings.Sinks[0].Slack = chat.Bot
		s.restart()
		s.awaitMention(`"key":"C1/`)
	})
}
