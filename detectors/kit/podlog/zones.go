package podlog

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// zonedWriter is a component whose timestamps give their time zone. It holds a hash of
// the component's name, and the time of its latest line.
type zonedWriter struct {
	Component uint32 `json:"component"`
	Latest    int64  `json:"latest"`
}

// zonedStamp matches a timestamp that ends in a zone, or that counts from 1970.
var zonedStamp = regexp.MustCompile(`(?:Z|UTC|[+-]\d\d:?\d\d)$|^[\d.e+]+$`)

// noteZoned keeps track of the two components that wrote last, of those whose timestamps have a zone.
func (h *clusterHistory) noteZoned(line Line) {
	const kept = 2
	next := zonedWriter{uint32(xxh3.HashString(line.Component)), line.Event.TimeMicros}
	index := slices.IndexFunc(h.Zoned, func(known zonedWriter) bool { return known.Component == next.Component })
	isOld := index >= 0 && h.Zoned[index].Latest >= next.Latest
	if isOld || !hasZone(line.Stamp) {
		return
	}
	if index >= 0 {
		h.Zoned[index] = next
	} else {
		h.Zoned = append(h.Zoned, next)
	}
	slices.SortFunc(h.Zoned, func(a, b zonedWriter) int {
		return cmp.Or(cmp.Compare(b.Latest, a.Latest), cmp.Compare(a.Component, b.Component))
	})
	h.Zoned = h.Zoned[:min(len(h.Zoned), kept)]
}

func hasZone(stamp string) bool {
	// Nearly every line has a container runtime's timestamp, which ends in Z and needs no regular expression.
	return stamp != "" && (stamp[len(stamp)-1] == 'Z' || zonedStamp.MatchString(stamp))
}

// latestInUTC returns the time at which the logs end. A pod that logs local time with no
// zone is read as UTC, and can seem to be hours ahead. That shows when two components
// with zones end together, a whole number of half hours earlier. Their time is then used.
func (h *clusterHistory) latestInUTC() int64 {
	const zoneStep, slack = 30 * time.Minute, 3 * time.Minute
	if len(h.Zoned) < 2 || h.Zoned[0].Latest-h.Zoned[1].Latest > longestPause.Microseconds() {
		return h.Latest
	}
	const furthestZone = 14 * time.Hour
	ahead := time.Duration(h.Latest-h.Zoned[0].Latest) * time.Microsecond
	isWholeSteps := (ahead - ahead.Round(zoneStep)).Abs() <= slack
	if isWholeSteps && ahead >= time.Hour-slack && ahead <= furthestZone+slack {
		return h.Zoned[0].Latest
	}
	return h.Latest
}
