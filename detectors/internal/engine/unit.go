package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/internal/shape"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// endedAfter is longer than a loop's longest pause plus the disorder allowed.
const endedAfter = time.Hour

// Unit is one detector at work on one cluster. It is saved as JSON, and loaded
// into a unit from [Configured.NewUnit].
type Unit struct {
	State    detectors.State    `json:"state"`
	Given    map[string]string  `json:"labels,omitempty"`
	Inferred map[string]string  `json:"inferredLabels,omitempty"`
	Input    *auditsiftv1.Input `json:"input"`
	Clock    clock              `json:"clock,omitempty"`
	// PastVersions is by label.
	PastVersions map[string]pastVersions `json:"pastVersions,omitempty"`
	// Requests is when the cluster's requests were made, whatever they were.
	Requests loops.Histogram `json:"requests,omitzero"`
	// SettledUntil is how far the input was known to be complete.
	SettledUntil int64 `json:"settledUntil,omitempty"`
	// Met and Missed count events against the detector's Need.
	Met    int64 `json:"met,omitempty"`
	Missed int64 `json:"missed,omitempty"`
	// OmittedSeen is set once a request has shown that the cluster logs what its distribution may not.
	OmittedSeen bool  `json:"omittedSeen,omitempty"`
	Forms       forms `json:"forms,omitempty"`
	// Panics counts the events on which the detector panicked, last with PanicCause.
	Panics     int64  `json:"panics,omitempty"`
	PanicCause string `json:"panicCause,omitempty"`

	detector Configured
	cluster  string
}

// NewUnit returns a unit that has seen nothing.
func (d Configured) NewUnit(cluster string) *Unit {
	return &Unit{
		State: d.NewState(d.Settings), Given: map[string]string{}, Inferred: map[string]string{}, PastVersions: map[string]pastVersions{},
		Input: new(auditsiftv1.Input), detector: d, cluster: cluster,
	}
}

// Observe gives the detector a batch.
func (u *Unit) Observe(next Batch) {
	wire.AddInput(u.Input, next.Input)
	u.relabel(next)
	u.Forms = u.Forms.with(next.Forms)
	for _, span := range next.eras {
		u.Clock = u.Clock.with(span)
	}
	for _, minute := range next.requests {
		u.Requests.Add(minute)
	}
	pass := u.pass()
	pass.NoCopies = next.noCopies
	for done := 0; done < len(next.Events); {
		done = u.observeUntilPanic(pass, next, done)
	}
}

// observeUntilPanic keeps one event from stopping every detector of the shard
// for good, which a crash and a replay would.
func (u *Unit) observeUntilPanic(pass *detectors.Pass, next Batch, from int) (done int) {
	defer func() {
		if cause := recover(); cause != nil {
			u.Panics, u.PanicCause = u.Panics+1, fmt.Sprint(cause)
		}
	}()
	need, wanted := u.detector.Need, shape.All
	looksForOmitted := u.mayOmit()
	if selective, ok := u.State.(detectors.SelectiveState); ok {
		wanted = shape.Set(selective.Reads())
	}
	cursor, facts := &shape.Cursor{Batch: next.facts}, next.facts.Facts
	pass.Facts = cursor
	for done = from; done < len(next.Events); {
		index, event := done, next.Events[done]
		done++
		// With nothing to miss, one event that meets the need settles it.
		if need.Met != nil && (u.Met == 0 || need.Missed != nil) && need.Met(event) {
			u.Met++
		}
		if need.Missed != nil && need.Missed(event) {
			u.Missed++
		}
		if looksForOmitted && !u.OmittedSeen && event.Request != nil {
			u.OmittedSeen = need.Omitted.Shows(event.Request)
		}
		if facts[index].Shape&wanted != 0 {
			cursor.Index = index
			u.State.Observe(pass, event)
		}
	}
	return done
}

// mayOmit reports whether the cluster is of a distribution that leaves out some of what the detector needs.
func (u *Unit) mayOmit() bool {
	omitted := u.detector.Need.Omitted
	return omitted != nil && slices.Contains(omitted.Distributions, cmp.Or(u.Given["distribution"], u.Inferred["distribution"]))
}

// Settle says that no event from before now is still to come, and reports
// whether that is news.
func (u *Unit) Settle() bool {
	before := u.SettledUntil
	u.SettledUntil = max(before, u.Clock.horizon())
	return u.SettledUntil > before
}

func (u *Unit) pass() *detectors.Pass {
	now := u.Clock.now()
	return &detectors.Pass{
		Now:     time.UnixMicro(now),
		Settled: time.UnixMicro(max(u.SettledUntil, now-detectors.Disorder.Microseconds())),
	}
}

// Verdict is all that a unit has to say.
type Verdict struct {
	// Findings have no revision yet.
	Findings   []*auditsiftv1.Finding
	BlindSpots []*auditsiftv1.BlindSpot
	// Incomplete is set if the detector panicked, and so a finding that is missing
	// may still stand.
	Incomplete bool
}

// Judge asks the detector for its findings.
func (u *Unit) Judge() (verdict Verdict) {
	const reportIt = "This is a bug in the detector: please report it."
	blind := func(reason, advice string) {
		verdict.BlindSpots = append(verdict.BlindSpots, &auditsiftv1.BlindSpot{Detector: u.detector.Name, Cluster: u.cluster, Reason: reason, Advice: advice})
	}
	defer func() {
		if cause := recover(); cause != nil {
			verdict.Incomplete = true
			blind(fmt.Sprintf("it failed while reporting: %v", cause), reportIt)
		}
	}()
	switch need, distribution := u.detector.Need, u.labels()["distribution"]; {
	case need.Distribution != "" && distribution != "" && distribution != need.Distribution:
	case u.Missed > 0:
		blind(fmt.Sprintf("it needs %s, and %s of %s were not", need.What, text.Number(u.Missed), text.Number(u.Met+u.Missed)), need.Advice)
	case need.Met != nil && u.Met == 0:
		blind(fmt.Sprintf("it needs %s, and the input has none", need.What), need.Advice)
	case u.mayOmit() && !u.OmittedSeen:
		blind(fmt.Sprintf("%s %s, since the audit policy of distribution=%s leaves them out", problem.OmissionReason, need.Omitted.What, distribution), need.Omitted.Advice)
	}
	if u.Panics > 0 {
		blind(fmt.Sprintf("it failed on %s: %s", text.Count(u.Panics, "event"), u.PanicCause), reportIt)
	}
	pass := u.pass()
	pass.BlindSpot = blind
	pass.Exempt = u.detector.exemptions.cover
	pass.Report = func(f *detectors.Finding) {
		if !u.detector.exemptions.coverWhole(f) {
			verdict.Findings = append(verdict.Findings, u.complete(f, pass.Now))
		}
	}
	pass.Overflowed = func(dropped int64) {
		if dropped > 0 {
			blind(fmt.Sprintf("%s and let go of %s, the least suspect first", problem.MemoryCapReason, text.Count(dropped, "key")),
				"Steady loops are still found. A finding whose count may be short is marked undercounted.")
		}
	}
	u.State.Report(pass)
	slices.SortFunc(verdict.Findings, finding.Compare)
	return verdict
}

func (u *Unit) complete(f *detectors.Finding, now time.Time) *detectors.Finding {
	finding.Identify(f, u.cluster, u.detector.Name)
	f.Severity = cmp.Or(f.Severity, u.detector.Severity, auditsiftv1.SeverityWarning)
	f.Labels, f.Waste = u.labelsAt(f.LastSeen), waste(f, &u.Requests)
	f.Reproduce = u.Forms.adapt(f.Reproduce)
	f.State = auditsiftv1.StateActive
	if f.LastSeen != nil && now.Sub(f.LastSeen.AsTime()) > endedAfter {
		f.State = auditsiftv1.StateEnded
	}
	return f
}

// Cluster returns what the unit has seen of its cluster, without its verdict.
func (u *Unit) Cluster() *auditsiftv1.Cluster {
	cluster := &auditsiftv1.Cluster{Name: u.cluster, Labels: u.labels(), Input: u.Input}
	if len(u.Clock) > 0 {
		cluster.FirstEvent = timestamppb.New(time.UnixMicro(u.firstEvent()))
		cluster.LastEvent = timestamppb.New(time.UnixMicro(u.Clock.now()))
	}
	return cluster
}

// firstEvent prefers the start of the audit log. A must-gather's pod logs can reach
// days further back, and every chronic loop would then seem to begin at one moment.
func (u *Unit) firstEvent() int64 {
	start := u.Clock.start()
	for _, requests := range u.Requests.Buckets {
		if requests.Last >= start && requests.First <= u.Clock.now() {
			return max(start, requests.First)
		}
	}
	return start
}
