// Package spill sorts any number of records by key, in bounded memory.
package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/auditsift/auditsift/internal/scratch"
)

// block is small because a merge holds one for every run.
const block = 32 << 10

// Sorter holds records in memory up to a budget, and writes sorted runs to a
// temporary file beyond it, one at a time in the background. Records with equal
// keys stay in the order added.
type Sorter struct {
	budget         int
	filling, spare *heap
	// writing gives the outcome of the run under way, which owns spare, file and runEnds.
	writing chan error
	file    *scratch.File
	runEnds []int64
}

// heap is records in the order added.
type heap struct {
	arena []byte
	spans []span
}

// span places a record in the arena: its key, then its value. The key's first
// bytes are repeated, since they decide nearly every comparison.
type span struct {
	prefix             uint64
	start, middle, end int
}

const spanBytes = 32

// NewSorter takes its budget in bytes. It holds up to twice that.
func NewSorter(budget int) *Sorter {
	return &Sorter{budget: budget, filling: new(heap), spare: new(heap)}
}

// Add copies a record. It fails only if the temporary file cannot be written.
func (s *Sorter) Add(key, value []byte) error {
	h, start := s.filling, len(s.filling.arena)
	var prefix [8]byte
	copy(prefix[:], key)
	if need := len(key) + len(value); cap(h.arena)-start < need {
		// append's own steps would copy a large arena many times.
		h.arena = slices.Grow(h.arena, max(need, min(3*start, s.budget-start)))
	}
	h.arena = append(append(h.arena, key...), value...)
	h.spans = append(h.spans, span{binary.BigEndian.Uint64(prefix[:]), start, start + len(key), len(h.arena)})
	if len(h.arena)+spanBytes*len(h.spans) < s.budget {
		return nil
	}
	if err := s.awaitRun(); err != nil {
		return err
	}
	// A merge holds a block for each run, so a very large input gets longer ones.
	const runsPerBudget = 256
	if len(s.runEnds)%runsPerBudget == runsPerBudget-1 {
		s.budget *= 2
	}
	s.filling, s.spare, s.writing = s.spare, h, make(chan error, 1)
	go func(outcome chan<- error) { outcome <- s.writeRun(h) }(s.writing)
	return nil
}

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

func (h *heap) sort() {
	slices.SortFunc(h.spans, func(a, b span) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(h.arena[a.start:a.middle], h.arena[b.start:b.middle]), a.start-b.start, a.end-b.end)
	})
}

func (s *Sorter) writeRun(h *heap) (err error) {
	defer func() { h.arena, h.spans = h.arena[:0], h.spans[:0] }()
	if s.file == nil {
		if s.file, err = scratch.Create(); err != nil {
			return err
		}
	}
	h.sort()
	run := s2.NewWriter(s.file, s2.WriterBlockSize(block), s2.WriterConcurrency(1))
	var framed []byte
	for _, record := range h.spans {
		framed = binary.AppendUvarint(binary.AppendUvarint(framed[:0], uint64(record.middle-record.start)), uint64(record.end-record.start))
		framed = append(framed, h.arena[record.start:record.end]...)
		if _, err := run.Write(framed); err != nil {
			return err
		}
	}
	if err := run.Close(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.runEnds = append(s.runEnds, end)
	return err
}

// Drain visits every record in order of key. Its key and value are valid until visit returns.
func (s *Sorter) Drain(visit func(key, value []byte) error) error {
	if err := s.awaitRun(); err != nil {
		return err
	}
	s.spare = new(heap)
	// waiting is in reverse order, so that the run to take from is at its end.
	var waiting []*run
	enqueue := func(r *run) error {
		if err := r.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("sorting on disk: %w", err)
		}
		// Logs are mostly in order, so one run usually goes on for long.
		if len(waiting) == 0 || bytes.Compare(r.key, waiting[len(waiting)-1].key) < 0 {
			waiting = append(waiting, r)
			return nil
		}
		index, _ := slices.BinarySearchFunc(waiting, r, func(a, b *run) int { return cmp.Or(bytes.Compare(b.key, a.key), b.age-a.age) })
		waiting = slices.Insert(waiting, index, r)
		return nil
	}
	for _, r := range s.runs() {
		if err := enqueue(r); err != nil {
			return err
		}
	}
	for len(waiting) > 0 {
		first := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if err := visit(first.key, first.value); err != nil {
			return err
		}
		if err := enqueue(first); err != nil {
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
}

type run struct {
	key, value []byte
	age        int
	// next moves on to the next record, or returns io.EOF.
	next func() error
}

func (s *Sorter) runs() (runs []*run) {
	start := int64(0)
	for age, end := range s.runEnds {
		content := s2.NewReader(io.NewSectionReader(s.file, start, end-start), s2.ReaderMaxBlockSize(block))
		runs, start = append(runs, diskRun(bufio.NewReader(content), age)), end
	}
	h := s.filling
	h.sort()
	held := &run{age: len(runs)}
	held.next = func() error {
		if len(h.spans) == 0 {
			return io.EOF
		}
		record := h.spans[0]
		held.key, held.value, h.spans = h.arena[record.start:record.middle], h.arena[record.middle:record.end], h.spans[1:]
		return nil
	}
	return append(runs, held)
}

func diskRun(content *bufio.Reader, age int) *run {
	r := &run{age: age}
	var record []byte
	r.next = func() error {
		keyBytes, err := binary.ReadUvarint(content)
		if err != nil {
			return err
		}
		total, err := binary.ReadUvarint(content)
		if err != nil {
			return io.ErrUnexpectedEOF
		}
		record = slices.Grow(record[:0], int(total))[:total]
		r.key, r.value = record[:keyBytes], record[keyBytes:]
		_, err = io.ReadFull(content, record)
		return err
	}
	return r
}
