package detectors

import "github.com/auditsift/auditsift/detectors/internal/shape"

// Fact is a value that several detectors derive from an event, and that is worked
// out only once for all of them. Declare a Fact as a package-level variable:
//
//	var words = detectors.NewFact(detectors.LogLines, func(event *detectors.Event) []string {
//		return strings.Fields(event.Log.Message)
//	})
//
// and read it in Observe with words.Of(pass, event).
type Fact[T any] struct{ declared shape.Declared[T] }

// NewFact declares a fact about some kinds of event. When the first detector asks for
// the fact, compute is called for every event of those kinds in the batch, so keep the
// kinds narrow. compute must depend on nothing but the event.
func NewFact[T any](kinds EventKinds, compute func(*Event) T) *Fact[T] {
	return &Fact[T]{shape.Declared[T]{Shapes: shape.Set(kinds), Compute: compute}}
}

// Of returns the fact's value for the event that is being observed. Detectors share
// the value, and must not change it. For any other event, for an event of another
// kind, or with a Pass made by hand, Of calls compute each time.
func (f *Fact[T]) Of(pass *Pass, event *Event) T { return f.declared.Of(pass.Facts, event) }

// Identity returns a hash that is the same in all copies of an event, for a State that
// looks for copies itself. If [Pass.NoCopies] is set, the result can be 0.
func (p *Pass) Identity(event *Event) uint64 {
	return shape.FactsOf(p.Facts, event, p.NoCopies).Identity
}
