package loops

import "math/bits"

// evictedKeys remembers the keys of evicted loops, and how many minutes each had seen.
//
// In a flood of one-off names, a slow loop is evicted between its requests like any key
// that was seen once. Being found here, with more minutes each time, raises its priority
// until it stays.
//
// The keys are in two generations of Bloom filter. When the current generation is full,
// it replaces the previous one.
type evictedKeys struct {
	Current  bloomFilter `json:"current"`
	Previous bloomFilter `json:"previous"`
	// Added counts the entries in Current.
	Added int `json:"added"`
	// Rotated is set once a generation has been discarded. From then on, a key that is not
	// found may still have been evicted.
	Rotated bool `json:"rotated"`
	// Latest is the time of the last eviction.
	Latest int64 `json:"latest"`
}

// remember adds a key. A Bloom filter holds no values, so a number of minutes above 1 is
// recorded by adding a second key that is derived from both.
func (e *evictedKeys) remember(key uint64, minutesSeen int, now int64) {
	e.add(key)
	if minutesSeen > 1 {
		e.add(keyWithMinutes(key, minutesSeen))
	}
	e.Latest = now
}

// minutesSeen returns the most minutes that a key was remembered with, or 0 for an unknown key.
func (e *evictedKeys) minutesSeen(key uint64) int {
	if !e.has(key) {
		return 0
	}
	for minutes := steadyMinutes; minutes > 1; minutes-- {
		if e.has(keyWithMinutes(key, minutes)) {
			return minutes
		}
	}
	return 1
}

func keyWithMinutes(key uint64, minutes int) uint64 {
	return bits.RotateLeft64(key, 7*minutes) ^ uint64(minutes)
}

func (e *evictedKeys) add(key uint64) {
	if e.Current == nil || e.Added == bloomCapacity {
		*e = evictedKeys{Current: make(bloomFilter, bloomBits/8), Previous: e.Current, Rotated: e.Previous != nil}
	}
	e.Current.add(key)
	e.Added++
}

func (e *evictedKeys) has(key uint64) bool { return e.Current.has(key) || e.Previous.has(key) }

// bloomFilter is a set of keys that can wrongly say that it has a key, but never that it
// lacks one. A nil filter is empty.
type bloomFilter []byte

// A full filter of this size gives about one false match in a thousand.
const (
	bloomCapacity = 1 << 17
	bloomBits     = 16 * bloomCapacity
	bloomProbes   = 8
)

// bloomBit locates one of the bits that stand for a key.
func bloomBit(key uint64, probe int) (index uint64, mask byte) {
	step := key>>32 | 1
	bit := (key + uint64(probe)*step) % bloomBits
	return bit / 8, 1 << (bit % 8)
}

func (f bloomFilter) add(key uint64) {
	for probe := range bloomProbes {
		index, mask := bloomBit(key, probe)
		f[index] |= mask
	}
}

func (f bloomFilter) has(key uint64) bool {
	if f == nil {
		return false
	}
	for probe := range bloomProbes {
		index, mask := bloomBit(key, probe)
		if f[index]&mask == 0 {
			return false
		}
	}
	return true
}
