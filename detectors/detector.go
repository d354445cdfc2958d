// Package detectors is the API that a detector is written against, and the
// machinery that detectors share.
//
// A detector is one [Detector] value. It knows nothing of NATS, files or the
// wall clock: a driver (scan, the detect service or package detectortest) makes
// a [State] for each cluster, feeds it events and asks for its findings.
//
// Choose a starting point by the kind of fault:
//
//   - For one request that is repeated in vain, give a [Pattern] to [CountLoops].
//   - To weigh several kinds of request against one another, use a [Tally] with a Judge.
//   - For a sequence of different records, write a [State] that keeps a [Journal].
//
// docs/go-detectors.md in the repository walks through a whole detector.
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
	// Name identifies the detector, and consists of a-z, 0-9 and "-". The name is part
	// of every fingerprint, so it must never change.
	Name string
	// Doc is what `auditsift explain` prints: a one-line summary, then the rule,
	// what the detector stays quiet on, and the remedy.
	Doc string
	// Severity is given to findings that set none. The default is warning.
	Severity string
	// Need is what the input must hold before the absence of findings means health.
	Need Need
	// Thresholds are the values that users can set in the config file.
	Thresholds []Threshold
	// StateVersion numbers the meaning of the stored State. Raise it when a State that
	// an earlier build stored would no longer mean the same: the service then drops that
	// State and judges the retained events afresh. detectortest.CheckStateVersion tells you when.
	StateVersion int
	// Definition is for a detector that is made from data, such as a rule file. It is a
	// digest of all the data that a stored State depends on. When it differs from the
	// stored digest, the service judges the retained events afresh.
	Definition string
	// NewState returns the state for a cluster that has sent nothing yet.
	NewState func(Settings) State
}

// State is all that one detector remembers of one cluster. The service saves a State
// with encoding/json and loads it into a fresh NewState. A State must therefore be a
// pointer and keep its memory in exported fields. It must also bound that memory.
type State interface {
	// Observe is called once for each event of each batch. Events can be up to [Disorder]
	// out of order, and a shipper can send an event again in another batch. Neither
	// may change what Report says. [Tally] and [Journal] take care of both.
	Observe(*Pass, *Event)
	// Report calls Pass.Report for every finding that still holds, old findings included,
	// with at most one for each component and template. A finding that is no longer
	// reported is withdrawn. Report can be called at any time, and must change nothing.
	Report(*Pass)
}

// Disorder is how late an event can be without changing a finding.
const Disorder = 15 * time.Minute

// Pass is the link between a driver and a State. It tells the State the cluster's
// time, and has the functions through which the State reports.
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
	// Overflowed takes the number of keys or records that the State has dropped so far to
	// bound its memory. The driver shows any but 0 as a blind spot. It is nil during Observe.
	Overflowed func(dropped int64)
	// Exempt, if set, reports whether the user has excused a component's requests on
	// a target. A [Tally] leaves such requests out of its findings.
	Exempt func(component string, target *Target) bool
	// BlindSpot, if set, takes a reason why the State may have missed a fault, and advice
	// on what to do about it. Drivers set it for Report. It is nil during Observe.
	BlindSpot func(reason, advice string)
	// Facts is where the driver keeps what it has worked out about the event that is being
	// observed. [Tally], [Fact] and [Pass.Identity] read it, so a State that wraps another
	// only has to hand on the Pass, or a copy of it. Leave Facts nil in a Pass made by hand.
	Facts *shape.Cursor
}

// Need describes the input that a detector works from. The driver reports a blind
// spot until some event has met the need, and for good once any event has missed it.
// The zero Need is always met.
type Need struct {
	// What names the input. It completes the sentence "it needs …".
	What string
	// Advice tells the user how to supply the input.
	Advice string
	// Distribution, if set, is the only distribution that can have the fault. A cluster
	// whose distribution label names another has no blind spot.
	Distribution string
	// Met reports whether an event is the input that the detector needs.
	Met func(*Event) bool
	// Missed, if set, reports whether an event would have met the need if it had been
	// logged in more detail.
	Missed func(*Event) bool
	// Omitted, if set, is a part of the input that some distributions never log.
	Omitted *Omission
}

// Omission is a kind of request that some distributions leave out of their audit log. On a
// cluster of such a distribution the driver reports a blind spot, until it sees such a request.
type Omission struct {
	// What names the requests. It completes the sentence "it cannot see …".
	What string
	// Advice tells the user what to do about the omission.
	Advice string
	// Distributions are the values of the distribution label whose clusters omit the requests.
	Distributions []string
	// Shows reports whether a request is of the omitted kind.
	Shows func(*Request) bool
}

// NeedAuditLog returns the Need that an audit log at any level meets.
func NeedAuditLog() Need {
	return Need{
		What:   "audit events, at level Metadata or above",
		Advice: "Add the API server's audit log. On OpenShift: oc adm must-gather -- /usr/bin/gather_audit_logs",
		Met:    func(event *Event) bool { return event.Request != nil },
	}
}
