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
// temporary file beyond it. Records with equal keys stay in the order added.
type Sorter struct {
	budget  int
	arena   []byte
	spans   []span
	file    *scratch.File
	runEnds []int64
}

// span places a record in the arena: its key, then its value.
type span struct{ start, middle, end int }

const spanBytes = 24

// NewSorter takes its budget in bytes.
func NewSorter(budget int) *Sorter { return &Sorter{budget: budget} }

// Add copies a record. It fails only if the temporary file cannot be written.
func (s *Sorter) Add(key, value []byte) error {
	start := len(s.arena)
	s.arena = append(append(s.arena, key...), value...)
	s.spans = append(s.spans, span{start, start + len(key), len(s.arena)})
	if len(s.arena)+spanBytes*len(s.spans) < s.budget {
		return nil
	}
	if err := s.writeRun(); err != nil {
		return fmt.Errorf("sorting on disk: %w", err)
	}
	s.arena, s.spans = s.arena[:0], s.spans[:0]
	return nil
}

func (s *Sorter) sort() {
	slices.SortFunc(s.spans, func(a, b span) int {
		return cmp.Or(bytes.Compare(s.arena[a.start:a.middle], s.arena[b.start:b.middle]), a.start-b.start, a.end-b.end)
	})
}

func (s *Sorter) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = scratch.Create(); err != nil {
			return err
		}
	}
	s.sort()
	run := s2.NewWriter(s.file, s2.WriterBlockSize(block), s2.WriterConcurrency(1))
	var framed []byte
	for _, record := range s.spans {
		framed = binary.AppendUvarint(binary.AppendUvarint(framed[:0], uint64(record.middle-record.start)), uint64(record.end-record.start))
		framed = append(framed, s.arena[record.start:record.end]...)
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

// Drain visits the records in order, once. What visit is given is valid until it returns.
func (s *Sorter) Drain(visit func(key, value []byte) error) error {
	// waiting is in reverse order, so that the run to take from is at its end.
	var waiting []*run
	enqueue := func(r *run) error {
		if err := r.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("sorting on disk: %w", err)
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
	s.sort()
	held := &run{age: len(runs)}
	held.next = func() error {
		if len(s.spans) == 0 {
			return io.EOF
		}
		record := s.spans[0]
		held.key, held.value, s.spans = s.arena[record.start:record.middle], s.arena[record.middle:record.end], s.spans[1:]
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
