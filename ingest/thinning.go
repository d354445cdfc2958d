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

// dropRoutineLines removes the routine log lines from a batch, except for a sample, and counts the lines that it
// removes. It keeps the batch's last event, so that the cluster's clock advances as far as it would with every line.
func (b *batchBuilder) dropRoutineLines(keepWords []string) {
	if b.Input.LogLines == 0 || slices.Contains(keepWords, "*") {
		return
	}
	countBefore := len(b.Events)
	last := b.Events[countBefore-1]
	b.Events = slices.DeleteFunc(b.Events, func(event *auditsiftv1.Event) bool {
		if !isRoutine(event.Log, keepWords) {
			return false
		}
		isSample := routineSampler.offer(b.cluster, event)
		return !isSample && event != last
	})
	b.Input.UnstoredLogLines = int64(countBefore - len(b.Events))
}

// isRoutine reports whether a line is from a pod or a node, is of no use to any built-in detector,
// and contains none of keepWords. line can be nil.
func isRoutine(line *auditsiftv1.LogLine, keepWords []string) bool {
	if line == nil || line.Object != nil {
		return false
	}
	isFromPodOrNode := line.Pod != "" || line.Node != ""
	if !isFromPodOrNode || logline.IsWarningOrWorse(line) {
		return false
	}
	hasKeepWord := slices.ContainsFunc(keepWords, func(word string) bool { return strings.Contains(line.Message, word) })
	return !hasKeepWord && logline.CategoriesOf(line) == 0
}

// sampler chooses one routine line to store for each container, minute and template.
// It is a hash table of a fixed size. Two keys that share a slot only cause an extra line to be stored.
type sampler struct {
	mutex sync.Mutex
	// In each slot, key is a hash of the container, minute and template, and identity is a hash of the chosen line.
	slots [1 << 17]struct{ key, identity uint64 }
}

// routineSampler is shared by all intakes, because a shipper sends one minute's lines in many requests.
var routineSampler sampler

// samplesPerMinute bounds a container's samples in one minute: its templates are hashed into this many groups.
const samplesPerMinute = 64

// offer reports whether a line is the first of its container, minute and template. It gives the
// same answer when the line is sent again, so that a failed attempt to store a batch loses nothing.
func (s *sampler) offer(cluster string, event *auditsiftv1.Event) bool {
	line := event.Log
	var buffer [256]byte
	keyParts := binary.AppendVarint(buffer[:0], event.TimeMicros/time.Minute.Microseconds())
	keyParts = append(keyParts, byte(xxh3.HashString(line.Template)%samplesPerMinute))
	for _, name := range [...]string{cluster, line.Component, cmp.Or(line.Pod, line.Node), line.Container} {
		keyParts = append(keyParts, name...)
		keyParts = append(keyParts, 0)
	}
	key := xxh3.Hash(keyParts)
	identity := audit.Identity(event).Lo

	s.mutex.Lock()
	defer s.mutex.Unlock()
	slot := &s.slots[key%uint64(len(s.slots))]
	if slot.key != key {
		slot.key = key
		slot.identity = identity
	}
	return slot.identity == identity
}
