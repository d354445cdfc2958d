package kube

import (
	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// AccessReview selects the creation of a SubjectAccessReview or a
// SelfSubjectAccessReview. Only the request's body says what is being asked.
var AccessReview = detectors.All(
	detectors.Resource.Is("subjectaccessreviews", "selfsubjectaccessreviews"),
	detectors.APIGroup.Is("authorization.k8s.io"),
	detectors.Verb.Is("create"),
)

// NeedReviewBodies returns a need that is met by access reviews that were logged
// with their request body, and is missed by any that was logged without.
func NeedReviewBodies() detectors.Need {
	isReview := func(event *detectors.Event) bool {
		return event.Request.GetCounted() && AccessReview.Matches(event.Request)
	}
	// The audit level counts too, because the reviewed path is kept even when the shipper drops the body.
	hasQuestion := func(r *detectors.Request) bool {
		return r.Level >= auditsiftv1.Level_LEVEL_REQUEST || len(r.RequestBody) > 0
	}
	return detectors.Need{
		What: "access reviews logged with their request body",
		Advice: "Put this first in the audit policy: {level: Request, resources: [{group: authorization.k8s.io}]}. " +
			"On OpenShift, set spec.audit.profile of apiserver/cluster to WriteRequestBodies.",
		Met:    func(event *detectors.Event) bool { return isReview(event) && hasQuestion(event.Request) },
		Missed: func(event *detectors.Event) bool { return isReview(event) && !hasQuestion(event.Request) },
	}
}
