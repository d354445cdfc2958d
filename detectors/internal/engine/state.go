package engine

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/internal/shape"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// DetectorState is all that is kept for one detector on one cluster: the detector's own
// State, and the cluster's labels, clock and counts. It is saved as JSON, and must be
// loaded into a value from [Configured.NewDetectorState].
type DetectorState struct {
	State detectors.State `json:"state"`
	// GivenLabels were set by the user, and win over the InferredLabels that ingest read from the logs.
	GivenLabels    map[string]string  `json:"labels,omitempty"`
	InferredLabels map[string]string  `json:"inferredLabels,omitempty"`
	Input          *auditsiftv1.Input `json:"input"`
	Clock          clock              `json:"clock,omitempty"`
	// PastVersions holds the earlier values of each version label.
	PastVersions map[string]pastVersions `json:"pastVersions,omitempty"`
	// Requests counts all of the cluster's requests over time, whether or not the detector reads them.
	Requests loops.Histogram `json:"requests,omitzero"`
	// SettledUntil is the time up to which the input is known to be complete.
	SettledUntil int64 `json:"settledUntil,omitempty"`
	// NeedMet and NeedMissed count the events that met and missed the detector's Need.
	// If the Need cannot be missed, NeedMet stops at 1.
	NeedMet    int64 `json:"met,omitempty"`
	NeedMissed int64 `json:"missed,omitempty"`
	// OmittedSeen is set once the cluster has logged a request that its distribution usually omits.
	OmittedSeen bool `json:"omittedSeen,omitempty"`
	// Forms are the forms that the cluster's input has come in.
	Forms forms `json:"forms,omitempty"`
	// Panics counts the events on which the detector panicked. PanicCause is the latest cause.
	Panics     int64  `json:"panics,omitempty"`
	PanicCause string `json:"panicCause,omitempty"`

	detector Configured
	cluster  string
}

// NewDetectorState returns the state for a cluster that has sent nothing yet.
func (c Configured) NewDetectorState(cluster string) *DetectorState {
	return &DetectorState{
		State:          c.NewState(c.Settings),
		GivenLabels:    map[string]string{},
		InferredLabels: map[string]string{},
		PastVersions:   map[string]pastVersions{},
		Input:          new(auditsiftv1.Input),
		detector:       c,
		cluster:        cluster,
	}
}

// Observe gives the detector the cluster's next batch.
func (s *DetectorState) Observe(batch Batch) {
	wire.AddInput(s.Input, batch.Input)
	s.updateLabels(batch)
	s.Forms = s.Forms.with(batch.Forms)
	for _, period := range batch.periods {
		s.Clock = s.Clock.with(period)
	}
	for _, minute := range batch.requests {
		s.Requests.Add(minute)
	}
	pass := s.newPass()
	pass.NoCopies = batch.noCopies
	pass.Facts = &shape.Cursor{Batch: batch.facts}
	for next := 0; next < len(batch.Events); {
		next = s.observeUntilPanic(pass, batch, next)
	}
}

// observeUntilPanic gives the detector the batch's events from an index on, and returns
// the index to go on from. It counts a panic and skips that event. A crash would be
// followed by a replay of the same event, and so would stop all the shard's detectors for good.
func (s *DetectorState) observeUntilPanic(pass *detectors.Pass, batch Batch, from int) (next int) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Panics++
			s.PanicCause = fmt.Sprint(cause)
		}
	}()
	wanted := shape.All
	if selective, ok := s.State.(detectors.SelectiveState); ok {
		wanted = shape.Set(selective.Reads())
	}
	cursor, facts := pass.Facts, batch.facts.Facts
	mayOmit := s.mayOmit()
	isNeedOpen := true
	for index := from; index < len(batch.Events); index++ {
		next = index + 1
		if isNeedOpen {
			isNeedOpen = s.trackNeed(batch.Events[index], mayOmit)
		}
		if facts[index].Shape&wanted != 0 {
			cursor.Index = index
			s.State.Observe(pass, batch.Events[index])
		}
	}
	return next
}

// trackNeed counts an event against the detector's Need. It returns false once no
// further event of the batch can make a difference.
func (s *DetectorState) trackNeed(event *detectors.Event, mayOmit bool) (isOpen bool) {
	need := &s.detector.Need
	canBeMissed := need.Missed != nil
	// If the need cannot be missed, one event that meets it is enough.
	looksForMet := need.Met != nil && (s.NeedMet == 0 || canBeMissed)
	if looksForMet && need.Met(event) {
		s.NeedMet++
	}
	if canBeMissed && need.Missed(event) {
		s.NeedMissed++
	}
	looksForOmitted := mayOmit && !s.OmittedSeen
	if looksForOmitted && event.Request != nil {
		s.OmittedSeen = need.Omitted.Shows(event.Request)
	}
	return looksForMet || canBeMissed || looksForOmitted
}

// mayOmit reports whether the cluster's distribution leaves out some of what the detector needs.
func (s *DetectorState) mayOmit() bool {
	omitted := s.detector.Need.Omitted
	return omitted != nil && slices.Contains(omitted.Distributions, s.distribution())
}

// Settle records that no event from before the cluster's latest is still to come.
// It reports whether that moved the settled time.
func (s *DetectorState) Settle() bool {
	before := s.SettledUntil
	s.SettledUntil = max(before, s.Clock.horizon())
	return s.SettledUntil > before
}

func (s *DetectorState) newPass() *detectors.Pass {
	now := s.Clock.now()
	return &detectors.Pass{
		Now:     time.UnixMicro(now),
		Settled: time.UnixMicro(max(s.SettledUntil, now-detectors.Disorder.Microseconds())),
	}
}

// Cluster describes the cluster as far as it has been seen, without the detector's verdict.
func (s *DetectorState) Cluster() *auditsiftv1.Cluster {
	cluster := &auditsiftv1.Cluster{Name: s.cluster, Labels: s.labels(), Input: s.Input}
	if len(s.Clock) > 0 {
		cluster.FirstEvent = timestamppb.New(time.UnixMicro(s.firstEvent()))
		cluster.LastEvent = timestamppb.New(time.UnixMicro(s.Clock.now()))
	}
	return cluster
}

// firstEvent returns the time at which the input starts, and prefers the start of the audit
// log. A must-gather's pod logs can reach days further back, and every chronic loop would
// then seem to have begun at the moment when the audit log does.
func (s *DetectorState) firstEvent() int64 {
	start := s.Clock.start()
	for _, requests := range s.Requests.Buckets {
		if requests.Last >= start && requests.First <= s.Clock.now() {
			return max(start, requests.First)
		}
	}
	return start
}
