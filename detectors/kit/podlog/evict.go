package podlog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
)

// maxMessages bounds a rule's state. It is several times the number of different errors
// that an OpenShift cluster logs while it installs.
const maxMessages = 4096

// makeRoom drops at least a quarter of the messages. It first drops those that ended long
// ago, which is no loss, and then those that have come in the fewest minutes. Faults go last.
func (s *ruleState) makeRoom(pass *detectors.Pass) {
	const (
		kept             = maxMessages * 3 / 4
		forgetAfter      = time.Hour
		forgetFaultAfter = 30 * 24 * time.Hour
	)
	timeline := s.History.timeline(pass)
	worth := map[uint64]int{}
	for hash, counted := range s.Counters {
		idle := time.Duration(s.History.Latest-counted.Last.Time) * time.Microsecond
		switch {
		case idle < forgetFaultAfter && s.rule.IsFault(counted.message(), timeline):
			worth[hash] = maxMinutes + len(counted.Minutes)
		case idle < forgetAfter:
			worth[hash] = len(counted.Minutes)
		default:
			delete(s.Counters, hash)
		}
	}
	surplus := len(s.Counters) - kept
	if surplus <= 0 {
		return
	}
	leastWorthFirst := slices.SortedFunc(maps.Keys(s.Counters), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(worth[a], worth[b]), cmp.Compare(s.Counters[a].Count, s.Counters[b].Count), cmp.Compare(a, b))
	})
	for _, hash := range leastWorthFirst[:surplus] {
		delete(s.Counters, hash)
	}
	s.Evicted += int64(surplus)
	s.flood.turnOn(s.History.Latest)
}

// floodFilter keeps messages that come only once from pushing out the others. It is on for
// an hour after live messages had to be dropped. While it is on, a new message is counted
// only from its second line. The filter is not stored.
type floodFilter struct {
	// until is the time at which the filter turns off.
	until int64
	// seen holds the top bits of each recent key's hash, in a slot that the low bits choose.
	// It is nil while the filter is off.
	seen []uint16
}

func (f *floodFilter) turnOn(now int64) {
	const slots = 1 << 19
	f.until = now + time.Hour.Microseconds()
	if f.seen == nil {
		f.seen = make([]uint16, slots)
	}
}

// expire turns the filter off if its time is up.
func (f *floodFilter) expire(now int64) {
	if now > f.until {
		f.seen = nil
	}
}

func (f *floodFilter) isOn() bool { return f.seen != nil }

func (f *floodFilter) hasSeen(hash uint64) bool {
	return f.seen[hash%uint64(len(f.seen))] == uint16(hash>>48)
}

func (f *floodFilter) remember(hash uint64) { f.seen[hash%uint64(len(f.seen))] = uint16(hash >> 48) }
