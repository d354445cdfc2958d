package audit

import (
	"cmp"
	"encoding/binary"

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
	// A line that has none of these keeps the identity that it had before they existed.
	if line := event.Log; line != nil && (line.Pod != "" || line.Node != "" || line.Occurrence > 0) {
		parts = binary.AppendUvarint(parts, uint64(line.Occurrence))
		// Only some shippers say which node and namespace a pod is in.
		for _, text := range [...]string{cmp.Or(line.Pod, line.Node), line.Container} {
			parts = append(append(parts, text...), 0)
		}
	}
	return xxh3.Hash128(parts)
}

// RecentCapacity is how many events a Ring or a Set remembers.
const RecentCapacity = 1 << 14

// RecentSet is a [Ring] with an index, for when every event is searched for.
type RecentSet struct {
	ring    RecentRing
	members map[uint64]struct{}
}

// Add reports false if the event is a copy of one that is remembered.
func (s *RecentSet) Add(event *auditsiftv1.Event) bool {
	identity := Identity(event).Lo
	if _, known := s.members[identity]; known {
		return false
	}
	if s.members == nil {
		s.members = map[uint64]struct{}{}
	}
	if oldest, isFull := s.ring.oldest(); isFull {
		delete(s.members, oldest)
	}
	s.ring.Add(identity, event.TimeMicros)
	s.members[identity] = struct{}{}
	return true
}
