package eventcodec

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

const (
	dictionarySlots    = 1 << 16
	maxDictionaryBytes = 8 << 20
	maxEntryBytes      = 2 << 10
)

// Dictionary lets a number stand for a text that keeps coming. A text has one slot
// that it can take, for good; one that finds no room is written out each time.
// It is safe for concurrent use. A nil Dictionary has no room.
type Dictionary struct {
	slots [dictionarySlots]atomic.Pointer[string]
	// missed holds a hash of the last text that found each slot empty. Most of those never come again.
	missed [dictionarySlots]atomic.Uint32
	bytes  atomic.Int64
}

// append writes either an odd number for a slot, or twice the text's length and then the text.
func (d *Dictionary) append(out, text []byte) []byte {
	if slot, found := d.slotOf(text); found {
		return pack.Uint(out, 2*slot+1)
	}
	return append(pack.Uint(out, 2*uint64(len(text))), text...)
}

func (d *Dictionary) slotOf(text []byte) (slot uint64, found bool) {
	if d == nil || len(text) > maxEntryBytes {
		return 0, false
	}
	hash := xxh3.Hash(text)
	slot = hash % dictionarySlots
	if held := d.slots[slot].Load(); held != nil {
		return slot, *held == string(text)
	}
	if check := uint32(hash >> 32); d.bytes.Load() > maxDictionaryBytes || d.missed[slot].Swap(check) != check {
		return 0, false
	}
	d.bytes.Add(int64(len(text)))
	return slot, d.slots[slot].CompareAndSwap(nil, new(string(text)))
}

func (d *Dictionary) read(from *pack.Reader[string]) string {
	number := from.Uint()
	if number%2 == 1 {
		return *d.slots[number/2].Load()
	}
	return from.Take(number / 2)
}
