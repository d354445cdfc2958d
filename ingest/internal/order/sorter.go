// Package order sorts any number of events by time and drops copies, in bounded
// memory.
package order

import (
	"bufio"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/ingest/internal/scratch"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	// eventOverhead is about what an event's structs take beyond its text.
	eventOverhead = 500
	// spillBlock is small because a merge holds one for every run.
	spillBlock = 32 << 10
)

// Sorter holds events in memory up to a budget, and spills sorted runs to a
// temporary file beyond it.
type Sorter struct {
	budget, held int
	events       []*auditsiftv1.Event
	spill        *scratch.File
	runEnds      []int64
}

// NewSorter takes its budget in bytes.
func NewSorter(budget int) *Sorter { return &Sorter{budget: budget} }

// Add fails only if the temporary file cannot be written.
func (s *Sorter) Add(event *auditsiftv1.Event) error {
	s.events = append(s.events, event)
	if s.held += eventOverhead + proto.Size(event); s.held < s.budget {
		return nil
	}
	if err := s.writeRun(); err != nil {
		return fmt.Errorf("sorting on disk: %w", err)
	}
	clear(s.events)
	s.events, s.held = s.events[:0], 0
	return nil
}

func (s *Sorter) writeRun() (err error) {
	if s.spill == nil {
		if s.spill, err = scratch.Create(); err != nil {
			return err
		}
	}
	slices.SortFunc(s.events, compare)
	run := s2.NewWriter(s.spill, s2.WriterBlockSize(spillBlock), s2.WriterConcurrency(1))
	for _, event := range s.events {
		if _, err := protodelim.MarshalTo(run, event); err != nil {
			return err
		}
	}
	if err := run.Close(); err != nil {
		return err
	}
	end, err := s.spill.Seek(0, io.SeekCurrent)
	s.runEnds = append(s.runEnds, end)
	return err
}

// Drain visits each distinct event in time order, and returns how many copies
// it dropped. It can be called once.
func (s *Sorter) Drain(visit func(*auditsiftv1.Event) error) (copies int64, err error) {
	var runs runHeap
	for _, next := range s.runs() {
		event, err := next()
		if err != nil {
			return 0, err
		}
		if event != nil {
			runs = append(runs, run{event, next})
		}
	}
	heap.Init(&runs)
	var previous *auditsiftv1.Event
	for len(runs) > 0 {
		event := runs[0].head
		if runs[0].head, err = runs[0].next(); err != nil {
			return copies, err
		}
		if runs[0].head == nil {
			heap.Pop(&runs)
		} else {
			heap.Fix(&runs, 0)
		}
		if previous != nil && compareIdentity(previous, event) == 0 {
			copies++
			continue
		}
		previous = event
		if err := visit(event); err != nil {
			return copies, err
		}
	}
	return copies, nil
}

// Close frees the temporary file.
func (s *Sorter) Close() error {
	if s.spill == nil {
		return nil
	}
	return s.spill.Close()
}

// A cursor returns a run's next event, or nil at its end.
type cursor func() (*auditsiftv1.Event, error)

func (s *Sorter) runs() []cursor {
	slices.SortFunc(s.events, compare)
	cursors := []cursor{func() (event *auditsiftv1.Event, _ error) {
		if len(s.events) > 0 {
			event, s.events[0], s.events = s.events[0], nil, s.events[1:]
		}
		return event, nil
	}}
	start := int64(0)
	for _, end := range s.runEnds {
		section := io.NewSectionReader(s.spill, start, end-start)
		content := bufio.NewReader(s2.NewReader(section, s2.ReaderMaxBlockSize(spillBlock)))
		cursors = append(cursors, func() (*auditsiftv1.Event, error) {
			event := new(auditsiftv1.Event)
			if err := protodelim.UnmarshalFrom(content, event); errors.Is(err, io.EOF) {
				return nil, nil
			} else if err != nil {
				return nil, fmt.Errorf("sorting on disk: %w", err)
			}
			return event, nil
		})
		start = end
	}
	return cursors
}

type run struct {
	head *auditsiftv1.Event
	next cursor
}

type runHeap []run

func (h *runHeap) Len() int           { return len(*h) }
func (h *runHeap) Less(i, j int) bool { return compare((*h)[i].head, (*h)[j].head) < 0 }
func (h *runHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runHeap) Push(any)           { panic("order: runs are never added to a merge") }

func (h *runHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
