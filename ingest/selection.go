package ingest

import (
	"context"
	"errors"

	"github.com/auditsift/auditsift/ingest/internal/fleet"
	"github.com/auditsift/auditsift/internal/recent"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Selection picks audit records, of every stage. With each comes its own JSON,
// less any credentials, which is valid during the call.
type Selection struct {
	// Keep is asked of each record as it is read. It can change the event.
	Keep func(event *auditsiftv1.Event, whole []byte) bool
	// Visit takes the kept records in the order in which their requests were
	// received, without copies.
	Visit func(event *auditsiftv1.Event, whole []byte) error
	// NeedsWhole is set if Visit uses the JSON.
	NeedsWhole bool
	// AsRead makes Visit take each record at once instead, for input that may never
	// end. Only copies of recent records are then dropped.
	AsRead bool

	visited recent.Set
}

// Select reads as [Read] does, and returns the notes on what was skipped.
func Select(ctx context.Context, paths []string, options Options, selection *Selection) (notes []string, err error) {
	recording, err := newReader(ctx, options, fileSortBudget, selection).readPaths(ctx, paths)
	if err != nil {
		return nil, err
	}
	defer recording.Close()
	if recording.collected.count((*auditsiftv1.Input).GetEvents) == 0 {
		return nil, errors.New("no Kubernetes audit events in the input, only log lines")
	}
	err = recording.collected.drain(func(_ []byte, next item) error { return selection.Visit(next.event, next.whole) })
	return recording.Notes(), err
}

func (c *collector) selectEvent(origin *fleet.Origin, event *auditsiftv1.Event, whole []byte) error {
	switch s := c.selection; {
	case event.Request == nil || !s.Keep(event, whole):
		return nil
	case s.AsRead && s.visited.Add(event):
		return s.Visit(event, whole)
	case s.AsRead:
		c.note(duplicate, origin.Source, event.Line)
		return nil
	case !s.NeedsWhole:
		whole = nil
	}
	return c.add(c.dated, item{origin, event, whole}, event.TimeMicros-event.Request.LatencyMicros)
}
