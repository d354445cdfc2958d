package getstorm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/requestcounts"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var countedPerMinute = detectors.CountThreshold("countedPerMinute", 60,
	"GETs a minute of one resource, by all replicas, in each of an APIRequestCount's last two hours")

// canBeLocks are the resources whose GETs may be leader election's, since the counts give no names.
var canBeLocks = []string{"leases", "configmaps", "endpoints"}

// requestCountRule finds the same fault in OpenShift's APIRequestCounts, for input that has no audit log.
func requestCountRule(perMinute, lockPerMinute int) requestcounts.Rule {
	// A new cluster can reach the rate in its first minutes, so the total must be that of this many minutes.
	const minMinutes = 17
	return requestcounts.Rule{
		Keep: func(counts *auditsiftv1.RequestCounts) bool {
			return counts.Verb == "get" &&
				!strings.HasSuffix(counts.ApiGroup, "metrics.k8s.io") &&
				requestcounts.Total(counts) >= int64(minMinutes*perMinute)
		},
		IsFault: func(row requestcounts.Row) bool {
			return row.Sustains(perMinute) && (!slices.Contains(canBeLocks, row.Counts.Resource) || row.Sustains(lockPerMinute))
		},
		Describe: func(f *detectors.Finding, rows []requestcounts.Row) {
			resources := wording.Resources(f)
			f.Title = fmt.Sprintf("%s keeps reading %s instead of caching", wording.ShortComponent(f.Component), resources)
			f.Actual = fmt.Sprintf("%s reads %s with GET: %s. Those do not say which objects it reads.",
				f.Component, resources, requestcounts.RequestRate(rows))
			f.Expected = expected
			f.Fix = "Read " + resources + " from an informer's cache. If the pace is that of a sync loop, find what keeps waking it."
		},
	}
}
