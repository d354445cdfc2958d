package audit

import (
	"cmp"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Identity returns a hash that is the same for all copies of an event, whichever file and format they come in.
// The audit ID is only one of the inputs, because a client can choose its own. Identities are stored,
// so the hash of an event must never change.
func Identity(event *auditsiftv1.Event) xxh3.Uint128 {
	var buffer [512]byte
	parts := binary.AppendVarint(buffer[:0], event.TimeMicros)
	texts := [5]string{event.Log.GetTest(), event.Log.GetMessage()}
	if r := event.Request; r != nil {
		parts = binary.AppendVarint(parts, r.LatencyMicros)
		parts = binary.AppendVarint(parts, int64(r.Stage))
		texts = [5]string{r.AuditId, r.Username, r.Verb, r.Uri, r.Name}
	}
	for _, text := range texts {
		parts = binary.AppendUvarint(parts, uint64(len(text)))
		parts = append(parts, text...)
	}
	// A line with no pod, node or occurrence keeps the identity that it had before those fields existed.
	if line := event.Log; line != nil && (line.Pod != "" || line.Node != "" || line.Occurrence > 0) {
		parts = binary.AppendUvarint(parts, uint64(line.Occurrence))
		// A pod's node and namespace are left out, because only some shippers give them.
		for _, text := range [...]string{cmp.Or(line.Pod, line.Node), line.Container} {
			parts = append(append(parts, text...), 0)
		}
	}
	return xxh3.Hash128(parts)
}
