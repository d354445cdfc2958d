package ingest

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Selection picks audit records, of every stage. With each comes its own JSON,
// less any credentials, which is valid during the call.
type Selection struct {
	// Keep is asked of each record as it is read. It can change the event.
	Keep func(event *auditsiftv1.Event, whole []byte) bool
	// Where, if set, is asked next. A record on which it fails is left out, and noted in Failures.
	Where    func(event *auditsiftv1.Event, whole []byte) (bool, error)
	Failures Failures
	// Visit takes the kept records in the order in which their requests were
	// received, without copies.
	Visit func(event *auditsiftv1.Event, whole []byte) error
	// Summarize, if set, appends all that is wanted of a kept record. VisitSummary then
	// takes that in place of Visit, without copies but in no useful order.
	Summarize    func(out []byte, event *auditsiftv1.Event) []byte
	VisitSummary func(summary []byte) error
	// NeedsWhole is set if Visit uses the JSON, and IgnoresWhole if nothing does.
	NeedsWhole, IgnoresWhole bool
	// Concurrent is set if Keep, Where and Summarize can be called on several cores
	// at once, and twice for one record.
	Concurrent bool
	// AsRead makes Visit take each record at once instead, for input that may never
	// end. Only copies of recent records are then dropped.
	AsRead bool

	visited audit.RecentSet
}

// Failures are those of [Selection.Where].
type Failures struct {
	Count int64
	First error
}

func (f *Failures) add(later Failures) {
	if later.Count > 0 {
		f.Count, f.First = f.Count+later.Count, cmp.Or(f.First, later.First)
	}
}

// Select reads as [Read] does, and returns the notes on what was skipped.
func Select(ctx context.Context, paths []string, options Options, selection *Selection) (notes []string, err error) {
	recording, err := newFileReader(ctx, options, selection).readPaths(ctx, paths)
	if err != nil {
		return nil, err
	}
	defer recording.Close()
	c := recording.collected
	if c.count((*auditsiftv1.Input).GetEvents) == 0 {
		return nil, errors.New("no Kubernetes audit events in the input, only log lines")
	}
	err = c.drain(func(next *record) error {
		if selection.Summarize != nil {
			return selection.VisitSummary(next.content)
		}
		room := new(unpacked)
		whole, err := c.unpack(next, room)
		if err != nil {
			return err
		}
		return selection.Visit(&room.Event, whole)
	})
	return recording.Notes(), err
}

func (s *Selection) keeps(event *auditsiftv1.Event, whole []byte, failures *Failures) bool {
	if event.Request == nil || !s.Keep(event, whole) {
		return false
	}
	if s.Where == nil {
		return true
	}
	holds, err := s.Where(event, whole)
	if err != nil {
		// Its words can point into the record.
		failures.add(Failures{1, errors.New(strings.Clone(err.Error()))})
	}
	return holds && err == nil
}

func (c *collector) visitAsRead(from decode.Origin, event *auditsiftv1.Event, whole []byte) error {
	s, origin := c.selection, c.census.Origin(from)
	c.own.Reset()
	c.own.counted.Note(event)
	event.Source = origin.EventSource
	switch err := c.own.Join(from, 0); {
	case err != nil || !s.keeps(event, whole, &s.Failures):
		return err
	case !s.visited.Add(event):
		c.note(duplicate, origin.Source, event.Line)
	default:
		if err := s.Visit(event, whole); err != nil {
			return source.Fatal{Cause: err}
		}
	}
	return nil
}
