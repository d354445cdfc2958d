package kube

import (
	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// QueryUnknown selects the lists and watches from a source that does not log
// query strings. Their selectors, limits and resource versions cannot be read.
var QueryUnknown = detectors.Where(`.annotations["`+auditsiftv1.QueryAnnotation+`"] != null`, func(r *detectors.Request) bool {
	return len(r.Annotations) > 0 && r.Annotations[auditsiftv1.QueryAnnotation] != ""
})

// The kinds of request that some distributions leave out of their audit logs. A
// detector that relies on one says so with [WithOmission].
var (
	// OmittedCoreEvents is the writes of Events in the core API group.
	OmittedCoreEvents = detectors.Omission{
		What:          "Events of the core API group, which most components write",
		Distributions: []string{"eks", "openshift"},
		Advice:        "EKS's audit policy cannot be changed. OpenShift logs them from 4.18.",
		Shows:         func(r *detectors.Request) bool { return r.Resource == "events" && r.ApiGroup == "" },
	}
	// OmittedDiscovery is the requests that [OnDiscovery] selects.
	OmittedDiscovery = detectors.Omission{
		What:          "requests for API discovery",
		Distributions: []string{"openshift"},
		Advice:        "OpenShift's audit profiles all leave them out. Pod logs can still show discovery that is throttled.",
		Shows:         OnDiscovery.Matches,
	}
	// OmittedQueries is the query strings of lists and watches. See [QueryUnknown].
	OmittedQueries = detectors.Omission{
		What:          "the selectors, limits and versions of lists and watches",
		Distributions: []string{"gke"},
		Advice:        "Cloud Logging does not keep a request's query string.",
		Shows:         func(r *detectors.Request) bool { return r.Verb == "list" && !QueryUnknown.Matches(r) },
	}
)

// WithOmission returns a copy of need that also reports a blind spot on the
// distributions that never log the omitted requests. A need holds only one omission.
func WithOmission(need detectors.Need, omitted detectors.Omission) detectors.Need {
	need.Omitted = &omitted
	return need
}
