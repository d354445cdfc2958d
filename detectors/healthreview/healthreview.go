// Package healthreview finds health checks that depend on the API server.
package healthreview

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/wording"
	"github.com/auditsift/auditsift/internal/component"
	"github.com/auditsift/auditsift/internal/prose"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is health-check-review.
var Detector = &detectors.Detector{
	Name: "health-check-review",
	Doc:  doc,
	Need: detectors.Need{
		What: "access reviews logged with their request body",
		Advice: "Put this first in the audit policy: {level: Request, resources: [{group: authorization.k8s.io}]}. " +
			"On OpenShift, set spec.audit.profile of apiserver/cluster to WriteRequestBodies.",
		Met:    func(event *detectors.Event) bool { return isReview(event) && hasQuestion(event.Request) },
		Missed: func(event *detectors.Event) bool { return isReview(event) && !hasQuestion(event.Request) },
	},
	Thresholds:   detectors.Persistence{MinRequests: 10, MinDuration: 3 * time.Minute, MinMinutes: 5, SlowMinutes: 10, MinPerInstance: 6}.Thresholds(),
	StateVersion: 1,
	NewState: func(settings detectors.Settings) detectors.State {
		return detectors.CountLoops(settings, describe, healthReview)
	},
}

var (
	review = detectors.All(
		detectors.Resource.Is("subjectaccessreviews", "selfsubjectaccessreviews"),
		detectors.APIGroup.Is("authorization.k8s.io"),
		detectors.Verb.Is("create"),
	)
	healthReview = detectors.Pattern{
		Match:  detectors.All(review, detectors.ReviewPath.Under("/healthz", "/readyz", "/livez")),
		Object: []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.ReviewPath},
	}
)

func isReview(event *detectors.Event) bool {
	return event.Request.GetCounted() && review.Matches(event.Request)
}

// hasQuestion goes by the level too, since the path outlives a body that the
// shipper drops.
func hasQuestion(r *detectors.Request) bool {
	return r.Level >= auditsiftv1.Level_LEVEL_REQUEST || len(r.RequestBody) > 0
}

func describe(f *detectors.Finding) {
	paths := prose.List(wording.Distinct(f.Targets, (*detectors.Target).GetPath), 3)
	f.Title = fmt.Sprintf("%s needs the API server to answer its own health checks", component.Short(f.Component))
	f.Actual = fmt.Sprintf("%s asks the API server to authorize %s, at a probe's steady rhythm: %s. "+
		"While the API server is rolling out, those probes fail and the kubelet restarts the pod or marks it unready. "+
		"A single-node cluster has no other API server to fall back on.",
		f.Component, paths, wording.Pace(f))
	f.Expected = "A health endpoint answers from the process's own state, with no call to the API server."
	f.Fix = "Always allow " + paths + ". With k8s.io/apiserver, list the paths in --authorization-always-allow-paths " +
		"(AlwaysAllowPaths of DelegatingAuthorizationOptions); with kube-rbac-proxy, in --ignore-paths."
}
