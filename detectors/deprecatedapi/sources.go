package deprecatedapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/hourly"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func (r rules) inCounts() *hourly.Rule {
	return &hourly.Rule{
		WalkerTypes: r.walkerTypes,
		Takes: func(counts *auditsiftv1.RequestCounts) bool {
			return counts.RemovedRelease != "" && hourly.Total(counts) > 0
		},
		Judge: func(row *hourly.Row) bool {
			return !slices.Contains(walkVerbs, row.Counts.Verb) || !row.IsOfWalker()
		},
		Describe: func(f *detectors.Finding, rows []*hourly.Row) {
			var apis []api
			for _, row := range rows {
				apis = append(apis, api{row.Counts.ApiGroup, row.Counts.ApiVersion, row.Counts.Resource, row.Counts.RemovedRelease})
			}
			describeUse(f, apis, "sends "+wording.Verbs(f)+" requests to", wording.Count(f.Count, "request")+", by the cluster's APIRequestCounts")
		},
	}
}

// inLogs reads the warning that client-go logs for each such request.
func inLogs(counts *hourly.Counts) *podlog.Rule {
	return &podlog.Rule{
		Detector: name,
		Take: func(line podlog.Line) podlog.Key {
			if !line.Signs.Any(logline.Deprecated) || line.IsFromStock() {
				return podlog.Key{}
			}
			parts := line.Find(logline.Deprecated)
			return podlog.Key{
				Component: line.Component,
				Variant:   fmt.Sprintf("%s/%s %s is deprecated", parts["group"], parts["version"], parts["kind"]),
			}
		},
		Judge: func(m *podlog.Message, _ podlog.View) bool {
			// Discovery prefers a group's newer version, so whoever uses the older has chosen it.
			parts := m.Latest().Find(logline.Deprecated)
			return strings.HasPrefix(parts["successor"], parts["group"]+"/") || !counts.WalksEveryType(m.Component)
		},
		Words: func(m *podlog.Message) []string {
			parts := m.Latest().Find(logline.Deprecated)
			return []string{parts["version"] + " " + parts["kind"] + " is deprecated", parts["group"] + "/"}[:min(2, 1+len(parts["group"]))]
		},
		Describe: func(f *detectors.Finding, verdict podlog.Verdict) {
			var apis []api
			for _, fault := range verdict.Faults {
				last := fault.Latest()
				parts := last.Find(logline.Deprecated)
				apis = append(apis, api{parts["group"], parts["version"], kube.ResourceOfKind(parts["kind"]), parts["release"]})
			}
			describeUse(f, apis, "logs the API server's warning about", podlog.Pace(f))
		},
	}
}
