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

// Capacity is how many events a Set remembers.
const Capacity = 1 << 14

// Set remembers the events most recently added. The zero Set is ready to use.
type Set struct {
	// order is a ring once it is full, with its oldest at next.
	order   []uint64
	next    int
	members map[uint64]struct{}
}

// Add reports false if the event is a copy of one that is remembered.
func (s *Set) Add(event *auditsiftv1.Event) bool { return s.add(Identity(event).Lo) }

func (s *Set) add(identity uint64) bool {
	if _, known := s.members[identity]; known {
		return false
	}
	if s.members == nil {
		s.members = map[uint64]struct{}{}
	}
	if len(s.order) < Capacity {
		s.order = append(s.order, identity)
	} else {
		delete(s.members, s.order[s.next])
		s.order[s.next], s.next = identity, (s.next+1)%Capacity
	}
	s.members[identity] = struct{}{}
	return true
}

// MarshalJSON writes the identities, oldest first, in base64.
func (s *Set) MarshalJSON() ([]byte, error) {
	var packed []byte
	for _, identity := range slices.Concat(s.order[s.next:], s.order[:s.next]) {
		packed = binary.BigEndian.AppendUint64(packed, identity)
	}
	return json.Marshal(packed)
}

// UnmarshalJSON adds what MarshalJSON wrote.
func (s *Set) UnmarshalJSON(data []byte) error {
	var packed []byte
	err := json.Unmarshal(data, &packed)
	for ; len(packed) >= 8; packed = packed[8:] {
		s.add(binary.BigEndian.Uint64(packed))
	}
	return err
}
