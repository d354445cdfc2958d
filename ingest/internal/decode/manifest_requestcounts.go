package decode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// hourOfRequests is one hour of an OpenShift APIRequestCount.
type hourOfRequests struct {
	Count  int64 `json:"requestCount"`
	ByNode []struct {
		ByUser []struct {
			Username  string `json:"username"`
			UserAgent string `json:"userAgent"`
			ByVerb    []struct {
				Verb  string `json:"verb"`
				Count int64  `json:"requestCount"`
			} `json:"byVerb"`
		} `json:"byUser"`
	} `json:"byNode"`
}

const hoursInADay = 24

// readRequestCounts emits an event for each component and verb of an APIRequestCount, summed over the API servers.
func readRequestCounts(d *Decoder, m *manifest) {
	var status struct {
		Removed string         `json:"removedInRelease"`
		Current hourOfRequests `json:"currentHour"`
		// ByHourOfDay holds the current hour again, at its place.
		ByHourOfDay []hourOfRequests `json:"last24h"`
	}
	if !parseJSON(m.Status, &status) || len(status.ByHourOfDay) > hoursInADay {
		return
	}
	current := currentHourIn(status.ByHourOfDay, status.Current)
	// hours runs from the current hour backwards.
	hours := []hourOfRequests{status.Current}
	for age := 1; age < hoursInADay && current >= 0; age++ {
		hours = append(hours, hourOfRequests{})
		if index := (current - age + hoursInADay) % hoursInADay; index < len(status.ByHourOfDay) {
			hours[age] = status.ByHourOfDay[index]
		}
	}
	// The object is named RESOURCE.VERSION.GROUP.
	api := append(strings.SplitN(validName(m.Metadata.Name), ".", 3), "", "")
	for _, counts := range countsByCaller(hours) {
		counts.Resource, counts.ApiVersion, counts.ApiGroup = api[0], api[1], api[2]
		counts.RemovedRelease = validName(status.Removed)
		counts.CurrentHour = int32(current)
		object := m.object()
		object.RequestCounts = counts
		details := fmt.Sprintf("%s by %s (%s), by hour from the current one back: %d",
			counts.Verb, counts.Username, counts.UserAgent, counts.Hourly)
		d.emitObjectState(m, &auditsiftv1.LogLine{Object: object}, details)
	}
}

// currentHourIn returns the hour of the day that has the same count as the current hour, or -1. Several hours
// can have that count, mostly idle ones. It then prefers an hour before an empty one, because the API server
// clears the hour after the current one.
func currentHourIn(day []hourOfRequests, current hourOfRequests) int {
	found := -1
	for hour, each := range day {
		next := (hour + 1) % hoursInADay
		isBeforeCleared := next >= len(day) || day[next].Count == 0 && len(day[next].ByNode) == 0
		if each.Count == current.Count && (found < 0 || isBeforeCleared && len(each.ByNode) > 0) {
			found = hour
		}
	}
	return found
}

// countsByCaller sums the hours' requests for each component and verb, in the order in which they first appear.
func countsByCaller(hours []hourOfRequests) (all []*auditsiftv1.RequestCounts) {
	known := map[[2]string]*auditsiftv1.RequestCounts{}
	for age, hour := range hours {
		for _, node := range hour.ByNode {
			for _, user := range node.ByUser {
				caller, kind := audit.ComponentOf(validName(user.Username), validName(user.UserAgent))
				for _, verb := range user.ByVerb {
					key := [2]string{caller, verb.Verb}
					if known[key] == nil {
						known[key] = &auditsiftv1.RequestCounts{
							Component: caller, ComponentKind: kind,
							Username: validName(user.Username), UserAgent: validName(user.UserAgent), Verb: validName(verb.Verb),
						}
						all = append(all, known[key])
					}
					counts := known[key]
					counts.Hourly = slices.Concat(counts.Hourly, make([]int64, age+1-len(counts.Hourly)))
					counts.Hourly[age] += max(0, verb.Count)
				}
			}
		}
	}
	return all
}
