package sink_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// stage is what a test does with the sink stage, whether on a broker or in a simulation.
type stage struct {
	t          *testing.T
	publishRaw func(cluster, detector, payload string)
	problems   func() []*auditsiftv1.Problem
}

func (s *stage) publish(cluster string, finding *auditsiftv1.Finding) {
	s.t.Helper()
	s.publishRaw(cluster, "loop", string(wire.MarshalJSON(finding)))
}

func (s *stage) states() string {
	var states []string
	for _, p := range s.problems() {
		for _, d := range p.Deliveries {
			states = append(states, p.Component+" "+d.Sink+" "+d.State)
		}
	}
	return strings.Join(states, ", ")
}

func (s *stage) awaitStates(want string) {
	s.t.Helper()
	got := ""
	defer func() { expect.Equal(s.t, "deliveries", got, want) }()
	expect.Eventually(s.t, "the deliveries are as wanted", func() bool {
		got = s.states()
		return got == want
	})
}

func (s *stage) expectStates(want string) {
	s.t.Helper()
	expect.Equal(s.t, "deliveries", s.states(), want)
}

func (s *stage) problemsJSON() string { return string(wire.MarshalJSONList(s.problems())) }

func (s *stage) delivered() int { return strings.Count(s.problemsJSON(), `"state":"delivered"`) }

func (s *stage) expectDelivered(want int) {
	s.t.Helper()
	expect.Equal(s.t, "finished deliveries", s.delivered(), want)
}

func (s *stage) awaitDelivered(want int) {
	s.t.Helper()
	expect.Eventually(s.t, fmt.Sprint(want, " deliveries are done"), func() bool { return s.delivered() == want })
}

func (s *stage) awaitMention(phrase string) {
	s.t.Helper()
	expect.Eventually(s.t, "the problems mention "+phrase, func() bool { return strings.Contains(s.problemsJSON(), phrase) })
}

// bugs returns a sink named bugs, which files in the fake Jira.
func bugs(jira *fake.Jira) config.Sink { return config.Sink{Name: "bugs", Jira: jira.Config} }

func loop(component string) *auditsiftv1.Finding {
	return &auditsiftv1.Finding{
		Component: component, Severity: "warning", Title: component + " loops", Count: 1200, Labels: map[string]string{"platform": "aws"},
		Actual: "It asks in vain.", Expected: "It asks once.", Fix: "Use a cache.", Reproduce: "grep 404 |\n  jq .",
		Targets:  []*auditsiftv1.Target{{Verb: "get", Resource: "pods", Name: "p", Code: 404, Count: 1200}},
		Evidence: []*auditsiftv1.Evidence{{Source: "audit.log", Line: 7, Text: "get p -> 404"}},
	}
}

func loopOn(version, state string) *auditsiftv1.Finding {
	f := loop("ops/web")
	f.Labels["version"], f.State, f.FirstSeen, f.LastSeen = version, state, timestamppb.Now(), timestamppb.Now()
	return f
}

// expectComments checks that the first ticket has exactly one comment for each phrase.
func expectComments(t *testing.T, jira *fake.Jira, phrases ...string) {
	t.Helper()
	var comments []string
	for _, comment := range jira.Tickets()[0].Comments {
		comments = append(comments, strings.Join(strings.Fields(comment.Text), " "))
	}
	if len(comments) != len(phrases) {
		t.Fatalf("the ticket has the comments %q, want %q", comments, phrases)
	}
	for i, phrase := range phrases {
		expect.Contains(t, comments[i], phrase)
	}
}
