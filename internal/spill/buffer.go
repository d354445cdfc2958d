package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

// buffer holds records in memory.
type buffer struct {
	// arena holds the records in the order added. Each record is its key and then its value, both
	// written by pack.Text, which is also the form that a record has in a run.
	arena []byte
	// spans locates each record in arena. The spans are in order of key unless needsSort is set.
	spans     []span
	needsSort bool
}

// span is where a record lies in a buffer's arena.
type span struct {
	// keyPrefix repeats the key's first bytes, because they decide nearly every comparison.
	keyPrefix  uint64
	start, end int
}

const (
	spanBytes = 24
	// maxPooledBytes is the largest arena that is worth keeping in bufferPool.
	maxPooledBytes = 1 << 20
)

// bufferPool saves a service from allocating a new buffer for each request.
var bufferPool = sync.Pool{New: func() any { return new(buffer) }}

// keyPrefix returns a key's first eight bytes, padded with zeros, as a number that sorts as the bytes do.
func keyPrefix(key []byte) uint64 {
	if len(key) < 8 {
		var padded [8]byte
		copy(padded[:], key)
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(key)
}

func (b *buffer) size() int { return len(b.arena) + spanBytes*len(b.spans) }

// add copies a record. budget is the size at which the buffer will be written out.
func (b *buffer) add(key, value []byte, budget int) {
	start := len(b.arena)
	needed := len(key) + len(value) + 2*binary.MaxVarintLen64
	if cap(b.arena)-start < needed {
		// The small steps in which append grows a slice would copy a large arena many times.
		b.arena = slices.Grow(b.arena, max(needed, min(3*start, budget-start)))
	}
	b.arena = pack.Text(b.arena, key)
	b.arena = pack.Text(b.arena, value)
	b.spans = append(b.spans, span{keyPrefix(key), start, len(b.arena)})

	// A log's records come nearly in order, so an insertion sort is the cheapest. Once a record has
	// to move far, the buffer gives that up and is sorted at the end.
	const maxMoves = 32
	for i := len(b.spans) - 1; !b.needsSort && i > 0 && b.compare(b.spans[i-1], b.spans[i]) > 0; i-- {
		b.spans[i-1], b.spans[i] = b.spans[i], b.spans[i-1]
		b.needsSort = len(b.spans)-i > maxMoves
	}
}

// compare orders records by key, and records with equal keys by when they were added.
func (b *buffer) compare(x, y span) int {
	if x.keyPrefix != y.keyPrefix {
		return cmp.Compare(x.keyPrefix, y.keyPrefix)
	}
	return cmp.Or(bytes.Compare(b.key(x), b.key(y)), x.start-y.start)
}

func (b *buffer) key(of span) []byte {
	record := pack.Reader[[]byte]{Rest: b.arena[of.start:]}
	return record.Text()
}

func (b *buffer) sort() {
	if b.needsSort {
		slices.SortFunc(b.spans, b.compare)
	}
}

func (b *buffer) visitSorted(visit func(key, value []byte) error) error {
	b.sort()
	for _, each := range b.spans {
		record := pack.Reader[[]byte]{Rest: b.arena[each.start:each.end]}
		key := record.Text()
		value := record.Text()
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// reset empties the buffer and keeps its memory.
func (b *buffer) reset() { *b = buffer{arena: b.arena[:0], spans: b.spans[:0]} }
