package loops

import (
	"cmp"
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Loop is one component's repeats of one request. Healthy traffic has thousands of loops
// in each cluster, so the size of this struct decides a fleet's memory.
type Loop struct {
	Subject
	Series
	// Instances counts the component's instances that sent the requests.
	Instances Sketch

	samples packedSamples
	group   *group
	// notes is nil for most loops.
	notes *Notes
	// minutesBeforeEviction is how many minutes had had requests when the table last
	// evicted this loop's key. It is 0 if the key was never evicted.
	minutesBeforeEviction uint8
	// Lossy is set if the loop may have been evicted before, so that its count may be too low.
	Lossy bool
}

// Notes are the facts that only some loops have. They are kept apart to keep a Loop small.
type Notes struct {
	// Variants counts the different values of the pattern's Variant.
	Variants Sketch `json:"variants"`
	// Details are the latest few, oldest first.
	Details []Detail `json:"details"`
	// Callers are a few of the components that sent the requests, if the pattern blames another.
	Callers []string `json:"callers"`
	// Proved is the component blamed for a fault whose minutes the loop no longer keeps.
	// Once it is set, the loop stays a fault.
	Proved string `json:"blamed"`
}

var noNotes Notes

// Notes returns the loop's notes. The caller must not change them, because all loops
// without notes share one empty value.
func (l *Loop) Notes() *Notes { return cmp.Or(l.notes, &noNotes) }

func (l *Loop) writableNotes() *Notes {
	if l.notes == nil {
		l.notes = new(Notes)
	}
	return l.notes
}

// CompareBusiest puts the loop with the most requests first. It breaks a tie by the
// loops' values and then their keys, so the order does not depend on that of arrival.
func CompareBusiest(a, b *Loop) int {
	if a.Count != b.Count {
		return cmp.Compare(b.Count, a.Count)
	}
	valuesA, valuesB := a.valueReader(), b.valueReader()
	for valuesA.Rest != "" && valuesB.Rest != "" {
		if order := cmp.Compare(valuesA.Text(), valuesB.Text()); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(valuesA.Rest), len(valuesB.Rest)), cmp.Compare(a.Key, b.Key))
}

// Samples returns the loop's first two requests and its last two, in order of time.
func (l *Loop) Samples() []Sample { return l.samples.unpack(make([]Sample, 0, maxSamples)) }

// addSample must be called before the request is added to the series.
func (l *Loop) addSample(event *auditsiftv1.Event) {
	sample := sampleOf(event)
	if sample.Time > l.Last() {
		l.samples = l.samples.withLatest(&sample)
	} else {
		l.samples = l.samples.with(&sample)
	}
}

// AddVariant counts a value of the pattern's Variant.
func (l *Loop) AddVariant(value string) {
	notes := l.writableNotes()
	notes.Variants = notes.Variants.With(value)
}

// AddCaller notes a component that sent a request. The loop keeps the few callers whose
// names sort first, so the result does not depend on the order of arrival.
func (l *Loop) AddCaller(component string) {
	const maxCallers = 32
	notes := l.writableNotes()
	notes.Callers = keepSmallest(notes.Callers, component, maxCallers)
}

// Detail is a detector's description of one request.
type Detail struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
}

const maxDetails = 3

// WantsDetail reports whether a detail of a request at this time is worth working out.
// A loop that is alone in its group wants none. Any other loop wants one if it has too
// few, or if the request is later than its oldest detail and in a minute that has none.
func (l *Loop) WantsDetail(at int64) bool {
	if len(l.group.loops) == 1 {
		return false
	}
	details := l.Notes().Details
	if len(details) < maxDetails {
		return true
	}
	inSameMinute := func(d Detail) bool { return d.Time/minuteMicros == at/minuteMicros }
	return at > details[0].Time && !slices.ContainsFunc(details, inSameMinute)
}

// AddDetail adds a detail, and drops the oldest if the loop then has too many.
func (l *Loop) AddDetail(at int64, text string) {
	notes := l.writableNotes()
	index, _ := slices.BinarySearchFunc(notes.Details, at, func(d Detail, at int64) int { return cmp.Compare(d.Time, at) })
	notes.Details = slices.Insert(notes.Details, index, Detail{at, text})
	notes.Details = slices.Delete(notes.Details, 0, max(0, len(notes.Details)-maxDetails))
}
