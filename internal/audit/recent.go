package audit

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// RecentCapacity is how many events a [RecentRing] or a [RecentSet] remembers.
const RecentCapacity = 1 << 14

// RecentRing remembers the identities that were added most recently. It takes little memory and suits a caller
// that seldom searches it. The zero RecentRing is ready to use.
type RecentRing struct {
	pages []ringPage
	// next is the position for the next identity. Once the ring is full, the oldest identity is there.
	next int
}

// ringPage is a stretch of a ring. It knows the times of its events, so that a search reads few pages.
type ringPage struct {
	identities []uint64
	// earliest and latest bound the times of all the page's events.
	earliest, latest int64
	// newEarliest and newLatest bound the times of the events that were written in the ring's current lap.
	// They replace earliest and latest once the whole page has been overwritten.
	newEarliest, newLatest int64
}

const ringPageSize = 256

// Add remembers an event's identity and its time. If the ring is full, it forgets the oldest identity.
func (r *RecentRing) Add(identity uint64, at int64) { r.add(identity, at, at) }

// add remembers the identity of an event whose time lies between earliest and latest.
func (r *RecentRing) add(identity uint64, earliest, latest int64) {
	if r.next/ringPageSize == len(r.pages) {
		r.pages = append(r.pages, ringPage{earliest: earliest, latest: latest})
	}
	p := &r.pages[r.next/ringPageSize]
	index := r.next % ringPageSize
	if index == len(p.identities) {
		if index == cap(p.identities) {
			// Most rings stay nearly empty and the rest fill up, so a page starts small and grows fast.
			p.identities = append(make([]uint64, 0, min(ringPageSize, max(4, 4*r.next))), p.identities...)
		}
		p.identities = p.identities[:index+1]
	}
	p.identities[index] = identity
	if index == 0 {
		p.newEarliest, p.newLatest = earliest, latest
	}
	p.newEarliest = min(p.newEarliest, earliest)
	p.newLatest = max(p.newLatest, latest)
	p.earliest = min(p.earliest, earliest)
	p.latest = max(p.latest, latest)
	if index == ringPageSize-1 {
		p.earliest, p.latest = p.newEarliest, p.newLatest
	}
	r.next = (r.next + 1) % RecentCapacity
}

// Has reports whether the ring remembers an event. at must be the time that was passed to Add.
func (r *RecentRing) Has(identity uint64, at int64) bool {
	for i := range r.pages {
		if p := &r.pages[i]; p.earliest <= at && at <= p.latest && slices.Contains(p.identities, identity) {
			return true
		}
	}
	return false
}

// oldest returns the identity that the next Add will overwrite, if the ring is full.
func (r *RecentRing) oldest() (identity uint64, isFull bool) {
	page, index := r.next/ringPageSize, r.next%ringPageSize
	if page < len(r.pages) && index < len(r.pages[page].identities) {
		return r.pages[page].identities[index], true
	}
	return 0, false
}

// MarshalText writes the identities, oldest first, in base64. It leaves out their times.
func (r *RecentRing) MarshalText() ([]byte, error) {
	start, count := 0, r.next
	if _, isFull := r.oldest(); isFull {
		start, count = r.next, RecentCapacity
	}
	packed := make([]byte, 0, 8*count)
	for i := range count {
		at := (start + i) % RecentCapacity
		packed = binary.BigEndian.AppendUint64(packed, r.pages[at/ringPageSize].identities[at%ringPageSize])
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText reads what MarshalText wrote. As the times are lost, Has finds these events at any time.
func (r *RecentRing) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = RecentRing{}
	for len(packed) >= 8 {
		r.add(binary.BigEndian.Uint64(packed), math.MinInt64, math.MaxInt64)
		packed = packed[8:]
	}
	return err
}

// RecentSet is a [RecentRing] with an index, for a caller that looks up every event. The zero RecentSet is ready to use.
type RecentSet struct {
	ring  RecentRing
	index map[uint64]struct{}
}

// Add remembers an event. It reports false if the event is a copy of one that the set already remembers.
func (s *RecentSet) Add(event *auditsiftv1.Event) bool {
	identity := Identity(event).Lo
	if _, known := s.index[identity]; known {
		return false
	}
	if s.index == nil {
		s.index = map[uint64]struct{}{}
	}
	if oldest, isFull := s.ring.oldest(); isFull {
		delete(s.index, oldest)
	}
	s.ring.Add(identity, event.TimeMicros)
	s.index[identity] = struct{}{}
	return true
}
