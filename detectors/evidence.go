package detectors

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/detectors/internal/tally"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// timestamp is nil for an event that has no time.
func timestamp(micros int64) *timestamppb.Timestamp {
	if micros == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMicro(micros))
}

// setTimes fills in the timeline, first seen and last seen, and returns the last two exactly.
func setTimes(finding *Finding, all *tally.Histogram) (first, last int64) {
	buckets, width := all.WithoutStrays(), all.Width()
	if len(buckets) == 0 {
		return 0, 0
	}
	for _, b := range buckets {
		finding.Timeline = append(finding.Timeline, &auditsiftv1.Period{Start: timestamp(b.First - b.First%width), Seconds: width / 1e6, Count: b.Count})
	}
	first, last = buckets[0].First, buckets[len(buckets)-1].Last
	finding.FirstSeen, finding.LastSeen = timestamp(first-first%1e6), timestamp(last-last%1e6)
	return first, last
}

func requestText(verb, uri, user string, code int32, detail string) string {
	text := fmt.Sprintf("%s %s by %s -> %d", verb, uri, cmp.Or(user, "an unauthenticated caller"), code)
	if detail != "" {
		text += ": " + detail
	}
	return text
}
