package podlog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
)

// maxMessages is several times what an OpenShift cluster complains of while it installs.
const maxMessages = 4096

// makeRoom lets go of a quarter of the messages: first those that ended long ago, which is no
// loss, and then those that have come in the fewest minutes. A finding goes last.
func (s *Messages) makeRoom(pass *detectors.Pass) {
	const kept, forgetAfter, forgetFindingAfter = maxMessages * 3 / 4, time.Hour, 30 * 24 * time.Hour
	view, worth := s.Scene.View(pass), map[uint64]int{}
	for hash, message := range s.ByKey {
		idle := time.Duration(s.Scene.Latest-message.Last.Time) * time.Microsecond
		switch {
		case idle < forgetFindingAfter && s.rule.Judge(message, view):
			worth[hash] = maxMinutes + len(message.Minutes)
		case idle < forgetAfter:
			worth[hash] = len(message.Minutes)
		default:
			delete(s.ByKey, hash)
		}
	}
	surplus := len(s.ByKey) - kept
	if surplus <= 0 {
		return
	}
	ranked := slices.SortedFunc(maps.Keys(s.ByKey), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(worth[a], worth[b]), cmp.Compare(s.ByKey[a].Count, s.ByKey[b].Count), cmp.Compare(a, b))
	})
	for _, hash := range ranked[:surplus] {
		delete(s.ByKey, hash)
	}
	s.Evicted += int64(surplus)
	s.flood.begin(s.Scene.Latest)
}

// flood keeps messages that come only once from pushing out the others: while it
// lasts, a message is counted from its second line on. It is not stored.
type flood struct {
	until int64
	// seen holds a part of each recent key's hash, at a place that another part gives.
	seen []uint16
}

func (f *flood) begin(now int64) {
	const places = 1 << 19
	f.until = now + time.Hour.Microseconds()
	if f.seen == nil {
		f.seen = make([]uint16, places)
	}
}

func (f *flood) lasts(now int64) bool {
	if now > f.until {
		f.seen = nil
	}
	return f.seen != nil
}

// hasSeen reports whether a key has come before, and remembers it.
func (f *flood) hasSeen(hash uint64) bool {
	place, mark := &f.seen[hash%uint64(len(f.seen))], uint16(hash>>48)
	wasSeen := *place == mark
	*place = mark
	return wasSeen
}
