// Package detectors is the API that a detector is written against, and the
// machinery that detectors share.
//
// A detector is one [Detector] value. It knows nothing of NATS, files or the
// wall clock: a driver (scan, the detect service or package detectortest) makes
// a [State] for each cluster, feeds it events and asks for its findings.
//
// Most faults are one request repeated in vain, and such a detector is a
// [Pattern] given to [CountLoops]. One that weighs several kinds of request
// against one another is a [Tally] with a Judge. A fault that is a sequence of different
// records is kept in a [Journal].
package detectors

import (
	"time"

	"github.com/auditsift/auditsift/detectors/internal/shape"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// The wire contract's messages, as detectors use them. Events are shared among
// detectors and must not be changed.
type (
	// Event is one audit record or one log line.
	Event = auditsiftv1.Event
	// Request is the audit record of an Event.
	Request = auditsiftv1.Request
	// Finding is a verdict on one component.
	Finding = auditsiftv1.Finding
	// Target is an object that a Finding is about.
	Target = auditsiftv1.Target
)

// Detector describes one kind of fault.
type Detector struct {
	// Name is a-z, 0-9 and "-". It is part of every fingerprint, so it can never change.
	Name string
	// Doc is what `auditsift explain` prints: a one-line summary, then the rule,
	// what it stays quiet on and the remedy.
	Doc string
	// Severity is given to findings that set none. The default is warning.
	Severity string
	// Need is what the input must hold for silence to mean health.
	Need Need
	// Thresholds can be set in the config file.
	Thresholds []Threshold
	// StateVersion must go up when a stored State would no longer mean the same.
	// The service then judges the retained events afresh.
	StateVersion int
	// Definition is for a detector that is made from data, such as a rule file: a
	// digest of all that a stored State depends on. When it differs from the one
	// stored, the service judges the retained events afresh.
	Definition string
	// NewState returns the state for a cluster that has sent nothing yet.
	NewState func(Settings) State
}

// State is all that one detector remembers of one cluster. It is saved with
// encoding/json and loaded into a fresh NewState, so it must be a pointer, keep
// its memory in exported fields, and bound it.
type State interface {
	// Observe sees each event of each batch once. Events can be up to [Disorder]
	// out of order, and a shipper can send one again in another batch; neither
	// should change what Report says. [Tally] and [Journal] see to both.
	Observe(*Pass, *Event)
	// Report calls Pass.Report for every finding that stands, old ones included,
	// with at most one for each component and template. One that is no longer
	// reported is withdrawn. Report can be called at any time, and must change nothing.
	Report(*Pass)
}

// Disorder is how late an event can be without changing a finding.
const Disorder = 15 * time.Minute

// Pass is what a driver tells a State, and takes from it.
type Pass struct {
	// Now is the cluster's own clock, which a stray timestamp does not move.
	Now time.Time
	// Settled is the time up to which no more events are expected. A verdict that
	// rests on something not having happened waits for it.
	Settled time.Time
	// NoCopies is set if the driver never passes one event twice.
	NoCopies bool
	// Report takes a finding. The driver fills in its id, fingerprint, revision,
	// detector, state, cluster and labels. It is nil during Observe.
	Report func(*Finding)
	// Overflowed takes how many keys or records memory caps have cost so far, for
	// the driver to show as a blind spot. It is nil during Observe.
	Overflowed func(dropped int64)
	// Exempt, if set, reports whether the user has excused a component's requests on
	// a target. A [Tally] leaves those out of its findings.
	Exempt func(component string, target *Target) bool
	// BlindSpot, if set, takes a reason why the State may have missed a fault, and advice
	// on what to do about it. Drivers set it for Report. It is nil during Observe.
	BlindSpot func(reason, advice string)
	// Facts is where the driver keeps what it has worked out about the event that is being
	// observed. [Tally], [Fact] and [Pass.Identity] read it, so a State that wraps another
	// only has to hand on the Pass, or a copy of it. Leave Facts nil in a Pass made by hand.
	Facts *shape.Cursor
}

// Need describes the input that a detector works from. The driver reports a
// blind spot while no event meets it, or once any event misses it. The zero
// Need is always met.
type Need struct {
	// What completes "it needs …".
	What string
	// Advice says how to supply it.
	Advice string
	// Distribution, if set, is the only one that has the fault. A cluster whose
	// label says that it is of another has no blind spot.
	Distribution string
	// Met reports whether an event is such input.
	Met func(*Event) bool
	// Missed, if set, reports whether an event would have been, had it been
	// logged in more detail.
	Missed func(*Event) bool
	// Omitted, if set, is a part of the input that some distributions never log.
	Omitted *Omission
}

// Omission is a kind of request that some distributions leave out of their audit log. On
// a cluster of theirs the driver reports a blind spot, until a request shows otherwise.
type Omission struct {
	// What completes "it cannot see …".
	What   string
	Advice string
	// Distributions are values of the label distribution.
	Distributions []string
	// Shows reports whether a request is of that kind.
	Shows func(*Request) bool
}

// NeedAuditLog is met by an audit log at any level.
func NeedAuditLog() Need {
	return Need{
		What:   "audit events, at level Metadata or above",
		Advice: "Add the API server's audit log. On OpenShift: oc adm must-gather -- /usr/bin/gather_audit_logs",
		Met:    func(event *Event) bool { return event.Request != nil },
	}
}
