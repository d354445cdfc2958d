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

// Selection tells [Select] which audit records to pick, and what to do with them. It sees records of every stage.
// In each of its functions, whole is the record's own JSON without any credentials, and is valid only during the call.
type Selection struct {
	// Keep is called for each record as the record is read, and reports whether to keep it. Keep can change the event.
	Keep func(event *auditsiftv1.Event, whole []byte) bool
	// Where, if set, is a second filter for the records that Keep has kept.
	// A record on which Where returns an error is left out, and counted in Failures.
	Where func(event *auditsiftv1.Event, whole []byte) (bool, error)
	// Failures is filled in by Select.
	Failures Failures
	// Visit is called with the kept records, without duplicates, in the order in which their requests were received.
	Visit func(event *auditsiftv1.Event, whole []byte) error
	// Summarize, if set, appends to out everything that the caller needs of a kept record. VisitSummary is
	// then called in place of Visit, with each summary, without duplicates but in no useful order.
	Summarize    func(out []byte, event *auditsiftv1.Event) []byte
	VisitSummary func(summary []byte) error
	// NeedsWhole must be set if Visit uses whole. It makes the sort keep each record's JSON.
	NeedsWhole bool
	// IgnoresWhole can be set if no function uses whole. It makes the reading faster.
	IgnoresWhole bool
	// Concurrent can be set if Keep, Where and Summarize are safe to call on several cores at once,
	// and twice for the same record. By default one core decodes the input.
	Concurrent bool
	// AsRead makes Select call Visit as soon as each record is read, for input that may never end.
	// The records are then not sorted, and only duplicates of recent records are dropped.
	AsRead bool

	// visited holds the records that Visit has had recently. It is used only with AsRead.
	visited audit.RecentSet
}

// Failures counts the errors from [Selection.Where], and keeps the first error.
type Failures struct {
	Count int64
	First error
}

func (f *Failures) add(later Failures) {
	if later.Count > 0 {
		f.Count += later.Count
		f.First = cmp.Or(f.First, later.First)
	}
}

// Select reads paths as [Read] does, and passes their audit records through a selection.
// It returns the notes on what was skipped. It fails if the input has no audit records.
func Select(ctx context.Context, paths []string, options Options, selection *Selection) (notes []string, err error) {
	recording, err := newFileReader(ctx, options, selection).readPaths(ctx, paths)
	if err != nil {
		return nil, err
	}
	defer recording.Close()
	c := recording.collector
	if c.auditRecordCount() == 0 {
		return nil, errors.New("no Kubernetes audit events in the input, only log lines")
	}
	err = c.drain(func(next *record) error {
		if selection.Summarize != nil {
			return selection.VisitSummary(next.content)
		}
		storage := new(eventStorage)
		whole, err := c.decodeRecord(next, storage)
		if err != nil {
			return err
		}
		return selection.Visit(&storage.Event, whole)
	})
	return recording.Notes(), err
}

// keeps reports whether an event is an audit record that passes Keep and Where. It adds an error from Where to failures.
func (s *Selection) keeps(event *auditsiftv1.Event, whole []byte, failures *Failures) bool {
	if event.Request == nil || !s.Keep(event, whole) {
		return false
	}
	if s.Where == nil {
		return true
	}
	holds, err := s.Where(event, whole)
	if err != nil {
		// The error's text is copied because it can point into the read buffer.
		failures.add(Failures{Count: 1, First: errors.New(strings.Clone(err.Error()))})
		return false
	}
	return holds
}

// visitAsRead counts an event and, if the selection keeps it, passes it straight to Visit without sorting it.
func (c *collector) visitAsRead(from decode.Origin, event *auditsiftv1.Event, whole []byte) error {
	selection := c.selection
	origin := c.census.Origin(from)
	event.Source = origin.EventSource
	c.single.Reset()
	c.single.count.Add(event)
	if err := c.single.Join(from, 0); err != nil {
		return err
	}
	if !selection.keeps(event, whole, &selection.Failures) {
		return nil
	}
	isNew := selection.visited.Add(event)
	if !isNew {
		c.skips.add(reasonDuplicate, origin.Source, event.Line)
		return nil
	}
	if err := selection.Visit(event, whole); err != nil {
		return source.Fatal{Cause: err}
	}
	return nil
}
