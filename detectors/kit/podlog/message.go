package podlog

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Key says what a log line is counted as. Lines with the same Component, Template and
// Variant are one [Message], or one [Journal].
type Key struct {
	// Component is who is at fault, which need not be who wrote the line.
	Component string `json:"component"`
	// Template, if set, tells apart several findings about one component. A [Rule] reports
	// one finding for each Component and Template, and both go into its fingerprint.
	Template string `json:"template,omitempty"`
	// Variant, if set, tells apart messages that are judged separately but reported together.
	Variant string `json:"variant,omitempty"`
	// Object, if set, names what the line is about, so that a [Rule] can also judge each
	// object's lines on their own. It is not kept in the key: see [Message.Objects].
	Object string `json:"-"`
}

// clone returns the key without its Object. Its strings no longer keep a whole batch of events in memory.
func (k Key) clone() Key {
	return Key{Component: strings.Clone(k.Component), Template: strings.Clone(k.Template), Variant: strings.Clone(k.Variant)}
}

// Message is all the lines that a [Rule] has counted under one [Key]. It is valid only
// during the call that it is given to.
type Message struct {
	Key

	counted *counter
}

// Count returns the number of the message's lines.
func (m Message) Count() int64 { return m.counted.Count }

// Latest returns the message's last line, with only its time, message, template, level,
// component, account and pod. A long message is cut short.
func (m Message) Latest() Line { return m.counted.Last.line() }

// Replicas returns how many pods or nodes wrote the message: exactly up to 32, and roughly beyond.
func (m Message) Replicas() int { return int(min(m.counted.Instances.Estimate(), float64(m.Count()))) }

// InStepWith reports whether two messages of one component began and ended together and
// have about as many lines, as when one failure is logged twice.
func (m Message) InStepWith(other Message) bool {
	const near = int64(2 * time.Second / time.Microsecond)
	distance := func(a, b int64) int64 { return max(a-b, b-a) }
	return m.Component == other.Component &&
		distance(m.Count(), other.Count()) <= 1+m.Count()/50 &&
		distance(m.counted.First.Time, other.counted.First.Time) < near &&
		distance(m.counted.Last.Time, other.counted.Last.Time) < near
}

// Objects returns the Objects of the lines' keys, sorted by name. A message keeps only
// the few that are likeliest to be stuck.
func (m Message) Objects() []string { return m.counted.objectNames() }

// BusiestObjects returns the same names as [Message.Objects]. The object with the most
// lines since its last long pause comes first.
func (m Message) BusiestObjects() []string {
	names := m.Objects()
	lines := func(name string) int64 { return m.counted.Objects[name].lastRun().Count }
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(lines(b), lines(a)) })
	return names
}

// ObjectCount returns the number of recent lines about one of [Message.Objects]. It is 0 for any other name.
func (m Message) ObjectCount(object string) (count int64) {
	if act := m.counted.Objects[object]; act != nil {
		for _, run := range act.Runs {
			count += run.Count
		}
	}
	return count
}

// NeverSucceeds reports whether the latest lines about one of [Message.Objects] have the
// rhythm of a work queue whose retries all fail: a hot loop, or pauses that keep doubling
// or stay at their ceiling. A single success would have reset the backoff.
func (m Message) NeverSucceeds(object string) bool {
	act := m.counted.Objects[object]
	return act != nil && act.neverSucceeds()
}

// IsSporadic reports whether the latest lines about one of [Message.Objects] are single
// failures at odd times, minutes apart. A work queue would have retried each at once, so
// those retries must have succeeded.
func (m Message) IsSporadic(object string) bool {
	act := m.counted.Objects[object]
	return act != nil && act.isSporadic()
}
