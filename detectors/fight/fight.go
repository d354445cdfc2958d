// Package fight finds two components that keep undoing each other.
package fight

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/traffic"
	"github.com/auditsift/auditsift/detectors/internal/wording"
	"github.com/auditsift/auditsift/internal/component"
	"github.com/auditsift/auditsift/internal/prose"
)

//go:embed explain.txt
var doc string

// Detector is controller-fight.
var Detector = &detectors.Detector{
	Name: "controller-fight",
	Doc:  doc,
	Need: detectors.NeedAuditLog(),
	Thresholds: append(detectors.Persistence{MinRequests: 8, MinDuration: 5 * time.Minute, MinMinutes: 5, SlowMinutes: 12, MinPerInstance: 1}.Thresholds(),
		detectors.CountThreshold("fastPerMinute", 8, "writes by each that are too many for a heartbeat")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("fastPerMinute")}
		return detectors.Tally{
			Patterns: []*detectors.Pattern{write}, Rule: rule.Persistence, Judge: rule.judge, Describe: describe,
			Explains: append([]string{"write-loop"}, traffic.Rereading...), Ordinary: true,
		}.NewState()
	},
}

var (
	// part is the subresource, but scale writes to the same spec as the object does.
	part = detectors.NewField("", func(r *detectors.Request) string {
		if r.Subresource == "scale" {
			return ""
		}
		return r.Subresource
	})
	write = &detectors.Pattern{
		Match:   detectors.All(traffic.Rewrite, detectors.Not(traffic.OnLock)),
		Object:  traffic.Object,
		Group:   []detectors.Field{detectors.APIGroup, detectors.Resource, part, detectors.Namespace, detectors.Name},
		Content: func(r *detectors.Request) [2]uint64 { return [2]uint64{traffic.StartingVersion(r)} },
		Detail:  digest,
	}
)

type rules struct {
	detectors.Persistence
	fastPace int
}

func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	const mostWriters = 6
	writers := group.Loops[:min(len(group.Loops), mostWriters)]
	blamed := make([]bool, len(writers))
	for i, a := range writers {
		for j, b := range writers[:i] {
			if a.Count() < int64(r.MinRequests) || a.Caller() == b.Caller() || !r.fight(a, b) {
				continue
			}
			// A third party gets a finding with the busiest of the others.
			for _, index := range []int{j, i} {
				if fault := writers[index]; !blamed[index] {
					fault.Component, blamed[index] = traffic.Pair(a.Caller(), b.Caller()), true
					faults = append(faults, fault)
				}
			}
		}
	}
	return faults
}

func (r rules) fight(a, b detectors.Loop) bool {
	const reaction = 3 * time.Second
	var rounds, fast, prompt []detectors.Minute
	theirs := changing(b)
	for _, ours := range changing(a) {
		index := slices.IndexFunc(theirs, func(m detectors.Minute) bool {
			return m.First.Truncate(time.Minute).Equal(ours.First.Truncate(time.Minute))
		})
		if index < 0 {
			continue
		}
		other, round := theirs[index], ours
		round.Count = min(ours.Count, other.Count)
		rounds = append(rounds, round)
		if 2*round.Count < max(ours.Count, other.Count) {
			continue
		}
		if round.Count >= int64(r.fastPace) {
			fast = append(fast, round)
		}
		if round.Count >= int64(r.fastPace) || ours.First.Sub(other.First).Abs() <= reaction && ours.Last.Sub(other.Last).Abs() <= reaction {
			prompt = append(prompt, round)
		}
	}
	if !r.Met(rounds) {
		return false
	}
	if fields, known := contested(a, b); known {
		return len(fields) > 0
	}
	switch {
	case a.Get(detectors.Subresource) != b.Get(detectors.Subresource):
		// An autoscaler polls, so its answer takes a while.
		return 2*a.Count() > b.Count()
	case a.Get(detectors.Subresource) == "status" || a.Get(detectors.Resource) == "nodes":
		// These have many owners by design, each with its own timer.
		return r.Met(fast)
	}
	return 3*len(prompt) >= 2*len(rounds) && r.Met(prompt)
}

// changing leaves out the minutes in which the object's version stood still.
func changing(loop detectors.Loop) []detectors.Minute {
	minutes := loop.Minutes()
	unchanged := traffic.Unchanged(minutes)
	return slices.DeleteFunc(minutes, func(m detectors.Minute) bool { return slices.Contains(unchanged, m) })
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	first, second, _ := strings.Cut(f.Component, " + ")
	things, _ := wording.Things(f.Targets)
	f.Title = fmt.Sprintf("%s and %s keep undoing each other on %s", component.Short(first), component.Short(second), things)
	f.Actual = fmt.Sprintf("%s and %s take turns writing %s: %s.", first, second, wording.Objects(f.Targets), wording.Pace(f))
	f.Expected = "Each field of an object has one owner, and the object comes to rest."

	a := loops[0]
	rival := slices.IndexFunc(loops, func(b detectors.Loop) bool {
		return b.Caller() != a.Caller() && b.Get(detectors.Resource) == a.Get(detectors.Resource) && b.Get(detectors.Namespace) == a.Get(detectors.Namespace) && b.Get(detectors.Name) == a.Get(detectors.Name)
	})
	var fields []dispute
	if rival >= 0 {
		fields, _ = contested(a, loops[rival])
	}
	if len(fields) == 0 && slices.ContainsFunc(loops, func(loop detectors.Loop) bool { return loop.Get(detectors.Subresource) == "scale" }) {
		fields = []dispute{{path: "spec.replicas"}}
	}
	if len(fields) == 0 {
		f.Fix = "The log does not show which field they disagree on: kubectl get --watch --show-managed-fields -o yaml does, as does an audit policy " +
			"that logs updates and patches at level Request. Give that field one owner, and have the other leave it alone."
		return
	}
	paths := prose.List(wording.Distinct(fields, func(field dispute) string { return field.path }), 3)
	f.Actual += " They disagree on " + paths + "."
	if worst := fields[0]; worst.ours != "" && worst.theirs != "" {
		f.Actual += fmt.Sprintf(" %s %s, and %s %s.", a.Caller(), worst.ours, loops[rival].Caller(), worst.theirs)
	}
	f.Fix = "Give " + paths + " one owner. The other should leave it out of what it applies, or copy the current value when it updates."
}
