// Package spill sorts any number of records by key, in bounded memory.
package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

// Sorter holds records in memory up to a budget, and writes sorted runs to a
// temporary file beyond it, one at a time in the background. Records with equal
// keys stay in the order added.
type Sorter struct {
	budget         int
	filling, spare *heap
	// writing gives the outcome of the run under way, which owns spare and all below.
	writing chan error
	file    *TempFile
	size    int64
	runs    []*run
	blocks  blockWriter
}

// heap is records in the order added, and their places in the order of their keys.
type heap struct {
	// arena holds each record as a run does: its key and then its value, as packed texts.
	arena []byte
	spans []span
	// isJumbled is set if spans are still to be sorted.
	isJumbled bool
}

// span repeats the key's first bytes, since they decide nearly every comparison.
type span struct {
	prefix     uint64
	start, end int
}

const spanBytes = 24

func prefixOf(key []byte) uint64 {
	if len(key) < 8 {
		key = append(make([]byte, 0, 8), key...)[:8]
	}
	return binary.BigEndian.Uint64(key)
}

// heaps spares a service a new one for each request.
var heaps = sync.Pool{New: func() any { return new(heap) }}

// NewSorter takes its budget in bytes. It holds up to twice that.
func NewSorter(budget int) *Sorter { return &Sorter{budget: budget} }

// Add copies a record. It fails only if the temporary file cannot be written.
func (s *Sorter) Add(key, value []byte) error {
	if s.filling == nil {
		s.filling, _ = heaps.Get().(*heap)
	}
	h := s.filling
	if need := len(key) + len(value) + 2*binary.MaxVarintLen64; cap(h.arena)-len(h.arena) < need {
		// append's own steps would copy a large arena many times.
		h.arena = slices.Grow(h.arena, max(need, min(3*len(h.arena), s.budget-len(h.arena))))
	}
	if h.add(key, value); len(h.arena)+spanBytes*len(h.spans) < s.budget {
		return nil
	}
	if err := s.awaitRun(); err != nil {
		return err
	}
	if s.file == nil {
		file, err := CreateTempFile()
		if err != nil {
			return err
		}
		s.file = file
	}
	// A merge can hold a block for each run, so a very large input gets longer ones.
	const runsPerBudget = 512
	if len(s.runs)%runsPerBudget == runsPerBudget-1 {
		s.budget *= 2
	}
	s.filling, s.spare, s.writing = s.spare, h, make(chan error, 1)
	go func(outcome chan<- error) { outcome <- s.writeRun(h) }(s.writing)
	return nil
}

// add keeps the spans in order for as long as records come nearly so, as a log's do.
func (h *heap) add(key, value []byte) {
	const furthest = 32
	start := len(h.arena)
	h.arena = pack.Text(pack.Text(h.arena, key), value)
	h.spans = append(h.spans, span{prefixOf(key), start, len(h.arena)})
	for i := len(h.spans) - 1; !h.isJumbled && i > 0 && h.compare(h.spans[i-1], h.spans[i]) > 0; i-- {
		h.spans[i-1], h.spans[i], h.isJumbled = h.spans[i], h.spans[i-1], len(h.spans)-i > furthest
	}
}

func (h *heap) compare(a, b span) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return cmp.Or(bytes.Compare(h.key(a), h.key(b)), a.start-b.start)
}

func (h *heap) key(of span) []byte { return (&pack.Reader[[]byte]{Rest: h.arena[of.start:]}).Text() }

func (h *heap) sort() {
	if h.isJumbled {
		slices.SortFunc(h.spans, h.compare)
	}
}

func (h *heap) empty() { h.arena, h.spans, h.isJumbled = h.arena[:0], h.spans[:0], false }

func (s *Sorter) awaitRun() error {
	if s.writing == nil {
		return nil
	}
	err := <-s.writing
	if s.writing = nil; err != nil {
		return fmt.Errorf("sorting on disk: %w", err)
	}
	return nil
}

// Drain visits every record in order of key, and can be called once. Its key and value
// are valid until visit returns.
func (s *Sorter) Drain(visit func(key, value []byte) error) error {
	if err := s.awaitRun(); err != nil {
		return err
	}
	h := cmp.Or(s.filling, new(heap))
	if len(s.runs) > 0 {
		if s.filling, s.spare = nil, nil; len(h.spans) > 0 {
			if err := s.writeRun(h); err != nil {
				return fmt.Errorf("sorting on disk: %w", err)
			}
		}
		return s.merge(visit)
	}
	h.sort()
	for _, each := range h.spans {
		record := pack.Reader[[]byte]{Rest: h.arena[each.start:each.end]}
		if err := visit(record.Text(), record.Text()); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the temporary file. Nothing is lost if that fails.
func (s *Sorter) Close() {
	_ = s.awaitRun() // Its records are of no further use.
	if s.file != nil {
		_ = s.file.Close()
	}
	const worthKeeping = 1 << 20
	if h := s.filling; h != nil && cap(h.arena) <= worthKeeping {
		h.empty()
		heaps.Put(h)
	}
	s.filling, s.spare = nil, nil
}
