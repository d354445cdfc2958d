package loops

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

// Minute is a bucket of one minute, with who sent its requests and what they said.
type Minute struct {
	Bucket
	// Content holds hashes of what every request said, or 0 where they differ.
	Content [2]uint32

	// senders is a Sketch of so many.
	senders     [minuteSketchSize]uint32
	senderCount int
}

func (m *Minute) number() int64 { return m.First / minuteMicros }

// InstancesOr is how many sent its requests, or many if they are too many to tell.
func (m *Minute) InstancesOr(many int) int {
	if m.senderCount == minuteSketchSize {
		return max(many, minuteSketchSize)
	}
	return m.senderCount
}

func (m *Minute) merge(more *Minute) {
	m.Bucket.merge(more.Bucket)
	for _, hash := range more.senders[:more.senderCount] {
		m.senderCount = len(Sketch(m.senders[:m.senderCount]).with(hash, minuteSketchSize))
	}
	for i, hash := range more.Content {
		if m.Content[i] != hash {
			m.Content[i] = 0
		}
	}
}

func findMinute(minutes []Minute, number int64) (int, bool) {
	if last := len(minutes) - 1; last < 0 || minutes[last].number() < number {
		return len(minutes), false
	}
	return slices.BinarySearchFunc(minutes, number, func(m Minute, number int64) int { return cmp.Compare(m.number(), number) })
}

// minutes are Minutes in order, in about 14 bytes each and with no pointers. They are
// most of what a fleet's detectors hold.
//
// Each is its first time in 8 bytes, a byte of flags, what the flags announce, and a byte
// with its own length, by which they can be searched from the newest.
type minutes struct {
	packed []byte
	count  int32
	// usual is the first sender, who is mostly the only one.
	usual uint32
}

const (
	// listedSenders masks their number. With none, it was the usual one.
	listedSenders = 0x0f
	// hasMore announces a count, and the time from the first request to the last.
	hasMore = 0x10
	// hasContent announces the first hash of Content, and the next bit the second.
	hasContent = 0x20

	timeBytes, hashBytes = 8, 4
	maxMinuteBytes       = timeBytes + 2 + 2*binary.MaxVarintLen64 + (minuteSketchSize+2)*hashBytes
)

func (ms *minutes) pack(out []byte, m *Minute) []byte {
	out = append(binary.LittleEndian.AppendUint64(out, uint64(m.First)), 0)
	if m.Count > 1 {
		out[timeBytes] |= hasMore
		out = pack.Uint(pack.Uint(out, uint64(m.Count)), uint64(m.Last-m.First))
	}
	if m.senderCount != 1 || m.senders[0] != ms.usual {
		out[timeBytes] |= byte(m.senderCount)
		for _, hash := range m.senders[:m.senderCount] {
			out = binary.LittleEndian.AppendUint32(out, hash)
		}
	}
	for i, hash := range m.Content {
		if hash != 0 {
			out[timeBytes] |= hasContent << i
			out = binary.LittleEndian.AppendUint32(out, hash)
		}
	}
	return append(out, byte(len(out)+1))
}

// unpack reads the minute that starts at an offset, and returns that of the next.
func (ms *minutes) unpack(at int, m *Minute) (next int) {
	first, flags, from := ms.firstAt(at), ms.packed[at+timeBytes], pack.Reader[[]byte]{Rest: ms.packed[at+timeBytes+1:]}
	m.Bucket, m.senders[0], m.senderCount = Bucket{first, first, 1}, ms.usual, max(1, int(flags&listedSenders))
	if flags&hasMore != 0 {
		m.Count, m.Last = int64(from.Uint()), first+int64(from.Uint())
	}
	for i := range flags & listedSenders {
		m.senders[i] = binary.LittleEndian.Uint32(from.Take(hashBytes))
	}
	for i := range m.Content {
		if m.Content[i] = 0; flags&(hasContent<<i) != 0 {
			m.Content[i] = binary.LittleEndian.Uint32(from.Take(hashBytes))
		}
	}
	return len(ms.packed) - len(from.Rest) + 1
}

func (ms *minutes) firstAt(offset int) int64 {
	return int64(binary.LittleEndian.Uint64(ms.packed[offset:]))
}

// before is the offset of the minute that ends at another.
func (ms *minutes) before(offset int) int { return offset - int(ms.packed[offset-1]) }

// add merges a minute into its own, and returns how many requests that now has.
func (ms *minutes) add(more *Minute) int64 {
	if ms.count == 0 {
		ms.usual = more.senders[0]
	}
	opens := more.number() * minuteMicros
	end := len(ms.packed)
	for end > 0 && ms.firstAt(ms.before(end)) >= opens+minuteMicros {
		end = ms.before(end)
	}
	start, sum := end, *more
	if end > 0 && ms.firstAt(ms.before(end)) >= opens {
		start = ms.before(end)
		ms.unpack(start, &sum)
		sum.merge(more)
	} else {
		ms.count++
	}
	var room [maxMinuteBytes]byte
	ms.packed = splice(ms.packed, start, end, ms.pack(room[:0], &sum))
	return sum.Count
}

// splice is slices.Replace, but leaves less room unused.
func splice(in []byte, start, end int, with []byte) []byte {
	length := len(in) - (end - start) + len(with)
	out := in
	if length > cap(in) {
		out = append(slices.Grow([]byte(nil), length+length/4), in[:start]...)
	}
	out = out[:length]
	copy(out[start+len(with):], in[end:])
	copy(out[start:], with)
	return out
}

// newest returns the number of the minute that has so many after it.
func (ms *minutes) newest(after int) int64 {
	at := len(ms.packed)
	for range after + 1 {
		at = ms.before(at)
	}
	return ms.firstAt(at) / minuteMicros
}

// addTo adds to a sum the minutes up to one, which is counted from 1970.
func (ms *minutes) addTo(sum []Minute, until int64) []Minute {
	var m Minute
	for at := 0; at < len(ms.packed); {
		if at = ms.unpack(at, &m); m.number() > until {
			break
		}
		if index, found := findMinute(sum, m.number()); found {
			sum[index].merge(&m)
		} else {
			sum = slices.Insert(sum, index, m)
		}
	}
	return sum
}

// moveOldest takes so many out, and gives them to a histogram.
func (ms *minutes) moveOldest(count int32, to *Histogram) {
	var m Minute
	at := 0
	for range count {
		at = ms.unpack(at, &m)
		to.Add(m.Bucket)
	}
	ms.packed, ms.count = slices.Delete(ms.packed, 0, at), ms.count-count
}
