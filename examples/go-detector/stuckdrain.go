package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/auditsift/auditsift/detectors"
)

var stuckDrain = &detectors.Detector{
	Name: "stuck-drain",
	Doc: `A drain that a PodDisruptionBudget keeps refusing.

It stays quiet on an eviction that waits a few minutes for a replacement pod.
The remedy is a budget that leaves room for one disruption.`,
	Need:       detectors.NeedAuditLog(),
	Thresholds: detectors.Persistence{MinRequests: 20, MinDuration: 10 * time.Minute, MinMinutes: 8, SlowMinutes: 30}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		return detectors.CountLoops(settings, describe, refusedEviction)
	},
}

var eviction = detectors.All(detectors.Subresource.Is("eviction"), detectors.Resource.Is("pods"))

// refusedEviction matches the requests to count, and groups them into one loop for each pod.
var refusedEviction = detectors.Pattern{
	// The message is checked because an overloaded API server also answers 429.
	Match:  detectors.All(detectors.Code(http.StatusTooManyRequests), eviction, detectors.Message.Contains("disruption budget")),
	Object: []detectors.Field{detectors.Resource, detectors.Subresource, detectors.Namespace, detectors.Name},
	// A successful eviction ends the loop. A StatefulSet's pod comes back under the
	// same name, and its next drain must not be added to this one.
	Unless: detectors.All(eviction, detectors.Succeeded()),
}

// describe writes a finding's text. CountLoops has already filled in the count, targets and evidence.
func describe(f *detectors.Finding) {
	busiest := f.Targets[0]
	f.Title = f.Component + " cannot drain past a disruption budget"
	f.Actual = fmt.Sprintf("A disruption budget has refused %d evictions by %s, %d of them of the pod %s/%s. "+
		"Its node cannot be emptied meanwhile.",
		f.Count, f.Component, busiest.Count, busiest.Namespace, busiest.Name)
	f.Expected = "A budget delays an eviction only until a replacement pod is ready."
	f.Fix = "Find the budget that allows no disruption, with kubectl get pdb -n " + busiest.Namespace +
		". Add a replica, repair the pods that are not ready, or lower minAvailable."
}
