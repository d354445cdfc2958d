package shape

import (
	"sync"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Declared is a fact that a detector's author has declared, beyond the built-in [Facts].
type Declared[T any] struct {
	// Shapes are the events for which the fact is shared.
	Shapes  Set
	Compute func(*auditsiftv1.Event) T
}

// column holds one declared fact for the events of one batch. The first detector
// to ask fills the whole column, so that detectors which run side by side wait for
// one another once for each batch, and not at every event.
type column[T any] struct {
	fillOnce sync.Once
	// values is by the event's index. It is shorter than the batch if Compute panicked.
	values []T
}

// Of returns the fact's value for an event.
func (d *Declared[T]) Of(cursor *Cursor, event *auditsiftv1.Event) T {
	if !cursor.isAt(event) || cursor.Batch.Facts[cursor.Index].Shape&d.Shapes == 0 {
		return d.Compute(event)
	}
	values := d.valuesIn(cursor.Batch)
	if cursor.Index >= len(values) {
		return d.Compute(event)
	}
	return values[cursor.Index]
}

func (d *Declared[T]) valuesIn(batch *Batch) []T {
	stored, found := batch.columns.Load(d)
	if !found {
		stored, _ = batch.columns.LoadOrStore(d, new(column[T]))
	}
	shared, _ := stored.(*column[T])
	shared.fillOnce.Do(func() { shared.values = d.computeAll(batch) })
	return shared.values
}

// computeAll stops at an event on which Compute panics. Of raises that panic again
// in each detector that asks about that event, where the engine counts it.
func (d *Declared[T]) computeAll(batch *Batch) (values []T) {
	defer func() { _ = recover() }()
	values = make([]T, 0, len(batch.events))
	for i, event := range batch.events {
		var value T
		if batch.Facts[i].Shape&d.Shapes != 0 {
			value = d.Compute(event)
		}
		values = append(values, value)
	}
	return values
}
