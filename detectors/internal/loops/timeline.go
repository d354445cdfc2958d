package loops

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const secondMicros = int64(time.Second / time.Microsecond)

// Timestamp converts a time in microseconds. It returns nil for 0, which an event with no time has.
func Timestamp(micros int64) *timestamppb.Timestamp {
	if micros == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMicro(micros))
}

// SetTimes fills in a finding's Timeline, FirstSeen and LastSeen from a histogram of its
// requests. The finding gets whole seconds, and the exact times are returned.
func SetTimes(finding *auditsiftv1.Finding, all *Histogram) (first, last int64) {
	buckets := all.WithoutStrays()
	if len(buckets) == 0 {
		return 0, 0
	}
	width := all.Width()
	for _, b := range buckets {
		period := &auditsiftv1.Period{Start: Timestamp(b.First - b.First%width), Seconds: width / secondMicros, Count: b.Count}
		finding.Timeline = append(finding.Timeline, period)
	}
	first = buckets[0].First
	last = buckets[len(buckets)-1].Last
	finding.FirstSeen = Timestamp(first - first%secondMicros)
	finding.LastSeen = Timestamp(last - last%secondMicros)
	return first, last
}
