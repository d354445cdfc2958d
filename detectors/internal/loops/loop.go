package loops

import (
	"cmp"
	"slices"

	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Loop is one component's repeats of one request. Healthy traffic has thousands in
// each cluster, so its size decides a fleet's memory.
type Loop struct {
	Subject
	Series
	Instances Sketch

	samples samples
	group   *group
	// notes is nil for most loops.
	notes *Notes
	// earlier is how many minutes the loop had had requests in when the table last evicted it.
	earlier uint8
	// Lossy is set if an eviction cannot be ruled out.
	Lossy bool
}

// Notes are what only some loops have.
type Notes struct {
	Variants Sketch   `json:"variants"`
	Details  []Detail `json:"details"`
	// Callers are a few of the components that sent the requests, where another is blamed.
	Callers []string `json:"callers"`
	// Proved is the component blamed, once minutes that made a fault are no longer kept.
	Proved string `json:"blamed"`
}

var noNotes Notes

// Notes must not be changed.
func (l *Loop) Notes() *Notes { return cmp.Or(l.notes, &noNotes) }

func (l *Loop) ownNotes() *Notes {
	if l.notes == nil {
		l.notes = new(Notes)
	}
	return l.notes
}

// Subject says what a loop is of.
type Subject struct {
	Key uint64
	// Group is the key of the loops that are judged together.
	Group uint64
	// names are the component and then the values, as packed texts.
	names   string
	Kind    auditsiftv1.ComponentKind
	Pattern uint16
	// Excuses is set if the rest of the group would look worse without this loop.
	Excuses bool
}

// Name gives the subject copies of a component, and of the values of the pattern's fields.
func (s *Subject) Name(component string, values []string) {
	var room [256]byte
	names := pack.Text(room[:0], component)
	for _, value := range values {
		names = pack.Text(names, value)
	}
	s.names = string(names)
}

// Component is whom the requests are counted for.
func (s *Subject) Component() string { return (&pack.Reader[string]{Rest: s.names}).Text() }

func (s *Subject) values() pack.Reader[string] {
	from := pack.Reader[string]{Rest: s.names}
	from.Text()
	return from
}

// Values are those of the pattern's fields.
func (s *Subject) Values() (values []string) {
	for from := s.values(); from.Rest != ""; {
		values = append(values, from.Text())
	}
	return values
}

// Value is one of them.
func (s *Subject) Value(index int) string {
	from := s.values()
	for range index {
		from.Text()
	}
	return from.Text()
}

// CompareBusiest puts the loop with the most requests first.
func CompareBusiest(a, b *Loop) int {
	if a.Count != b.Count {
		return cmp.Compare(b.Count, a.Count)
	}
	ofA, ofB := a.values(), b.values()
	for ofA.Rest != "" && ofB.Rest != "" {
		if order := cmp.Compare(ofA.Text(), ofB.Text()); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(ofA.Rest), len(ofB.Rest)), cmp.Compare(a.Key, b.Key))
}

// Samples are the first two requests and the last two.
func (l *Loop) Samples() []Sample { return l.samples.unpack(make([]Sample, 0, 2*samplesAtEachEnd)) }

// addSample must come before the request is in the series.
func (l *Loop) addSample(event *auditsiftv1.Event) {
	if sample := sampleOf(event); sample.Time > l.Last() {
		l.samples = l.samples.withLatest(&sample)
	} else {
		l.samples = l.samples.with(&sample)
	}
}

// AddVariant counts a value of the pattern's Variant.
func (l *Loop) AddVariant(value string) { l.ownNotes().Variants = l.Notes().Variants.With(value) }

// AddCaller keeps the first few by name, whatever order they come in.
func (l *Loop) AddCaller(component string) {
	const most = 32
	notes := l.ownNotes()
	if index, found := slices.BinarySearch(notes.Callers, component); !found && index < most {
		notes.Callers = slices.Insert(notes.Callers[:min(len(notes.Callers), most-1)], index, component)
	}
}

// Detail is what a detector made of one request.
type Detail struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
}

const maxDetails = 3

// WantsDetail reports whether the loop has company, and too few details or none
// from a minute this late.
func (l *Loop) WantsDetail(at int64) bool {
	if len(l.group.loops) == 1 {
		return false
	}
	details := l.Notes().Details
	return len(details) < maxDetails || at > details[0].Time &&
		!slices.ContainsFunc(details, func(d Detail) bool { return d.Time/minuteMicros == at/minuteMicros })
}

// AddDetail keeps the latest details.
func (l *Loop) AddDetail(at int64, text string) {
	notes := l.ownNotes()
	index, _ := slices.BinarySearchFunc(notes.Details, at, func(d Detail, at int64) int { return cmp.Compare(d.Time, at) })
	notes.Details = slices.Insert(notes.Details, index, Detail{at, text})
	notes.Details = slices.Delete(notes.Details, 0, max(0, len(notes.Details)-maxDetails))
}
