package liststorm

import (
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/hourly"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var countedPace = detectors.CountThreshold("countedPerMinute", 20, "lists a minute of one resource, by all replicas, in each of an APIRequestCount's last two hours")

func inCounts(pace int) *hourly.Rule {
	// Informers list as they start, and again whenever an API server does.
	const fewestMinutes = 30
	return &hourly.Rule{
		Takes: func(counts *auditsiftv1.RequestCounts) bool {
			return counts.Verb == "list" && !strings.HasSuffix(counts.ApiGroup, "metrics.k8s.io") && hourly.Total(counts) >= int64(fewestMinutes*pace)
		},
		Judge: func(row *hourly.Row) bool { return row.KeepsUp(pace) },
		Describe: func(f *detectors.Finding, rows []*hourly.Row) {
			resources := wording.Resources(f)
			f.Title = fmt.Sprintf("%s keeps listing %s instead of watching", wording.ShortComponent(f.Component), resources)
			f.Actual = fmt.Sprintf("%s lists %s: %s. Those do not say whether the lists are filtered, paged or cached.",
				f.Component, resources, hourly.Pace(rows))
			f.Expected = expected
			f.Fix = "Read " + resources + " from an informer's cache."
		},
	}
}
