package lifecycle_test

import (
	"cmp"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
)

var closedAt = time.Date(2026, time.May, 12, 0, 0, 0, 0, time.UTC)

// on is a finding whose last occurrence is some hours after the ticket was closed.
func on(cluster, version, state string, hours int) *auditsiftv1.Finding {
	last := timestamppb.New(closedAt.Add(time.Duration(hours) * time.Hour))
	return &auditsiftv1.Finding{Cluster: cluster, Labels: map[string]string{"version": version}, Severity: "warning", State: state, Count: 100, FirstSeen: last, LastSeen: last}
}

func of(findings ...*auditsiftv1.Finding) problem.Problem { return problem.ByFingerprint(findings)[0] }

func TestWhatReopensATicket(t *testing.T) {
	type later = [][]*auditsiftv1.Finding
	const active, ended = "active", "ended"
	for name, c := range map[string]struct {
		was     string
		closure lifecycle.Closure
		later   later
		reopens bool
	}{
		"it goes on in the old version":         {"4.13.8", lifecycle.Closure{}, later{{on("a", "4.13.8", active, 9)}}, false},
		"another cluster has an older version":  {"4.13.8", lifecycle.Closure{}, later{{on("b", "4.12.40", active, 9)}}, false},
		"it returns in the old version":         {"4.13.8", lifecycle.Closure{}, later{{on("a", "4.13.8", ended, 1)}, {on("a", "4.13.8", active, 9)}}, false},
		"it shows in a later version":           {"4.13.8", lifecycle.Closure{}, later{{on("b", "4.13.10", active, 9)}}, true},
		"a log from before the fix":             {"4.13.8", lifecycle.Closure{}, later{{on("b", "4.14.0", active, -9)}}, false},
		"during an upgrade":                     {"4.13.8", lifecycle.Closure{}, later{{on("a", "4.14.0", active, 1)}, {on("a", "4.14.0", active, 2)}}, false},
		"long after an upgrade":                 {"4.13.8", lifecycle.Closure{}, later{{on("a", "4.14.0", active, 1)}, {on("a", "4.14.0", active, 4)}}, true},
		"won't fix":                             {"4.13.8", lifecycle.Closure{Declined: true}, later{{on("b", "4.15.0", active, 9)}}, false},
		"before the fix version":                {"4.13.8", lifecycle.Closure{FixVersions: []string{"4.15"}}, later{{on("b", "4.14.3", active, 9)}}, false},
		"in the fix version":                    {"4.13.8", lifecycle.Closure{FixVersions: []string{"openshift-4.15"}}, later{{on("b", "4.15.0", active, 9)}}, true},
		"in a backport":                         {"4.14.2", lifecycle.Closure{FixVersions: []string{"4.14.5", "4.13.20"}}, later{{on("b", "4.13.21", active, 9)}}, true},
		"before a backport":                     {"4.13.8", lifecycle.Closure{FixVersions: []string{"4.14.5", "4.13.20"}}, later{{on("b", "4.13.19", active, 9)}}, false},
		"another product's fix version":         {"4.13.8", lifecycle.Closure{FixVersions: []string{"1.2.0"}}, later{{on("b", "4.12.1", active, 9)}}, false},
		"no versions, and it never stopped":     {"", lifecycle.Closure{}, later{{on("a", "", active, 9)}}, false},
		"no versions, and it stops and returns": {"", lifecycle.Closure{}, later{{on("a", "", ended, 1)}, {on("a", "", active, 9)}}, true},
		"closed only because it had stopped":    {"4.13.8", lifecycle.Closure{Unfixed: true}, later{{on("a", "4.13.8", active, 9)}}, true},
	} {
		c.closure.At = closedAt
		states := lifecycle.ClusterStates{}.Updated(of(on("a", c.was, active, -1)), nil)
		var news *lifecycle.News
		for _, findings := range c.later {
			states = states.Updated(of(findings...), &c.closure)
			news = lifecycle.Relapse(c.closure, states, lifecycle.Summary{}, "", of(findings...))
		}
		expect.Equal(t, name, news != nil, c.reopens)
	}
}

func TestWhatIsNews(t *testing.T) {
	changed := func(change func(*auditsiftv1.Finding)) *auditsiftv1.Finding {
		f := on("a", "", "active", 0)
		f.Waste = &auditsiftv1.Waste{RequestsPerDay: 1000}
		change(f)
		return f
	}
	same := changed(func(*auditsiftv1.Finding) {})
	first := lifecycle.First(lifecycle.Created, of(same))
	for name, c := range map[string]struct {
		now  problem.Problem
		want lifecycle.Kind
	}{
		"it goes on":        {of(changed(func(f *auditsiftv1.Finding) { f.Count = 900 })), ""},
		"ten times as many": {of(changed(func(f *auditsiftv1.Finding) { f.Count = 1000 })), lifecycle.Worsened},
		"twice as fast":     {of(changed(func(f *auditsiftv1.Finding) { f.Waste.RequestsPerDay = 2000 })), lifecycle.Worsened},
		"more severe":       {of(changed(func(f *auditsiftv1.Finding) { f.Severity = "critical" })), lifecycle.Worsened},
		"another cluster":   {of(same, on("b", "", "active", 0)), lifecycle.Spread},
		"all have stopped":  {of(on("a", "", "ended", 0)), lifecycle.Stopped},
		"one has stopped":   {of(on("a", "", "ended", 0), on("b", "", "active", 0)), lifecycle.Spread},
	} {
		expect.Equal(t, name, cmp.Or(lifecycle.Since(first.Summary, first.ID, c.now), new(lifecycle.News)).Kind, c.want)
	}
}

func TestWithNoHistoryOnlyAFixVersionReopens(t *testing.T) {
	p := of(on("a", "4.15.3", "active", 9))
	for fix, reopens := range map[string]bool{"4.13.20": true, "4.16": false, "1.2": false, "next": false} {
		closure := lifecycle.Closure{At: closedAt, FixVersions: []string{fix}}
		expect.Equal(t, fix, lifecycle.Relapse(closure, lifecycle.ClusterStates(nil).Updated(p, &closure), lifecycle.Summary{}, "", p) != nil, reopens)
	}
}
