package problem_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const throttled = "throttled-client"

// minutes are a spell of a request every six seconds. One of no length is a single request.
type minutes struct{ from, to int }

var (
	atStart = minutes{0, 15}
	early   = minutes{120, 135}
	late    = minutes{600, 615}
)

// A crowd is components that fail alike, each beginning apart minutes after the last.
type crowd struct {
	size     int
	detector string
	code     int32
	spells   []minutes
	apart    int
}

func of(size int, detector string, code int32, spells ...minutes) crowd {
	return crowd{size: size, detector: detector, code: code, spells: spells}
}

func (f *fleet) fail(cluster *auditsiftv1.Cluster, crowds ...crowd) *fleet {
	for kind, c := range crowds {
		for i := range c.size {
			minute := func(number int) time.Duration { return time.Duration(number+i*c.apart) * time.Minute }
			planted := f.plant(cluster, c.detector, fmt.Sprintf("team-%d/operator-%02d", kind, i))
			planted.Count, planted.FirstSeen, planted.LastSeen = 0, at(minute(c.spells[0].from)), at(minute(c.spells[len(c.spells)-1].to))
			for _, s := range c.spells {
				count := int64(min(10, 1+10*(s.to-s.from)))
				for m := s.from; m <= s.to; m++ {
					planted.Count += count
					planted.Timeline = append(planted.Timeline, &auditsiftv1.Period{Start: at(minute(m)), Seconds: 60, Count: count})
				}
			}
			planted.Targets = []*auditsiftv1.Target{{Verb: "get", Resource: "pods", Code: c.code, Count: planted.Count}}
			planted.Evidence = []*auditsiftv1.Evidence{{Time: planted.FirstSeen, Text: c.detector}}
		}
	}
	return f
}

func failing(crowds ...crowd) *fleet {
	f := new(fleet)
	return f.fail(f.addCluster(map[string]string{"version": "4.13.8"}), crowds...)
}

func TestWhatIsAnOutage(t *testing.T) {
	// Folded counts the findings that the outage replaced. The others count problems.
	type outcome struct{ Folded, Suspect, Plain int }
	outage := of(10, throttled, 429, early)
	for name, test := range map[string]struct {
		crowds []crowd
		want   outcome
	}{
		"fifty at once":         {[]crowd{of(50, throttled, 429, early)}, outcome{Folded: 50}},
		"nine":                  {[]crowd{of(9, throttled, 429, early)}, outcome{Suspect: 9}},
		"three":                 {[]crowd{of(3, throttled, 429, early), of(1, throttled, 429, late)}, outcome{Suspect: 3, Plain: 1}},
		"two":                   {[]crowd{of(2, throttled, 429, early)}, outcome{Plain: 2}},
		"one after another":     {[]crowd{{30, throttled, 429, []minutes{early}, 3}}, outcome{Plain: 30}},
		"five minutes apart":    {[]crowd{of(5, throttled, 429, early), of(5, throttled, 429, minutes{125, 135})}, outcome{Folded: 10}},
		"six minutes apart":     {[]crowd{of(5, throttled, 429, early), of(5, throttled, 429, minutes{126, 135})}, outcome{Suspect: 10}},
		"401 from the start":    {[]crowd{of(30, "forbidden-loop", 401, atStart)}, outcome{Folded: 30}},
		"403 from the start":    {[]crowd{of(30, "forbidden-loop", 403, atStart)}, outcome{Plain: 30}},
		"403 around a gap":      {[]crowd{of(30, "forbidden-loop", 403, minutes{0, 0}, late)}, outcome{Plain: 30}},
		"403 later":             {[]crowd{of(30, "forbidden-loop", 403, early)}, outcome{Folded: 30}},
		"followers alone":       {[]crowd{of(30, "list-storm", 200, early), of(2, throttled, 429, early)}, outcome{Plain: 32}},
		"followers alongside":   {[]crowd{outage, of(2, "list-storm", 200, early), of(2, "update-conflict-loop", 409, early)}, outcome{Folded: 14}},
		"chronic followers":     {[]crowd{of(10, throttled, 429, atStart), of(2, "list-storm", 200, atStart)}, outcome{Folded: 10, Plain: 2}},
		"a bystander":           {[]crowd{outage, of(1, "not-found-loop", 404, early)}, outcome{Folded: 10, Plain: 1}},
		"one was failing":       {[]crowd{outage, of(1, throttled, 429, minutes{60, 135})}, outcome{Folded: 10, Plain: 1}},
		"one is slow to mend":   {[]crowd{outage, of(1, throttled, 429, minutes{120, 150})}, outcome{Folded: 11}},
		"three outlast it":      {[]crowd{of(7, throttled, 429, early), of(3, throttled, 429, minutes{120, 200})}, outcome{Folded: 7, Plain: 3}},
		"ten go on":             {[]crowd{of(40, throttled, 429, early), of(10, throttled, 429, minutes{120, 200})}, outcome{Folded: 50}},
		"one returns alone":     {[]crowd{outage, of(1, throttled, 429, early, late)}, outcome{Folded: 10, Plain: 1}},
		"strays around it":      {[]crowd{of(10, throttled, 429, minutes{30, 30}, early, minutes{900, 900})}, outcome{Folded: 10}},
		"twice, to others":      {[]crowd{outage, of(10, throttled, 429, late)}, outcome{Folded: 20}},
		"twice, to some again":  {[]crowd{outage, of(6, throttled, 429, early, late), of(6, throttled, 429, late)}, outcome{Folded: 22}},
		"one spans two outages": {[]crowd{of(10, throttled, 429, early, late), of(1, throttled, 429, minutes{120, 615})}, outcome{Folded: 10, Plain: 1}},
		"unrelated loops": {
			[]crowd{of(30, "not-found-loop", 404, atStart), of(30, "create-conflict-loop", 409, atStart), of(30, "write-loop", 200, atStart)},
			outcome{Plain: 90},
		},
		"every kind of sign": {
			[]crowd{
				of(2, throttled, 429, early), of(2, "server-errors", 500, early), of(1, "webhook-failure", 500, early), of(2, "watch-churn", 200, early),
				of(1, "leader-flapping", 200, early), of(1, "degraded-on-transient-error", 0, early), of(1, "forbidden-loop", 401, early),
			},
			outcome{Folded: 10},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got outcome
			for _, p := range failing(test.crowds...).problems() {
				switch {
				case p.Detector == problem.OutageDetector:
					expect.Equal(t, "findings of the outage", len(p.Findings), 1)
					got.Folded = len(p.Findings[0].Explains)
				case p.MayBeOutage:
					got.Suspect++
				default:
					got.Plain++
				}
			}
			expect.Equal(t, "outcome", got, test.want)
		})
	}
}

func TestAComponentCountsOnce(t *testing.T) {
	f := failing(of(5, throttled, 429, early))
	f.fail(f.clusters[0], of(5, "watch-churn", 200, early))
	expect.Equal(t, "problems", len(f.problems()), 10)
}

func TestOutagesAreJudgedClusterByCluster(t *testing.T) {
	f := failing(of(12, throttled, 429, early))
	f.fail(f.addCluster(nil), of(11, throttled, 429, late))
	f.fail(f.addCluster(nil), of(3, throttled, 429, early))
	f.fail(f.addCluster(nil), of(1, throttled, 429, early))
	var got []string
	for _, p := range f.problems() {
		got = append(got, fmt.Sprint(p.Component, p.Clusters, p.MayBeOutage))
	}
	expect.Equal(t, "problems", got, []string{"control-plane[c0 c1] false", "team-0/operator-00[c2 c3] false", "team-0/operator-01[c2] true", "team-0/operator-02[c2] true"})
}

func TestOutageFinding(t *testing.T) {
	f := failing(of(120, throttled, 429, minutes{120, 179}, minutes{600, 659}), of(2, "watch-churn", 200, early))
	for _, each := range f.findings[:120] {
		each.Targets[0].Namespace = each.Component
	}
	var before []*auditsiftv1.Finding
	for _, each := range f.findings {
		before = append(before, proto.CloneOf(each))
	}
	got := f.problems()[0].Findings[0]
	expect.Equal(t, "the findings given", f.findings, before)

	// Tickets are found by fingerprint.
	expect.Equal(t, "identity", []string{got.Fingerprint, got.Cluster, got.Severity, got.State, got.Labels["version"]}, []string{"3b6ae88ba870ea43", "c0", "critical", "active", "4.13.8"})
	expect.Contains(t, got.Actual, "122 components", "at 2026-05-12 16:00:00 UTC and 2026-05-13 00:00:00 UTC",
		"throttled-client in team-0/operator-00, ", "and 110 more.", "watch-churn in team-1/operator-00 and team-1/operator-01.")
	expect.Equal(t, "first seen", got.FirstSeen, at(120*time.Minute))
	expect.Equal(t, "last seen", got.LastSeen, at(659*time.Minute))
	expect.Equal(t, "listed and not", []int64{int64(len(got.Targets)), got.Count, got.UnlistedTargets, got.UnlistedCount}, []int64{100, 100 * 1200, 21, 20*1200 + 320})
	var inTimeline int64
	for _, period := range got.Timeline {
		inTimeline += period.Count
	}
	expect.Equal(t, "periods and their sum", []int64{int64(len(got.Timeline)), inTimeline}, []int64{60, 120*1200 + 320})
	expect.Equal(t, "records", len(got.Evidence), 12)
	expect.Contains(t, got.Evidence, throttled, "watch-churn")

	slices.Reverse(f.findings)
	expect.Equal(t, "the same from another order", f.problems()[0].Findings[0], got)
}

func TestAStrayDoesNotReviveAnOutage(t *testing.T) {
	f := failing(of(1, throttled, 429, early, minutes{900, 900}), of(9, throttled, 429, early))
	for _, each := range f.findings[1:] {
		each.State = auditsiftv1.StateEnded
	}
	expect.Equal(t, "state", f.problems()[0].State, auditsiftv1.StateEnded)
}
