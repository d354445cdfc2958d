package requestcounts

import (
	"fmt"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const hour = int64(time.Hour / time.Microsecond)

// Row is one component's use of one verb on one API, summed over its replicas, as it was
// last collected. A Row is valid only during the call that it is given to.
type Row struct {
	// Counts must not be changed.
	Counts *auditsiftv1.RequestCounts

	stored *storedRow
	state  *state
}

// Total returns the number of requests in all the hours of some counts.
func Total(counts *auditsiftv1.RequestCounts) (total int64) {
	for _, count := range counts.Hourly {
		total += count
	}
	return total
}

// Sustains reports whether each of the latest two hours averaged at least perMinute requests
// a minute, which a burst does not manage. An hour that was counted for under 15 minutes
// is passed over. If only one hour remains, that hour decides.
func (r Row) Sustains(perMinute int) bool {
	hours := r.latestHours()
	for _, each := range hours {
		if ratePerMinute(each) < int64(perMinute) {
			return false
		}
	}
	return len(hours) > 0
}

// ListsManyTypes reports whether the row's component lists or watches at least the rule's ManyTypes.
func (r Row) ListsManyTypes() bool { return r.state.ListsManyTypes(r.Counts.Component) }

// RequestRate says how fast the requests of some rows came in the latest hours, and how that
// is known: "about 120 a minute over all its replicas, by the cluster's APIRequestCounts".
func RequestRate(rows []Row) string {
	var rate int64
	for _, row := range rows {
		rate += ratePerMinute(row.latestHours()...)
	}
	return fmt.Sprintf("about %s a minute over all its replicas, by the cluster's APIRequestCounts", text.Number(rate))
}

func (r Row) target() *detectors.Target {
	c := r.Counts
	return &detectors.Target{Verb: c.Verb, ApiGroup: c.ApiGroup, ApiVersion: c.ApiVersion, Resource: c.Resource, Count: Total(c)}
}

// hours puts times to hourly counts, which run from the current hour backwards. Each bucket
// spans the part of its hour in which requests can have been counted.
func (r Row) hours(hourly []int64) (hours []loops.Bucket) {
	collected := r.stored.At
	start := collected - collected%hour
	// The object's current hour can be the one after the time of collection, if the object
	// was read a little after the collection began, or the one before, if it was stale.
	clockHour := start / hour
	switch int64(r.Counts.CurrentHour) {
	case (clockHour + 1) % 24:
		start += hour
	case (clockHour + 23) % 24:
		start -= hour
	}
	for _, count := range hourly {
		end := start + hour - 1
		first := min(max(start, r.state.Since), end)
		last := max(first, min(end, collected))
		hours = append(hours, loops.Bucket{First: first, Last: last, Count: count})
		start -= hour
	}
	return hours
}

// latestHours returns the latest two hours, of those that were counted for long enough to have a rate.
func (r Row) latestHours() (hours []loops.Bucket) {
	const shortest = 15 * time.Minute
	// Hourly ends with the earliest hour that had any request, so it is padded with empty hours.
	latestThree := make([]int64, 3)
	copy(latestThree, r.Counts.Hourly)
	for age, each := range r.hours(latestThree) {
		isKnown := age == 0 || r.Counts.CurrentHour >= 0
		if isKnown && each.Last-each.First >= shortest.Microseconds() && len(hours) < 2 {
			hours = append(hours, each)
		}
	}
	return hours
}

func ratePerMinute(hours ...loops.Bucket) int64 {
	var count, span int64
	for _, each := range hours {
		count += each.Count
		span += each.Last - each.First
	}
	return count * time.Minute.Microseconds() / max(1, span)
}
