package traffic

import (
	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// QueryUnknown selects the lists and watches of a source that logs no query string.
var QueryUnknown = detectors.Where(`.annotations["`+auditsiftv1.QueryAnnotation+`"] != null`, func(r *detectors.Request) bool {
	return len(r.Annotations) > 0 && r.Annotations[auditsiftv1.QueryAnnotation] != ""
})

// What distributions leave out of their audit logs.
var (
	CoreEvents = detectors.Omission{
		What: "Events of the core API group, which most components write", Distributions: []string{"eks", "openshift"},
		Advice: "EKS's audit policy cannot be changed. OpenShift logs them from 4.18.",
		Shows:  func(r *detectors.Request) bool { return r.Resource == "events" && r.ApiGroup == "" },
	}
	Discovery = detectors.Omission{
		What: "requests for API discovery", Distributions: []string{"openshift"},
		Advice: "OpenShift's audit profiles all leave them out. Pod logs can still show discovery that is throttled.",
		Shows:  OnDiscovery.Matches,
	}
	Queries = detectors.Omission{
		What: "the selectors, limits and versions of lists and watches", Distributions: []string{"gke"},
		Advice: "Cloud Logging does not keep a request's query string.",
		Shows:  func(r *detectors.Request) bool { return r.Verb == "list" && !QueryUnknown.Matches(r) },
	}
)

// Omitting returns a need with an omission.
func Omitting(need detectors.Need, omitted detectors.Omission) detectors.Need {
	need.Omitted = &omitted
	return need
}
