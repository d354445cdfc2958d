package shape

import (
	"cmp"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Facts are the values that the engine works out for every event, once for all detectors.
type Facts struct {
	// Shape has the one bit that stands for the event's verb and outcome.
	Shape Set
	// Identity is the same in all copies of an event. It is 0 if the driver passes no copies.
	Identity uint64
	// Sender is a hash of a request's [Instance].
	Sender uint32
}

func factsOf(event *auditsiftv1.Event, noCopies bool) Facts {
	facts := Facts{Shape: Of(event.Request)}
	if !noCopies {
		facts.Identity = audit.Identity(event).Lo
	}
	if event.Request != nil {
		facts.Sender = uint32(xxh3.HashString(Instance(event.Request)))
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

// Batch holds the facts of a batch's events. Several detectors can read it at
// the same time, each through a [Cursor] of its own.
type Batch struct {
	// Facts has an element for each event, in the same order.
	Facts []Facts

	events   []*auditsiftv1.Event
	noCopies bool
	// columns maps a *Declared[T] to its *column[T].
	columns sync.Map
}

// NewBatch works out the events' [Facts]. noCopies says that the driver never passes an event twice.
func NewBatch(events []*auditsiftv1.Event, noCopies bool) *Batch {
	batch := &Batch{Facts: make([]Facts, len(events)), events: events, noCopies: noCopies}
	for i, event := range events {
		batch.Facts[i] = factsOf(event, noCopies)
	}
	return batch
}

// Cursor points at the event of a batch that a detector is observing. A nil
// Cursor is valid, and so is a question about any other event: the answer is then
// worked out on the spot.
type Cursor struct {
	Batch *Batch
	Index int
}

func (c *Cursor) isAt(event *auditsiftv1.Event) bool {
	return c != nil && c.Batch.events[c.Index] == event
}

// FactsOf returns an event's facts. Unless noCopies is set, they include its identity.
func FactsOf(cursor *Cursor, event *auditsiftv1.Event, noCopies bool) Facts {
	if cursor.isAt(event) && (noCopies || !cursor.Batch.noCopies) {
		return cursor.Batch.Facts[cursor.Index]
	}
	return factsOf(event, noCopies)
}
