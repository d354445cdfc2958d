package audit

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
)

// RecentRing remembers the identities most recently added, in little memory. The zero Ring is ready to use.
type RecentRing struct {
	// pages is a ring once it is full, with its oldest identity at next.
	pages []page
	next  int
}

// page says when its events were, so that a search reads few pages.
type page struct {
	identities       []uint64
	earliest, latest int64
	// sinceEarliest and sinceLatest are the same for those that it has taken since it was last full.
	sinceEarliest, sinceLatest int64
}

const pageSize = 256

// Add takes an event's identity and its time.
func (r *RecentRing) Add(identity uint64, at int64) { r.add(identity, at, at) }

func (r *RecentRing) add(identity uint64, earliest, latest int64) {
	if r.next/pageSize == len(r.pages) {
		r.pages = append(r.pages, page{earliest: earliest, latest: latest})
	}
	p, index := &r.pages[r.next/pageSize], r.next%pageSize
	if index == len(p.identities) {
		if index == cap(p.identities) {
			// Most rings stay nearly empty, and the rest fill up.
			p.identities = append(make([]uint64, 0, min(pageSize, max(4, 4*r.next))), p.identities...)
		}
		p.identities = p.identities[:index+1]
	}
	if p.identities[index] = identity; index == 0 {
		p.sinceEarliest, p.sinceLatest = earliest, latest
	}
	p.sinceEarliest, p.sinceLatest = min(p.sinceEarliest, earliest), max(p.sinceLatest, latest)
	if p.earliest, p.latest = min(p.earliest, earliest), max(p.latest, latest); index == pageSize-1 {
		p.earliest, p.latest = p.sinceEarliest, p.sinceLatest
	}
	r.next = (r.next + 1) % RecentCapacity
}

// Has reports whether an event is remembered.
func (r *RecentRing) Has(identity uint64, at int64) bool {
	for i := range r.pages {
		if p := &r.pages[i]; p.earliest <= at && at <= p.latest && slices.Contains(p.identities, identity) {
			return true
		}
	}
	return false
}

// oldest is the identity that the next one will push out, if the ring is full.
func (r *RecentRing) oldest() (identity uint64, isFull bool) {
	if index := r.next % pageSize; r.next/pageSize < len(r.pages) && index < len(r.pages[r.next/pageSize].identities) {
		return r.pages[r.next/pageSize].identities[index], true
	}
	return 0, false
}

// MarshalText writes the identities, oldest first, in base64.
func (r *RecentRing) MarshalText() ([]byte, error) {
	start, count := 0, r.next
	if _, isFull := r.oldest(); isFull {
		start, count = r.next, RecentCapacity
	}
	packed := make([]byte, 0, 8*count)
	for i := range count {
		at := (start + i) % RecentCapacity
		packed = binary.BigEndian.AppendUint64(packed, r.pages[at/pageSize].identities[at%pageSize])
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText reads what MarshalText wrote. Those events can be of any time.
func (r *RecentRing) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	for *r = (RecentRing{}); len(packed) >= 8; packed = packed[8:] {
		r.add(binary.BigEndian.Uint64(packed), math.MinInt64, math.MaxInt64)
	}
	return err
}
