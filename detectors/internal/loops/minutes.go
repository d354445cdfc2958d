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
	// Content holds two hashes of what the requests said. A hash is 0 unless all the
	// minute's requests agree on it.
	Content [2]uint32

	// senders[:senderCount] is a Sketch of the instances that sent the requests.
	senders     [minuteSketchSize]uint32
	senderCount int
}

// number counts minutes from 1970.
func (m *Minute) number() int64 { return m.First / minuteMicros }

// SenderCount returns how many instances sent the minute's requests. If there were too
// many for the minute to count, it returns the caller's estimate.
func (m *Minute) SenderCount(estimate int) int {
	if m.senderCount == minuteSketchSize {
		return max(estimate, minuteSketchSize)
	}
	return m.senderCount
}

func (m *Minute) merge(more *Minute) {
	m.Bucket.merge(more.Bucket)
	for _, hash := range more.senders[:more.senderCount] {
		// The sketch never outgrows the array, so this changes m.senders in place.
		senders := Sketch(m.senders[:m.senderCount]).withHash(hash, minuteSketchSize)
		m.senderCount = len(senders)
	}
	for i, hash := range more.Content {
		if m.Content[i] != hash {
			m.Content[i] = 0
		}
	}
}

// findMinute returns where a minute is, or would be inserted, among minutes in order.
func findMinute(minutes []Minute, number int64) (index int, found bool) {
	if len(minutes) == 0 || minutes[len(minutes)-1].number() < number {
		return len(minutes), false
	}
	return slices.BinarySearchFunc(minutes, number, func(m Minute, number int64) int { return cmp.Compare(m.number(), number) })
}

// packedMinutes holds Minutes in order of time, in about 14 bytes each and with no
// pointers. These bytes are most of what a fleet's detectors hold. Each minute is:
//
//	First              8 bytes
//	flags              1 byte
//	Count, Last-First  2 varints, only with flagHasCount
//	senders            4 bytes each, as many as flagsSenderCount says
//	Content            4 bytes for each hash that is not 0, as flagHasContent says
//	length             1 byte, the size of all of this
//
// The length comes last so that the minutes can be searched from the newest.
type packedMinutes struct {
	packed []byte
	count  int32
	// usualSender is the sender of the loop's first request, which is mostly the only sender.
	usualSender uint32
}

const (
	// flagsSenderCount masks the number of senders listed. 0 means usualSender alone.
	flagsSenderCount = 0x0f
	// flagHasCount is set for a minute of more than one request.
	flagHasCount = 0x10
	// flagHasContent is for the first hash of Content, and the next bit is for the second.
	flagHasContent = 0x20

	timeBytes      = 8
	hashBytes      = 4
	flagsOffset    = timeBytes
	maxMinuteBytes = timeBytes + 2 + 2*binary.MaxVarintLen64 + (minuteSketchSize+2)*hashBytes
)

// pack writes one minute into an empty buffer.
func (p *packedMinutes) pack(out []byte, m *Minute) []byte {
	out = binary.LittleEndian.AppendUint64(out, uint64(m.First))
	out = append(out, 0) // The flags are set below.
	if m.Count > 1 {
		out[flagsOffset] |= flagHasCount
		out = pack.Uint(out, uint64(m.Count))
		out = pack.Uint(out, uint64(m.Last-m.First))
	}
	if m.senderCount != 1 || m.senders[0] != p.usualSender {
		out[flagsOffset] |= byte(m.senderCount)
		for _, hash := range m.senders[:m.senderCount] {
			out = binary.LittleEndian.AppendUint32(out, hash)
		}
	}
	for i, hash := range m.Content {
		if hash != 0 {
			out[flagsOffset] |= flagHasContent << i
			out = binary.LittleEndian.AppendUint32(out, hash)
		}
	}
	return append(out, byte(len(out)+1))
}

// unpack reads the minute that starts at an offset into m, and returns the next minute's offset.
func (p *packedMinutes) unpack(offset int, m *Minute) (next int) {
	flags := p.packed[offset+flagsOffset]
	from := pack.Reader[[]byte]{Rest: p.packed[offset+flagsOffset+1:]}
	m.Bucket = bucketOfOne(p.timeAt(offset))
	if flags&flagHasCount != 0 {
		m.Count = int64(from.Uint())
		m.Last = m.First + int64(from.Uint())
	}
	listedSenders := int(flags & flagsSenderCount)
	m.senders[0] = p.usualSender
	m.senderCount = max(1, listedSenders)
	for i := range listedSenders {
		m.senders[i] = binary.LittleEndian.Uint32(from.Take(hashBytes))
	}
	for i := range m.Content {
		m.Content[i] = 0
		if flags&(flagHasContent<<i) != 0 {
			m.Content[i] = binary.LittleEndian.Uint32(from.Take(hashBytes))
		}
	}
	lengthOffset := len(p.packed) - len(from.Rest)
	return lengthOffset + 1
}

// timeAt returns the First of the minute that starts at an offset.
func (p *packedMinutes) timeAt(offset int) int64 {
	return int64(binary.LittleEndian.Uint64(p.packed[offset:]))
}

// previous returns the offset at which a minute starts, given the offset at which it ends.
func (p *packedMinutes) previous(end int) int { return end - int(p.packed[end-1]) }

// add merges more into the minute of the same number, or inserts it in order. It returns
// how many requests that minute now has.
func (p *packedMinutes) add(more *Minute) int64 {
	if p.count == 0 {
		p.usualSender = more.senders[0]
	}
	minuteStart := more.number() * minuteMicros
	// Step back over the later minutes. There are usually none.
	end := len(p.packed)
	for end > 0 && p.timeAt(p.previous(end)) >= minuteStart+minuteMicros {
		end = p.previous(end)
	}
	start := end
	merged := *more
	if end > 0 && p.timeAt(p.previous(end)) >= minuteStart {
		start = p.previous(end)
		p.unpack(start, &merged)
		merged.merge(more)
	} else {
		p.count++
	}
	var buffer [maxMinuteBytes]byte
	p.packed = splice(p.packed, start, end, p.pack(buffer[:0], &merged))
	return merged.Count
}

// splice replaces in[start:end], as slices.Replace does. When it must grow the slice it
// adds only a quarter, so that less memory lies unused.
func splice(in []byte, start, end int, replacement []byte) []byte {
	length := len(in) - (end - start) + len(replacement)
	out := in
	if length > cap(in) {
		out = slices.Grow([]byte(nil), length+length/4)
		out = append(out, in[:start]...)
	}
	out = out[:length]
	copy(out[start+len(replacement):], in[end:])
	copy(out[start:], replacement)
	return out
}

// numberFromEnd skips the newest minutes, and returns the number of the minute before
// them. There must be more minutes than are skipped.
func (p *packedMinutes) numberFromEnd(skipped int) int64 {
	offset := len(p.packed)
	for range skipped + 1 {
		offset = p.previous(offset)
	}
	return p.timeAt(offset) / minuteMicros
}

// addTo does the work of [Series.MergeMinutesInto].
func (p *packedMinutes) addTo(sum []Minute, until int64) []Minute {
	var m Minute
	for offset := 0; offset < len(p.packed); {
		offset = p.unpack(offset, &m)
		if m.number() > until {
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

// moveOldest removes the oldest minutes, and adds them to a histogram.
func (p *packedMinutes) moveOldest(count int32, to *Histogram) {
	var m Minute
	offset := 0
	for range count {
		offset = p.unpack(offset, &m)
		to.Add(m.Bucket)
	}
	p.packed = slices.Delete(p.packed, 0, offset)
	p.count -= count
}
