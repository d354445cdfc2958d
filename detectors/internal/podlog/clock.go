package podlog

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// zonedWriter is the latest line of a component whose times say their zone.
type zonedWriter struct {
	Component uint32 `json:"component"`
	Latest    int64  `json:"latest"`
}

// zonedStamp ends in a zone, or counts from 1970.
var zonedStamp = regexp.MustCompile(`(?:Z|UTC|[+-]\d\d:?\d\d)$|^[\d.e+]+$`)

// noteZoned keeps the two components with zoned times that wrote last.
func (s *Scene) noteZoned(line Line) {
	const kept = 2
	next := zonedWriter{uint32(xxh3.HashString(line.Component)), line.Event.TimeMicros}
	index := slices.IndexFunc(s.Zoned, func(known zonedWriter) bool { return known.Component == next.Component })
	if index >= 0 && s.Zoned[index].Latest >= next.Latest || !hasZone(line.Stamp) {
		return
	}
	if index >= 0 {
		s.Zoned[index] = next
	} else {
		s.Zoned = append(s.Zoned, next)
	}
	slices.SortFunc(s.Zoned, func(a, b zonedWriter) int {
		return cmp.Or(cmp.Compare(b.Latest, a.Latest), cmp.Compare(a.Component, b.Component))
	})
	s.Zoned = s.Zoned[:min(len(s.Zoned), kept)]
}

func hasZone(stamp string) bool {
	// Nearly every line has a container runtime's stamp, which spares the pattern.
	return stamp != "" && (stamp[len(stamp)-1] == 'Z' || zonedStamp.MatchString(stamp))
}

// latestInUTC is when the logs end. A pod that logs local time with no zone is read as UTC, and can
// seem to be hours ahead. That shows when two others end together, whole half hours before it.
func (s *Scene) latestInUTC() int64 {
	const zoneStep, slack = 30 * time.Minute, 3 * time.Minute
	if len(s.Zoned) < 2 || s.Zoned[0].Latest-s.Zoned[1].Latest > longestPause.Microseconds() {
		return s.Latest
	}
	const furthestZone = 14 * time.Hour
	ahead := time.Duration(s.Latest-s.Zoned[0].Latest) * time.Microsecond
	if ahead >= time.Hour-slack && ahead <= furthestZone+slack && (ahead-ahead.Round(zoneStep)).Abs() <= slack {
		return s.Zoned[0].Latest
	}
	return s.Latest
}
