// Package sources lets a detector of the audit log also read pod logs and OpenShift's
// APIRequestCounts, and still give one finding for each component. The detector then
// finds its fault in a must-gather that has no audit log too.
//
// Start with [Join]. Package invalidrequest is a short example.
package sources

import (
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/requestcounts"
)

// Others are the sources that a detector reads beside the audit log. Each is optional.
type Others struct {
	// RequestCounts is the NewState of a [requestcounts.Rule].
	RequestCounts requestcounts.State
	// PodLogs is the NewState of a podlog.Rule.
	PodLogs detectors.State
}

// Join returns a State that feeds each event to the state of its source. auditLog must come
// from a [detectors.Tally] or from [detectors.CountLoops], and Join panics otherwise.
//
// For each component, the State reports the finding of the source that says most: the audit
// log, then APIRequestCounts, then pod logs. A later source wins only if it shows the fault
// over a day more recently. Findings must therefore have no Template.
//
// The State is stored as the tally is, with further keys. A detector can therefore gain a
// source without a new StateVersion.
func Join(auditLog detectors.State, others Others) detectors.State {
	tally, isTally := auditLog.(*detectors.TallyState)
	if !isTally {
		panic("sources: Join needs the State of a detectors.Tally")
	}
	return &state{TallyState: tally, RequestCounts: others.RequestCounts, PodLogs: others.PodLogs}
}

// Source names one of [Others], for [Need].
type Source int

// The sources beside the audit log.
const (
	PodLogs Source = iota
	RequestCounts
)

// Need returns the need for an audit log, with advice that says how little the detector
// sees in its other sources alone.
func Need(other Source, more ...Source) detectors.Need {
	seen := []string{other.shows()}
	for _, source := range more {
		seen = append(seen, source.shows())
	}
	need := detectors.NeedAuditLog()
	need.Advice = "Without them it sees only " + strings.Join(seen, ", and ") + ". " + need.Advice
	return need
}

func (s Source) shows() string {
	if s == RequestCounts {
		return "what OpenShift's APIRequestCounts show"
	}
	return "what pods quote in their logs"
}

// state is the State that Join returns. Its interfaces hold pointers, which encoding/json loads stored state into.
type state struct {
	*detectors.TallyState

	RequestCounts detectors.State `json:"counts,omitempty"`
	PodLogs       detectors.State `json:"logs,omitempty"`
}

// Reads returns log lines, and the requests that the tally's patterns can match.
func (s *state) Reads() detectors.EventKinds { return s.TallyState.Reads() | detectors.LogLines }

func (s *state) Observe(pass *detectors.Pass, event *detectors.Event) {
	if s.RequestCounts != nil {
		s.RequestCounts.Observe(pass, event)
	}
	if event.Request != nil {
		s.TallyState.Observe(pass, event)
	} else if s.PodLogs != nil {
		s.PodLogs.Observe(pass, event)
	}
}

func (s *state) Report(pass *detectors.Pass) {
	const muchLater = 24 * time.Hour
	best := map[string]*detectors.Finding{}
	var dropped int64

	collect := *pass
	collect.Overflowed = func(count int64) { dropped += count }
	collect.Report = func(f *detectors.Finding) {
		known := best[f.Component]
		if known == nil || f.LastSeen.AsTime().Sub(known.LastSeen.AsTime()) > muchLater {
			best[f.Component] = f
		}
	}
	for _, source := range []detectors.State{s.TallyState, s.RequestCounts, s.PodLogs} {
		if source != nil {
			source.Report(&collect)
		}
	}

	pass.Overflowed(dropped)
	for _, f := range best {
		pass.Report(f)
	}
}
