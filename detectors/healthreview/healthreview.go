// Package healthreview provides the detector health-check-review, which finds
// components that ask the API server to authorize their own health checks. The rule
// is in explain.txt, and the pattern healthReview carries it out.
package healthreview

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is health-check-review.
var Detector = &detectors.Detector{
	Name:         "health-check-review",
	Doc:          doc,
	Need:         kube.NeedReviewBodies(),
	Thresholds:   defaults.Thresholds(),
	StateVersion: 1,
	NewState:     newState,
}

var defaults = detectors.Persistence{MinRequests: 10, MinDuration: 3 * time.Minute, MinMinutes: 5, SlowMinutes: 10, MinPerInstance: 6}

func newState(settings detectors.Settings) detectors.State {
	return detectors.CountLoops(settings, describe, healthReview)
}

// healthReview counts the access reviews that ask about one health endpoint.
var healthReview = detectors.Pattern{
	Match:  detectors.All(kube.AccessReview, detectors.ReviewPath.Under("/healthz", "/readyz", "/livez")),
	Object: []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.ReviewPath},
}

func describe(f *detectors.Finding) {
	paths := wording.List(wording.Distinct(f.Targets, (*detectors.Target).GetPath), 3)
	f.Title = fmt.Sprintf("%s needs the API server to answer its own health checks", wording.ShortComponent(f.Component))
	f.Actual = fmt.Sprintf("%s asks the API server to authorize %s, at a probe's steady rhythm: %s. "+
		"While the API server is rolling out, those probes fail and the kubelet restarts the pod or marks it unready. "+
		"A single-node cluster has no other API server to fall back on.",
		f.Component, paths, wording.RequestRate(f))
	f.Expected = "A health endpoint answers from the process's own state, with no call to the API server."
	f.Fix = "Always allow " + paths + ". With k8s.io/apiserver, list the paths in --authorization-always-allow-paths " +
		"(AlwaysAllowPaths of DelegatingAuthorizationOptions); with kube-rbac-proxy, in --ignore-paths."
}
