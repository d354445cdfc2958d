package shape

import (
	"cmp"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Facts are what is worked out of an event once, for all the detectors that count it.
type Facts struct {
	Class Set
	// Identity is the same in copies of an event. It is 0 if there can be none.
	Identity uint64
	// Sender is a hash of its [Instance].
	Sender uint32
	// Signs are the kinds of message that a log line is.
	Signs logline.Signs
}

// FactsOf takes noCopies as a driver's Pass has it.
func FactsOf(event *auditsiftv1.Event, noCopies bool) Facts {
	facts := Facts{Class: Of(event.Request)}
	if !noCopies {
		facts.Identity = audit.Identity(event).Lo
	}
	if event.Request != nil {
		facts.Sender = uint32(xxh3.HashString(Instance(event.Request)))
	} else if event.Log != nil {
		facts.Signs = logline.SignsOf(event.Log)
	}
	return facts
}

// Instance tells one running copy of a component from another.
func Instance(r *auditsiftv1.Request) string {
	if r.ComponentKind == auditsiftv1.ComponentKind_COMPONENT_KIND_KUBELET {
		return r.Username
	}
	return cmp.Or(r.Pod, r.SourceIp)
}
