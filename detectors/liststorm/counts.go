package liststorm

import (
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/requestcounts"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var countedPerMinute = detectors.CountThreshold("countedPerMinute", 20,
	"lists a minute of one resource, by all replicas, in each of an APIRequestCount's last two hours")

// requestCountRule finds the same fault in OpenShift's APIRequestCounts, for input that has no audit log.
func requestCountRule(perMinute int) requestcounts.Rule {
	// Informers list in a burst whenever they or an API server start, so the total must be that of this many minutes.
	const minMinutes = 30
	return requestcounts.Rule{
		Keep: func(counts *auditsiftv1.RequestCounts) bool {
			return counts.Verb == "list" &&
				!strings.HasSuffix(counts.ApiGroup, "metrics.k8s.io") &&
				requestcounts.Total(counts) >= int64(minMinutes*perMinute)
		},
		IsFault: func(row requestcounts.Row) bool { return row.Sustains(perMinute) },
		Describe: func(f *detectors.Finding, rows []requestcounts.Row) {
			resources := wording.Resources(f)
			f.Title = fmt.Sprintf("%s keeps listing %s instead of watching", wording.ShortComponent(f.Component), resources)
			f.Actual = fmt.Sprintf("%s lists %s: %s. Those do not say whether the lists are filtered, paged or cached.",
				f.Component, resources, requestcounts.RequestRate(rows))
			f.Expected = expected
			f.Fix = "Read " + resources + " from an informer's cache."
		},
	}
}
