// Package sources lets a detector of the audit log read pod logs and APIRequestCounts
// too, and still give one finding for each component.
package sources

import (
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/hourly"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
)

// state has the JSON of a Tally's own State, with further fields. A state that
// was stored before its detector had those sources therefore still loads.
type state struct {
	*detectors.TallyState

	Counts *hourly.Counts   `json:"counts,omitempty"`
	Logs   *podlog.Messages `json:"logs,omitempty"`
}

// Join returns the State of several sources. counts and logs can be nil.
func Join(requests detectors.State, counts *hourly.Counts, logs *podlog.Rule) detectors.State {
	tallied, _ := requests.(*detectors.TallyState) // Engine.Check reports the panic that any other State causes.
	joined := &state{TallyState: tallied, Counts: counts}
	if logs != nil {
		joined.Logs = logs.NewState()
	}
	return joined
}

// Need is the audit log, without which the other sources show only a part.
func Need(others string) detectors.Need {
	need := detectors.NeedAuditLog()
	need.Advice = "Without them it sees only " + others + ". " + need.Advice
	return need
}

// The other sources, for [Need].
const (
	Quoted  = "what pods quote in their logs"
	Counted = "what OpenShift's APIRequestCounts show"
)

func (s *state) Reads() detectors.EventKinds { return s.TallyState.Reads() | detectors.LogLines }

func (s *state) Observe(pass *detectors.Pass, event *detectors.Event) {
	if event.Request != nil {
		s.TallyState.Observe(pass, event)
		if s.Counts != nil {
			s.Counts.ObserveRequest(event.Request)
		}
		return
	}
	if s.Counts != nil {
		s.Counts.Observe(event)
	}
	if s.Logs != nil {
		s.Logs.Observe(pass, event)
	}
}

// Report prefers the source that says most, unless what it shows ended long before what another does.
func (s *state) Report(pass *detectors.Pass) {
	best := map[string]*detectors.Finding{}
	offer := func(findings ...*detectors.Finding) {
		for _, f := range findings {
			if known := best[f.Component]; known == nil || f.LastSeen.AsTime().Sub(known.LastSeen.AsTime()) > 24*time.Hour {
				best[f.Component] = f
			}
		}
	}
	var dropped int64
	ofRequests := *pass
	ofRequests.Report = func(f *detectors.Finding) { offer(f) }
	ofRequests.Overflowed = func(keys int64) { dropped += keys }
	s.TallyState.Report(&ofRequests)
	if s.Counts != nil {
		offer(s.Counts.Findings(pass)...)
		dropped += s.Counts.Dropped
	}
	if s.Logs != nil {
		offer(s.Logs.Findings(pass)...)
		dropped += s.Logs.Evicted
	}
	pass.Overflowed(dropped)
	for _, f := range best {
		pass.Report(f)
	}
}
