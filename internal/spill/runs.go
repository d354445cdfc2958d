package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

// A run is written in blocks, each a header and then whole records. They are small
// because a merge can hold one for every run.
const blockBytes = 32 << 10

// A header is twice the length of what follows it, plus one if that is compressed.
const headerBytes = 4

// run is sorted records in the file, and how far they have been read.
type run struct {
	age int
	// next is where its next block starts, and end where its last ends.
	next, end int64
	// key is the current record's, or the first's before any block is read. Runs
	// that follow one another, as a log's do, thus take no memory until their turn.
	key, value []byte
	prefix     uint64
	block      []byte
	unread     pack.Reader[[]byte]
}

// blockWriter holds buffers from one run to the next.
type blockWriter struct {
	plain, packed []byte
	records       int
}

func (w *blockWriter) endBlock() {
	// Short records are mostly hashes and numbers, which take longer to compress than to write.
	const shortRecord = 256
	if len(w.plain) <= shortRecord*w.records {
		w.packed = append(binary.BigEndian.AppendUint32(w.packed, uint32(2*len(w.plain))), w.plain...)
	} else {
		start := len(w.packed) + headerBytes
		w.packed = slices.Grow(w.packed, headerBytes+s2.MaxEncodedLen(len(w.plain)))
		length := len(s2.Encode(w.packed[start:cap(w.packed)], w.plain))
		w.packed = binary.BigEndian.AppendUint32(w.packed, uint32(2*length+1))[:start+length]
	}
	w.plain, w.records = w.plain[:0], 0
}

// writeRun empties a heap that has records.
func (s *Sorter) writeRun(h *heap) error {
	const writeBytes = 256 << 10
	defer h.empty()
	h.sort()
	written, w := &run{age: len(s.runs), next: s.size, key: bytes.Clone(h.key(h.spans[0])), prefix: h.spans[0].prefix}, &s.blocks
	for i, record := range h.spans {
		isLast := i == len(h.spans)-1
		if w.plain, w.records = append(w.plain, h.arena[record.start:record.end]...), w.records+1; len(w.plain) >= blockBytes || isLast {
			w.endBlock()
		}
		if len(w.packed) >= writeBytes || isLast {
			if _, err := s.file.Write(w.packed); err != nil {
				return err
			}
			s.size, w.packed = s.size+int64(len(w.packed)), w.packed[:0]
		}
	}
	written.end, s.runs = s.size, append(s.runs, written)
	return nil
}

var errDamaged = errors.New("the temporary file is damaged")

// advance moves to a run's next record, and reports false at its end.
func (s *Sorter) advance(r *run) (bool, error) {
	if len(r.unread.Rest) == 0 {
		if r.next == r.end {
			return false, nil
		}
		if err := s.readBlock(r); err != nil {
			return false, fmt.Errorf("sorting on disk: %w", err)
		}
	}
	r.key, r.value = r.unread.Text(), r.unread.Text()
	r.prefix = prefixOf(r.key)
	return true, nil
}

func (s *Sorter) readBlock(r *run) error {
	var header [headerBytes]byte
	if _, err := s.file.ReadAt(header[:], r.next); err != nil {
		return err
	}
	size, isCompressed := int(binary.BigEndian.Uint32(header[:])/2), header[headerBytes-1]%2 == 1
	if r.next += int64(headerBytes + size); r.next > r.end {
		return errDamaged
	}
	r.block = slices.Grow(r.block[:0], blockBytes+blockBytes/8)
	stored := &r.block
	if isCompressed {
		stored = &s.blocks.packed
	}
	*stored = slices.Grow((*stored)[:0], size)[:size]
	_, err := s.file.ReadAt(*stored, r.next-int64(size))
	if err == nil && isCompressed {
		r.block, err = s2.Decode(r.block, *stored)
	}
	r.unread.Rest = r.block
	return err
}

func laterFirst(a, b *run) int {
	if a.prefix != b.prefix {
		return cmp.Compare(b.prefix, a.prefix)
	}
	return cmp.Or(bytes.Compare(b.key, a.key), b.age-a.age)
}

func (s *Sorter) merge(visit func(key, value []byte) error) error {
	// The run to take from is at the end.
	waiting := slices.SortedFunc(slices.Values(s.runs), laterFirst)
	for s.runs = nil; len(waiting) > 0; {
		last := len(waiting) - 1
		first := waiting[last]
		if first.block != nil {
			if err := visit(first.key, first.value); err != nil {
				return err
			}
		}
		switch more, err := s.advance(first); {
		case err != nil:
			return err
		case !more:
			waiting = slices.Delete(waiting, last, last+1)
		default:
			sink(waiting)
		}
	}
	return nil
}

// sink moves the last run to its place. That is mostly near, as few runs overlap.
func sink(waiting []*run) {
	const near = 4
	at := len(waiting) - 1
	for ; at > 0 && laterFirst(waiting[at-1], waiting[at]) > 0; at-- {
		if moved := waiting[at]; len(waiting)-at > near {
			index, _ := slices.BinarySearchFunc(waiting[:at], moved, laterFirst)
			copy(waiting[index+1:], waiting[index:at])
			waiting[index] = moved
			return
		}
		waiting[at-1], waiting[at] = waiting[at], waiting[at-1]
	}
}
