// Package recent recognises copies of events.
package recent

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/zeebo/xxh3"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Identity hashes what makes an event itself: copies of one record have the same
// identity whichever file and form they come in. The audit ID is only a part of
// it, because clients can choose that. Identities are stored, so this cannot change.
func Identity(event *auditsiftv1.Event) xxh3.Uint128 {
	var buffer [512]byte
	parts := binary.AppendVarint(buffer[:0], event.TimeMicros)
	texts := [5]string{event.Log.GetTest(), event.Log.GetMessage()}
	if r := event.Request; r != nil {
		parts = binary.AppendVarint(binary.AppendVarint(parts, r.LatencyMicros), int64(r.Stage))
		texts = [5]string{r.AuditId, r.Username, r.Verb, r.Uri, r.Name}
	}
	for _, text := range texts {
		parts = append(binary.AppendUvarint(parts, uint64(len(text))), text...)
	}
	return xxh3.Hash128(parts)
}

// Capacity is how many events a Ring or a Set remembers.
const Capacity = 1 << 14

// Ring remembers the identities most recently added, in little memory. A search
// reads them all. The zero Ring is ready to use.
type Ring struct {
	// order is a ring once it is full, with its oldest at next.
	order []uint64
	next  int
}

// Add returns the identity that it pushed out, if the ring is full.
func (r *Ring) Add(identity uint64) (oldest uint64, isFull bool) {
	if len(r.order) < Capacity {
		r.order = append(r.order, identity)
		return 0, false
	}
	oldest = r.order[r.next]
	r.order[r.next], r.next = identity, (r.next+1)%len(r.order)
	return oldest, true
}

// Has reports whether an identity is remembered.
func (r *Ring) Has(identity uint64) bool { return slices.Contains(r.order, identity) }

// MarshalJSON writes the identities, oldest first, in base64.
func (r *Ring) MarshalJSON() ([]byte, error) {
	packed := make([]byte, 0, 8*len(r.order))
	for i := range r.order {
		packed = binary.BigEndian.AppendUint64(packed, r.order[(r.next+i)%len(r.order)])
	}
	return json.Marshal(packed)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Ring) UnmarshalJSON(data []byte) error {
	var packed []byte
	err := json.Unmarshal(data, &packed)
	for *r = (Ring{}); len(packed) >= 8; packed = packed[8:] {
		r.order = append(r.order, binary.BigEndian.Uint64(packed))
	}
	return err
}

// Set is a [Ring] with an index, for when every event is searched for.
type Set struct {
	ring    Ring
	members map[uint64]struct{}
}

// Add reports false if the event is a copy of one that is remembered.
func (s *Set) Add(event *auditsiftv1.Event) bool {
	identity := Identity(event).Lo
	if _, known := s.members[identity]; known {
		return false
	}
	if s.members == nil {
		s.members = map[uint64]struct{}{}
	}
	if oldest, isFull := s.ring.Add(identity); isFull {
		delete(s.members, oldest)
	}
	s.members[identity] = struct{}{}
	return true
}
