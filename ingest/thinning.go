package ingest

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// thin takes out of a batch the routine log lines that are not worth storing, and counts
// them. The batch's last event stays, so that the cluster's clock is the same without them.
func (f *filling) thin(keepWords []string) {
	if f.Input.LogLines == 0 || slices.Contains(keepWords, "*") {
		return
	}
	count, last := len(f.Events), f.Events[len(f.Events)-1]
	f.Events = slices.DeleteFunc(f.Events, func(event *auditsiftv1.Event) bool {
		return isThinnable(event.Log, keepWords) && !routineSamples.takes(f.cluster, event) && event != last
	})
	f.Input.UnstoredLogLines = int64(count - len(f.Events))
}

// isThinnable reports whether a line is from a pod or a node, and of no use to any built-in detector.
func isThinnable(line *auditsiftv1.LogLine, keepWords []string) bool {
	if line == nil || line.Object != nil || line.Pod == "" && line.Node == "" || logline.IsComplaint(line) {
		return false
	}
	isAskedFor := slices.ContainsFunc(keepWords, func(word string) bool { return strings.Contains(line.Message, word) })
	return !isAskedFor && logline.SignsOf(line) == 0
}

// samples remembers which routine line stands for each container, minute and template.
// Keys that collide only make it store a line more.
type samples struct {
	mutex sync.Mutex
	slots [1 << 17]struct{ key, identity uint64 }
}

// routineSamples is shared by all intakes, since a shipper sends a minute in many parts.
var routineSamples samples

const samplesPerMinute = 64

// takes reports whether a line is the first of its kind in its minute. It says the
// same of a resend, so that a failed attempt to store a batch loses nothing.
func (s *samples) takes(cluster string, event *auditsiftv1.Event) bool {
	line := event.Log
	var room [256]byte
	parts := binary.AppendVarint(room[:0], event.TimeMicros/time.Minute.Microseconds())
	parts = append(parts, byte(xxh3.HashString(line.Template)%samplesPerMinute))
	for _, text := range [...]string{cluster, line.Component, cmp.Or(line.Pod, line.Node), line.Container} {
		parts = append(append(parts, text...), 0)
	}
	key, identity := xxh3.Hash(parts), audit.Identity(event).Lo

	s.mutex.Lock()
	defer s.mutex.Unlock()
	slot := &s.slots[key%uint64(len(s.slots))]
	if slot.key != key {
		slot.key, slot.identity = key, identity
	}
	return slot.identity == identity
}
