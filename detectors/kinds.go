package detectors

import "github.com/auditsift/auditsift/detectors/internal/shape"

// EventKinds is a set of kinds of event. Log lines are one kind, and requests are
// divided into kinds by their verb and outcome. Join sets with the | operator.
// [Selector.Kinds] gives the set for some requests, as in Verb.Is("get").Kinds().
type EventKinds uint64

const (
	// AllEvents holds every kind of event.
	AllEvents = EventKinds(shape.All)
	// LogLines holds every event that is not a request: log lines, and the objects of manifests.
	LogLines = EventKinds(shape.LogLine)
)

// SelectiveState is a State that declares which events it reads, so that the driver
// can skip the others cheaply. Any other State is given every event.
//
// This is only a way to save time. A State that wraps a SelectiveState need not be
// one itself, so Observe must still ignore the events that it has no use for.
type SelectiveState interface {
	State
	// Reads returns the kinds of event that Observe must be given. The result must never change.
	Reads() EventKinds
}
