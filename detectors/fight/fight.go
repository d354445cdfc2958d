// Package fight finds two components that keep undoing each other.
package fight

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is controller-fight.
var Detector = &detectors.Detector{
	Name: "controller-fight",
	Doc:  doc,
	Need: detectors.NeedAuditLog(),
	Thresholds: append(detectors.Persistence{MinRequests: 5, MinDuration: 5 * time.Minute, MinMinutes: 5, SlowMinutes: 12, MinPerInstance: 1}.Thresholds(),
		detectors.CountThreshold("fastPerMinute", 8, "writes by each that are too many for a heartbeat")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("fastPerMinute")}
		return detectors.Tally{
			Patterns: []*detectors.Pattern{write}, Rule: rule.Persistence, Judge: rule.judge, Describe: describe,
			Explains: []string{"write-loop", "get-storm", "list-storm"}, Ordinary: true, Timeless: true,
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
		Match:   detectors.All(kube.SuccessfulUpdate, detectors.Not(kube.OnLock)),
		Object:  kube.ObjectFields(),
		Group:   []detectors.Field{detectors.APIGroup, detectors.Resource, part, detectors.Namespace, detectors.Name},
		Content: func(r *detectors.Request) [2]uint64 { return [2]uint64{kube.ResourceVersionHash(r)} },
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
	for i, a := range writers {
		for j, b := range writers {
			// Kubernetes' own components share some fields by design, such as a quota's usage.
			rivals := i != j && a.Caller() != b.Caller() && (!kube.IsControlPlane(a.Caller()) || !kube.IsControlPlane(b.Caller()))
			if rivals && min(a.Count(), b.Count()) >= int64(r.MinRequests) && r.fight(writers[min(i, j)], writers[max(i, j)]) {
				faults = append(faults, a)
				break
			}
		}
	}
	party := kube.JointComponent(wording.Distinct(faults, detectors.Loop.Caller)...)
	for i := range faults {
		faults[i].Component = party
	}
	return faults
}

// reaction is how soon one must answer the other for that to be no coincidence.
func reaction(a, b detectors.Loop) time.Duration {
	switch {
	case a.Get(detectors.Subresource) != b.Get(detectors.Subresource):
		return 16 * time.Second // An autoscaler looks every 15 s.
	case a.Get(detectors.Resource) == "nodes" && a.Get(detectors.Subresource) == "status":
		return 0
	case a.Get(detectors.Subresource) == "status" || a.Get(detectors.Resource) == "nodes":
		return time.Second / 2 // These have many owners by design, each with its own timer.
	}
	return 3 * time.Second
}

func (r rules) fight(a, b detectors.Loop) bool {
	within := reaction(a, b)
	var rounds, prompt []detectors.Minute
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
		// One of them can take several writes to undo the other's one.
		if 4*round.Count <= max(ours.Count, other.Count) {
			continue
		}
		answers := ours.First.Sub(other.First).Abs() < within && (ours.Count != other.Count || ours.Last.Sub(other.Last).Abs() < within)
		inStep := within > time.Second && max(ours.Count, other.Count)-round.Count <= 1 && 2*round.Count >= int64(r.fastPace)
		if answers || inStep || round.Count >= int64(r.fastPace) {
			prompt = append(prompt, round)
		}
	}
	if !r.Met(rounds) {
		return false
	}
	if fields, known := contested(a, b); known {
		return len(fields) > 0
	}
	// Timing alone is weaker evidence, so it takes twice as much.
	r.MinRequests *= 2
	return 3*len(prompt) >= 2*len(rounds) && r.Met(prompt)
}

// changing leaves out the minutes in which the object's version stood still.
func changing(loop detectors.Loop) []detectors.Minute {
	minutes := loop.Minutes()
	unchanged := kube.UnchangedMinutes(minutes)
	return slices.DeleteFunc(minutes, func(m detectors.Minute) bool { return slices.Contains(unchanged, m) })
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	parties := strings.Split(f.Component, " + ")
	// Two accounts of one name are told apart by their namespaces.
	short := wording.Distinct(parties, wording.ShortComponent)
	if len(short) < len(parties) {
		short = parties
	}
	things, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keep undoing each other on %s", wording.List(short, 3), things)
	f.Actual = fmt.Sprintf("%s take turns writing %s: %s.", wording.List(parties, len(parties)), wording.Objects(f.Targets), wording.RequestRate(f))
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
	paths := wording.List(wording.Distinct(fields, func(field dispute) string { return field.path }), 3)
	f.Actual += " They disagree on " + paths + "."
	if worst := fields[0]; worst.ours != "" && worst.theirs != "" {
		f.Actual += fmt.Sprintf(" %s %s, and %s %s.", a.Caller(), worst.ours, loops[rival].Caller(), worst.theirs)
	}
	f.Fix = "Give " + paths + " one owner. The other should leave it out of what it applies, or copy the current value when it updates."
}
