package sink_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestAProblemIsFiledOnceItIsStable(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		for _, cluster := range []string{"east", "west"} {
			s.publish(cluster, loop("one"))
			s.pass(2 * time.Second)
			expect.Equal(t, "tickets while it changes", len(jira.Tickets()), 0)
		}
		s.pass(2 * time.Second)
		s.expectStates("one bugs delivered")
		expect.Contains(t, jira.Tickets()[0].Text, "east", "west")
	})
}

func TestAProblemThatKeepsChangingIsFiledAfterTenGathers(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		growing := loop("one")
		growFor := func(seconds int) {
			for range seconds {
				growing.Count++
				s.publish("a", growing)
				s.pass(time.Second)
			}
		}
		growFor(29)
		s.expectStates("one bugs waiting")
		growFor(2)
		s.expectStates("one bugs delivered")
	})
}

func TestOutageIsOneTicket(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		// The first of the clients alone would be filed long before the last one shows.
		for i := range 50 {
			shed := loopOn("4.13.8", "active")
			shed.Component = fmt.Sprint("team/client-", i)
			s.publishRaw("a", "throttled-client", string(wire.MarshalJSON(shed)))
			s.pass(time.Second)
		}
		s.pass(5 * time.Minute)
		s.expectStates("control-plane bugs delivered")
		expect.Equal(t, "tickets", len(jira.Tickets()), 1)
	})
}

func TestSpreadWaitsForTheDigest(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		for _, cluster := range []string{"a", "b", "c"} {
			s.publish(cluster, loop("one"))
			s.pass(19 * time.Minute)
		}
		expectComments(t, jira)
		s.pass(4 * time.Minute)
		expectComments(t, jira, "spread to 2 clusters")
	})
}

func TestMuteHoldsBackUntilItEnds(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.start(bugs(jira))
		s.mute(&auditsiftv1.Mute{Cluster: "ci-*"}, 24*time.Hour)
		s.publish("ci-1", loop("only-ci"))
		s.publish("ci-1", loop("both"))
		s.publish("prod", loop("both"))
		s.pass(time.Minute)
		s.expectStates("both bugs delivered, only-ci bugs muted")
		expect.Lacks(t, jira.Tickets()[0].Text, "ci-1")

		s.restart()
		s.mute(&auditsiftv1.Mute{Cluster: "ci-*"}, 10*time.Minute) // The same matchers replace the first mute.
		s.pass(9 * time.Minute)
		s.expectStates("both bugs delivered, only-ci bugs muted")
		s.pass(2 * time.Minute)
		s.expectStates("both bugs delivered, only-ci bugs delivered")
	})
}

func TestCapQueuesTheRestAndSaysSo(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		jira := s.NewJira(t, config.JiraCloud, 0)
		chat := s.NewSlack(t)
		s.settings = config.Config{Routes: []config.Route{{Sinks: []string{"bugs"}}}, Notify: config.Notify{MaxNewPerHour: 2}}
		s.start(bugs(jira), config.Sink{Name: "chat", Slack: chat.Bot})
		publish := func(component string, count int64) {
			each := loop(component)
			each.Count = count
			s.publish("x", each)
		}
		publish("a", 1200)
		publish("b", 1100)
		publish("c", 1000)
		s.pass(time.Minute)
		s.expectStates("a bugs delivered, b bugs delivered, c bugs queued")
		expect.Contains(t, chat.Messages(), "1 problem for bugs")

		s.restart()
		publish("d", 900)
		s.pass(time.Minute)
		s.expectStates("a bugs delivered, b bugs delivered, c bugs queued, d bugs queued")
		expect.OK(t, s.dispatcher.File(t.Context(), s.problems()[2].Id))
		s.pass(57 * time.Minute)
		s.expectStates("a bugs delivered, b bugs delivered, c bugs delivered, d bugs queued")
		s.pass(2 * time.Minute)
		s.expectDelivered(4)
		expect.Equal(t, "announcements", len(chat.Messages()), 1)
	})
}

func TestSilenceIsAnnouncedOnceEachTime(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		chat := s.NewSlack(t)
		s.start(config.Sink{Name: "chat", Slack: chat.Bot})
		s.mute(&auditsiftv1.Mute{Cluster: "retired"}, 24*time.Hour)
		s.hearFrom("retired")
		for earlier := range 2 {
			s.hearFrom("flaky")
			s.pass(14 * time.Minute)
			expect.Equal(t, "announcements after 14 minutes", len(chat.Messages()), earlier)
			s.pass(20 * time.Minute)
			expect.Equal(t, "announcements after 34 minutes", len(chat.Messages()), earlier+1)
		}
		expect.Contains(t, chat.Messages(), "from 1 cluster: flaky")
		expect.Lacks(t, chat.Messages(), "retired")
	})
}
