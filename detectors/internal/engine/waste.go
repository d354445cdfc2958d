package engine

import (
	"strconv"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// estimateWaste returns a finding's requests a day, and their share of all the cluster's
// requests. It returns nil for a finding that counts something other than requests.
func estimateWaste(f *auditsiftv1.Finding, requests *loops.Histogram) *auditsiftv1.Waste {
	countsRequests := f.Unit == "" || f.Unit == "request"
	if !countsRequests || f.FirstSeen == nil || f.LastSeen == nil || f.Count == 0 {
		return nil
	}
	// A span shorter than this says too little about a pace.
	const shortestSpan = 10 * time.Second
	count := float64(f.Count + f.UnlistedCount)
	first, last := f.FirstSeen.AsTime(), f.LastSeen.AsTime()
	waste := new(auditsiftv1.Waste)
	if span := last.Sub(first); span >= shortestSpan {
		// Each target's last request starts an interval that the span leaves out.
		targets := int64(len(f.Targets)) + f.UnlistedTargets
		intervals := max(count/2, count-float64(targets))
		waste.RequestsPerDay = int64(twoDigits(intervals * float64(24*time.Hour) / float64(span)))
	}
	// The span is widened to whole minutes, so that a single request has something to be a share of.
	from, until := first.Truncate(time.Minute), last.Truncate(time.Minute).Add(time.Minute)
	all := requests.Between(from.UnixMicro(), until.UnixMicro()-1)
	waste.Share = twoDigits(count / max(all, count))
	return waste
}

// twoDigits rounds to two significant digits, which keeps an estimate from changing
// the finding with every batch.
func twoDigits(estimate float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(estimate, 'e', 1, 64), 64)
	return rounded
}
