package getstorm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/hourly"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var countedPace = detectors.CountThreshold("countedPerMinute", 60, "GETs a minute of one resource, by all replicas, in each of an APIRequestCount's last two hours")

// canBeLocks are the resources whose GETs may be leader election's, since the counts give no names.
var canBeLocks = []string{"leases", "configmaps", "endpoints"}

func inCounts(pace, lockPace int) *hourly.Rule {
	// A new cluster's first minutes can have the pace without the habit.
	const fewestMinutes = 17
	return &hourly.Rule{
		Takes: func(counts *auditsiftv1.RequestCounts) bool {
			return counts.Verb == "get" && !strings.HasSuffix(counts.ApiGroup, "metrics.k8s.io") && hourly.Total(counts) >= int64(fewestMinutes*pace)
		},
		Judge: func(row *hourly.Row) bool {
			return row.KeepsUp(pace) && (!slices.Contains(canBeLocks, row.Counts.Resource) || row.KeepsUp(lockPace))
		},
		Describe: func(f *detectors.Finding, rows []*hourly.Row) {
			resources := wording.Resources(f)
			f.Title = fmt.Sprintf("%s keeps reading %s instead of caching", wording.ShortComponent(f.Component), resources)
			f.Actual = fmt.Sprintf("%s reads %s with GET: %s. Those do not say which objects it reads.",
				f.Component, resources, hourly.Pace(rows))
			f.Expected = expected
			f.Fix = "Read " + resources + " from an informer's cache. If the pace is that of a sync loop, find what keeps waking it."
		},
	}
}
