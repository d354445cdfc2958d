// Package fight provides the detector controller-fight, which finds two components
// that keep undoing each other's writes to one object. The rule is in explain.txt.
//
// Start reading at rules.judge, which looks for a fighting pair among an object's
// writers. fields.go compares their request bodies, and describe.go words the finding.
package fight

import (
	_ "embed"
	"slices"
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
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("fastPerMinute", 8, "writes by each that are too many for a heartbeat"),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{MinRequests: 5, MinDuration: 5 * time.Minute, MinMinutes: 5, SlowMinutes: 12, MinPerInstance: 1}

func newState(settings detectors.Settings) detectors.State {
	r := rules{Persistence: settings.Persistence(), fastPerMinute: settings.Count("fastPerMinute")}
	return detectors.Tally{
		Patterns: []*detectors.Pattern{write},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Explains: []string{"write-loop", "get-storm", "list-storm"},
		Ordinary: true,
		Timeless: true,
	}.NewState()
}

var (
	// writtenPart is the subresource of a write. It is empty for scale, which writes
	// to the same spec as a write of the whole object does.
	writtenPart = detectors.NewField("", func(r *detectors.Request) string {
		if r.Subresource == "scale" {
			return ""
		}
		return r.Subresource
	})
	// write counts each component's writes to one object. The group leaves out the
	// caller, so that all the writers of an object are judged together.
	write = &detectors.Pattern{
		Match:   detectors.All(kube.SuccessfulUpdate, detectors.Not(kube.OnLock)),
		Object:  kube.ObjectFields(),
		Group:   []detectors.Field{detectors.APIGroup, detectors.Resource, writtenPart, detectors.Namespace, detectors.Name},
		Content: func(r *detectors.Request) [2]uint64 { return [2]uint64{kube.ResourceVersionHash(r)} },
		Detail:  summarizeBody,
	}
)

// rules holds the detector's thresholds.
type rules struct {
	detectors.Persistence
	fastPerMinute int
}

// judge returns the loops of those writers of one object that fight with another
// writer. It blames them jointly, so that they share one finding.
func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	const maxWriters = 6
	writers := group.Loops[:min(len(group.Loops), maxWriters)]
	for i, a := range writers {
		for j, b := range writers {
			// The busier writer goes first, so that a pair gets the same verdict from both sides.
			if i != j && r.canBeRivals(a, b) && r.fight(writers[min(i, j)], writers[max(i, j)]) {
				faults = append(faults, a)
				break
			}
		}
	}
	blamed := kube.JointComponent(wording.Distinct(faults, detectors.Loop.Caller)...)
	for i := range faults {
		faults[i].Component = blamed
	}
	return faults
}

func (r rules) canBeRivals(a, b detectors.Loop) bool {
	// Kubernetes' own components share some fields by design, such as a quota's usage.
	if a.Caller() == b.Caller() || kube.IsControlPlane(a.Caller()) && kube.IsControlPlane(b.Caller()) {
		return false
	}
	return min(a.Count(), b.Count()) >= int64(r.MinRequests)
}

// reactionTime is how soon one writer must follow the other for that to be no coincidence.
func reactionTime(a, b detectors.Loop) time.Duration {
	switch {
	case a.Get(detectors.Subresource) != b.Get(detectors.Subresource):
		return 16 * time.Second // An autoscaler looks every 15 s.
	case a.Get(detectors.Resource) == "nodes" && a.Get(detectors.Subresource) == "status":
		return 0
	case a.Get(detectors.Subresource) == "status" || a.Get(detectors.Resource) == "nodes":
		return time.Second / 2 // A status or a node has many owners by design, each with its own timer.
	}
	return 3 * time.Second
}

// fight reports whether two writers keep undoing each other. Their request bodies
// decide if enough were logged, and otherwise the timing of their writes does.
func (r rules) fight(a, b detectors.Loop) bool {
	within := reactionTime(a, b)
	// A round is a minute in which both writers changed the object.
	var rounds, reactiveRounds []detectors.Minute
	minutesOfB := changingMinutes(b)
	for _, ours := range changingMinutes(a) {
		index := slices.IndexFunc(minutesOfB, func(m detectors.Minute) bool {
			return m.First.Truncate(time.Minute).Equal(ours.First.Truncate(time.Minute))
		})
		if index < 0 {
			continue
		}
		theirs := minutesOfB[index]
		round := ours
		round.Count = min(ours.Count, theirs.Count)
		rounds = append(rounds, round)
		if r.isReactive(ours, theirs, within) {
			reactiveRounds = append(reactiveRounds, round)
		}
	}
	if !r.IsFault(rounds) {
		return false
	}
	if fields, known := disputedFields(a, b); known {
		return len(fields) > 0
	}
	// Timing alone is weaker evidence. It takes twice as many writes, and two thirds of the rounds.
	stricter := r.Persistence
	stricter.MinRequests *= 2
	return 3*len(reactiveRounds) >= 2*len(rounds) && stricter.IsFault(reactiveRounds)
}

// isReactive reports whether the timing of two writers' writes in one minute looks
// like each reacting to the other.
func (r rules) isReactive(ours, theirs detectors.Minute, within time.Duration) bool {
	fewer := min(ours.Count, theirs.Count)
	more := max(ours.Count, theirs.Count)
	// One writer can take several writes to undo a single write of the other, but not this many.
	const lopsided = 4
	if lopsided*fewer <= more {
		return false
	}
	startTogether := ours.First.Sub(theirs.First).Abs() < within
	endTogether := ours.Last.Sub(theirs.Last).Abs() < within
	answersPromptly := startTogether && (ours.Count != theirs.Count || endTogether)
	inStep := within > time.Second && more-fewer <= 1 && 2*fewer >= int64(r.fastPerMinute)
	return answersPromptly || inStep || fewer >= int64(r.fastPerMinute)
}

// changingMinutes returns a loop's minutes, without those in which the object's resourceVersion stood still.
func changingMinutes(loop detectors.Loop) []detectors.Minute {
	minutes := loop.Minutes()
	unchanged := kube.UnchangedMinutes(minutes)
	return slices.DeleteFunc(minutes, func(m detectors.Minute) bool { return slices.Contains(unchanged, m) })
}
