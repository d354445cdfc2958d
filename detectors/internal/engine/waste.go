package engine

import (
	"strconv"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// waste is nil for a finding that counts something other than requests.
func waste(f *auditsiftv1.Finding, requests *loops.Histogram) *auditsiftv1.Waste {
	if f.Unit != "" && f.Unit != "request" || f.FirstSeen == nil || f.LastSeen == nil || f.Count == 0 {
		return nil
	}
	const shortestPace = 10 * time.Second
	count, first, last := float64(f.Count+f.UnlistedCount), f.FirstSeen.AsTime(), f.LastSeen.AsTime()
	load := new(auditsiftv1.Waste)
	if span := last.Sub(first); span >= shortestPace {
		// Each target's last request starts an interval that the span leaves out.
		intervals := max(count/2, count-float64(int64(len(f.Targets))+f.UnlistedTargets))
		load.RequestsPerDay = int64(twoDigits(intervals * float64(24*time.Hour) / float64(span)))
	}
	// A whole minute, so that a single request has something to be a share of.
	all := requests.Between(first.Truncate(time.Minute).UnixMicro(), last.Truncate(time.Minute).Add(time.Minute).UnixMicro()-1)
	load.Share = twoDigits(count / max(all, count))
	return load
}

// twoDigits keeps an estimate from changing the finding with every batch.
func twoDigits(estimate float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(estimate, 'e', 1, 64), 64)
	return rounded
}
