package loops

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Timestamp is nil for an event that has no time.
func Timestamp(micros int64) *timestamppb.Timestamp {
	if micros == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMicro(micros))
}

// SetTimes fills in a finding's timeline, first seen and last seen, and returns the last two exactly.
func SetTimes(finding *auditsiftv1.Finding, all *Histogram) (first, last int64) {
	buckets, width := all.WithoutStrays(), all.Width()
	if len(buckets) == 0 {
		return 0, 0
	}
	for _, b := range buckets {
		finding.Timeline = append(finding.Timeline, &auditsiftv1.Period{Start: Timestamp(b.First - b.First%width), Seconds: width / 1e6, Count: b.Count})
	}
	first, last = buckets[0].First, buckets[len(buckets)-1].Last
	finding.FirstSeen, finding.LastSeen = Timestamp(first-first%1e6), Timestamp(last-last%1e6)
	return first, last
}

// AddHistogram adds all that another histogram holds.
func (h *Histogram) AddHistogram(other *Histogram) {
	for h.Level < other.Level {
		h.widen()
	}
	for _, b := range other.Buckets {
		h.Add(b)
	}
}
