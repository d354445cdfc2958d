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

// Dictionary replaces a text that repeats with a number. A text's hash chooses the only slot that the
// text can take, and a slot is never freed. A text that gets no slot is written out in full each time.
// A Dictionary is safe for concurrent use. A nil Dictionary is valid, and gives no text a slot.
type Dictionary struct {
	slots [dictionarySlots]atomic.Pointer[string]
	// candidates holds a hash of the last text that found each slot empty. A text takes the slot
	// only when it is seen a second time, because most texts never repeat.
	candidates [dictionarySlots]atomic.Uint32
	bytes      atomic.Int64
}

// appendText appends either twice the text's slot plus one, or twice the text's length and then the text.
func (d *Dictionary) appendText(out, text []byte) []byte {
	if slot, found := d.findOrAdd(text); found {
		return pack.Uint(out, 2*slot+1)
	}
	out = pack.Uint(out, 2*uint64(len(text)))
	return append(out, text...)
}

// readText reads what appendText wrote.
func (d *Dictionary) readText(from *pack.Reader[string]) string {
	number := from.Uint()
	if number%2 == 1 {
		return *d.slots[number/2].Load()
	}
	return from.Take(number / 2)
}

// findOrAdd returns the slot that holds the text, or false if the text has no slot and cannot take one now.
func (d *Dictionary) findOrAdd(text []byte) (slot uint64, found bool) {
	if d == nil || len(text) > maxEntryBytes {
		return 0, false
	}
	hash := xxh3.Hash(text)
	slot = hash % dictionarySlots
	if held := d.slots[slot].Load(); held != nil {
		return slot, *held == string(text)
	}
	if d.bytes.Load() > maxDictionaryBytes {
		return 0, false
	}
	candidate := uint32(hash >> 32)
	previous := d.candidates[slot].Swap(candidate)
	if previous != candidate {
		return 0, false
	}
	d.bytes.Add(int64(len(text)))
	return slot, d.slots[slot].CompareAndSwap(nil, new(string(text)))
}
