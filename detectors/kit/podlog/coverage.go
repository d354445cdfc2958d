package podlog

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
)

// coverage holds the spans of each container's log from which a message has been counted.
// It tells a log that is sent again from a backlog that arrives one file after another.
type coverage []span

// span is a period of one container's log. It grows only forwards, as a file is read. It
// ends at a long pause, because the pause may be a file that is still to come.
type span struct {
	Writer uint32 `json:"writer"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
}

const maxSpans = 64

// writerOf returns a hash of the container, and of the pod or node, that wrote a line.
func writerOf(line Line) uint32 {
	return uint32(xxh3.HashStringSeed(line.Container, xxh3.HashString(line.Instance())))
}

// before returns the span of a line's container that began last before the line, or nil.
func (c coverage) before(line Line) (latest *span) {
	writer := writerOf(line)
	for i, each := range c {
		if each.Writer == writer && each.First <= line.Event.TimeMicros && (latest == nil || each.First > latest.First) {
			latest = &c[i]
		}
	}
	return latest
}

// has reports whether a line has been counted: it lies too far inside a span to be merely late.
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
	if len(*c) == maxSpans {
		oldest := slices.MinFunc(*c, func(a, b span) int { return cmp.Compare(a.Last, b.Last) })
		*c = slices.DeleteFunc(*c, func(each span) bool { return each == oldest })
	}
	*c = append(*c, span{Writer: writerOf(line), First: at, Last: at})
}
