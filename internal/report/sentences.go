package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Counted is a finding or a problem.
type Counted interface {
	GetCount() int64
	GetUnit() string
	GetFirstSeen() *timestamppb.Timestamp
	GetLastSeen() *timestamppb.Timestamp
}

func countText(counted Counted) string {
	return text.Count(counted.GetCount(), cmp.Or(counted.GetUnit(), "request"))
}

// Seen returns a sentence on how often something happened, and between which times.
func Seen(counted Counted) string {
	times, first, last := countText(counted), counted.GetFirstSeen(), counted.GetLastSeen()
	if first == nil || last == nil {
		return times + "; the evidence does not say when."
	}
	if spanOf(counted) == 0 {
		return times + ", at " + timeText(first) + "."
	}
	return fmt.Sprintf("%s in %s, from %s to %s.", times, text.Duration(spanOf(counted)), timeText(first), timeText(last))
}

// spanOf returns the time from first seen to last seen, or zero if that is unknown or under a second.
func spanOf(counted Counted) time.Duration {
	first, last := counted.GetFirstSeen(), counted.GetLastSeen()
	if first == nil || last == nil || last.AsTime().Sub(first.AsTime()) < time.Second {
		return 0
	}
	return last.AsTime().Sub(first.AsTime())
}

// wasteText returns a sentence on the load that a finding causes, with a space before it,
// or "" if the load is unknown.
func wasteText(f *auditsiftv1.Finding) string {
	var parts []string
	if perDay := f.Waste.GetRequestsPerDay(); perDay > 0 {
		parts = append(parts, "about "+text.Count(perDay, "request")+" a day")
	}
	if f.Waste.GetShare() > 0 {
		parts = append(parts, shareText(f))
	}
	if parts == nil {
		return ""
	}
	return " While it lasts, that is " + strings.Join(parts, ", and ") + "."
}

func shareText(f *auditsiftv1.Finding) string {
	// Rounding removes the noise that multiplying a float by 100 adds.
	percent := math.Round(f.Waste.GetShare()*1e10) / 1e8
	return strconv.FormatFloat(percent, 'f', -1, 64) + "% of the logged requests of cluster " + f.Cluster
}

// FleetWaste describes the load that a problem causes across the fleet and in the cluster
// of its worst finding. The text starts with a space, or is "" if the load is unknown.
func FleetWaste(p *auditsiftv1.Problem, worst *auditsiftv1.Finding) string {
	if len(p.Clusters) < 2 || p.RequestsPerDay == 0 {
		return wasteText(worst)
	}
	sentences := " Across the fleet it now costs about " + text.Count(p.RequestsPerDay, "request") + " a day."
	if worst.Waste.GetShare() > 0 {
		sentences += " It is " + shareText(worst) + "."
	}
	return sentences
}

// caveats returns the sentences that qualify a finding's count, each with a space before it.
func caveats(f *auditsiftv1.Finding) (sentences string) {
	if f.State == auditsiftv1.StateEnded {
		sentences += " It has stopped since."
	}
	if f.Undercounted {
		sentences += " A memory cap was reached, so the true count may be higher."
	}
	return sentences
}

func timeText(stamp *timestamppb.Timestamp) string {
	if stamp == nil {
		return "-"
	}
	return text.Time(stamp.AsTime())
}

// labelText lists labels as "key=value, key=value", in the order of their keys.
func labelText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}
