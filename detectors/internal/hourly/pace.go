package hourly

import (
	"fmt"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const hour = int64(time.Hour / time.Microsecond)

// Total is the requests of all hours.
func Total(counts *auditsiftv1.RequestCounts) (total int64) {
	for _, count := range counts.Hourly {
		total += count
	}
	return total
}

// hours are from the current one backwards. Each has the time in which its requests can have been made.
func (r *Row) hours() (hours []loops.Bucket) {
	start := r.At - r.At%hour
	// The object can have been read a little after the collection began, or be a few minutes stale.
	switch clock := start / hour; int64(r.Counts.CurrentHour) {
	case (clock + 1) % 24:
		start += hour
	case (clock + 23) % 24:
		start -= hour
	}
	for _, count := range r.Counts.Hourly {
		first := min(max(start, r.of.Since), start+hour-1)
		hours = append(hours, loops.Bucket{First: first, Last: max(first, min(start+hour-1, r.At)), Count: count})
		start -= hour
	}
	return hours
}

// judgeable returns the latest two hours, of those that were counted for long enough to have a pace.
func (r *Row) judgeable() (hours []loops.Bucket) {
	const shortest = 15 * time.Minute
	padded := *r
	// Hourly ends with the earliest hour that had any request.
	padded.Counts = &auditsiftv1.RequestCounts{CurrentHour: r.Counts.CurrentHour, Hourly: make([]int64, 3)}
	copy(padded.Counts.Hourly, r.Counts.Hourly)
	for age, each := range padded.hours() {
		isKnown := age == 0 || r.Counts.CurrentHour >= 0
		if isKnown && each.Last-each.First >= shortest.Microseconds() && len(hours) < 2 {
			hours = append(hours, each)
		}
	}
	return hours
}

func perMinute(hours ...loops.Bucket) int64 {
	var count, span int64
	for _, each := range hours {
		count, span = count+each.Count, span+each.Last-each.First
	}
	return count * time.Minute.Microseconds() / max(1, span)
}

// KeepsUp reports whether each of the latest two hours had a pace, which a burst does not manage.
func (r *Row) KeepsUp(pace int) bool {
	hours := r.judgeable()
	for _, each := range hours {
		if perMinute(each) < int64(pace) {
			return false
		}
	}
	return len(hours) > 0
}

// Pace words the latest pace of some rows, and where it is known from.
func Pace(rows []*Row) string {
	var pace int64
	for _, row := range rows {
		pace += perMinute(row.judgeable()...)
	}
	return fmt.Sprintf("about %s a minute over all its replicas, by the cluster's APIRequestCounts", text.Number(pace))
}
