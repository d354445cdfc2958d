package loops

import (
	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Subject says which component and which request a loop counts.
type Subject struct {
	// Key identifies the loop in its table.
	Key uint64
	// Group is the key shared by the loops that are judged together.
	Group uint64
	// names holds the component and then the values, each written by [pack.Text].
	names string
	Kind  auditsiftv1.ComponentKind
	// Pattern is the index of the detector's pattern that the requests match.
	Pattern uint16
	// Excuses is set for a loop that is no fault itself, and without which the rest of
	// its group would look worse.
	Excuses bool
}

// Name sets the subject's component, and the values of its pattern's fields. It copies them.
func (s *Subject) Name(component string, values []string) {
	var buffer [256]byte
	names := pack.Text(buffer[:0], component)
	for _, value := range values {
		names = pack.Text(names, value)
	}
	s.names = string(names)
}

// Component returns the component that the requests are counted for.
func (s *Subject) Component() string {
	from := pack.Reader[string]{Rest: s.names}
	return from.Text()
}

// valueReader returns a reader that is at the first value.
func (s *Subject) valueReader() pack.Reader[string] {
	from := pack.Reader[string]{Rest: s.names}
	from.Text() // Skip the component.
	return from
}

// Values returns the values of the pattern's fields.
func (s *Subject) Values() (values []string) {
	from := s.valueReader()
	for from.Rest != "" {
		values = append(values, from.Text())
	}
	return values
}

// Value returns one of [Subject.Values] without allocating.
func (s *Subject) Value(index int) string {
	from := s.valueReader()
	for range index {
		from.Text()
	}
	return from.Text()
}
