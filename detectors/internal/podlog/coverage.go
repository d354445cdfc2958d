package podlog

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
)

// coverage is the stretches of each container's log that a message has been counted from.
// It tells a log that is sent again from a backlog that comes one file after another.
type coverage []stretch

// stretch only grows forwards, as a file is read. It ends at a long pause, which may be a file that is still to come.
type stretch struct {
	Writer uint32 `json:"writer"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
}

const maxStretches = 64

func writerOf(line Line) uint32 {
	return uint32(xxh3.HashStringSeed(line.Container, xxh3.HashString(line.Instance())))
}

// before returns the writer's stretch that began last before a line, or nil.
func (c coverage) before(line Line) (latest *stretch) {
	writer := writerOf(line)
	for i, each := range c {
		if each.Writer == writer && each.First <= line.Event.TimeMicros && (latest == nil || each.First > latest.First) {
			latest = &c[i]
		}
	}
	return latest
}

// has reports whether a line lies too far inside a stretch to be merely late.
func (c coverage) has(line Line) bool {
	known := c.before(line)
	return known != nil && line.Event.TimeMicros < known.Last-detectors.Disorder.Microseconds()
}

func (c *coverage) add(line Line) {
	at := line.Event.TimeMicros
	if known := c.before(line); known != nil && at-known.Last <= longestPause.Microseconds() {
		known.Last = max(known.Last, at)
		return
	}
	if len(*c) == maxStretches {
		oldest := slices.MinFunc(*c, func(a, b stretch) int { return cmp.Compare(a.Last, b.Last) })
		*c = slices.DeleteFunc(*c, func(each stretch) bool { return each == oldest })
	}
	*c = append(*c, stretch{Writer: writerOf(line), First: at, Last: at})
}
