// Package runaway provides the detector runaway-create, which finds components that
// create objects without end while few are deleted. The rule is in explain.txt. Start
// reading at rules.judge.
package runaway

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is runaway-create.
var Detector = &detectors.Detector{
	Name: "runaway-create",
	Doc:  doc,
	Need: detectors.NeedAuditLog(),
	Thresholds: append(defaults.Thresholds(),
		detectors.DurationThreshold("wait", detectors.Disorder, "how long to wait for deletes that are logged late; a scan does not wait"),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{
	MinRequests: 40,
	MinDuration: 12 * time.Minute,
	MinMinutes:  12,
	SlowMinutes: 180,
	MaxPause:    5 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{settings.Persistence()}
	return detectors.Tally{
		Patterns: []*detectors.Pattern{creation, deletion},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Explains: []string{"get-storm", "list-storm"},
		Ordinary: true,
		Wait:     settings.Duration("wait"),
	}.NewState()
}

var (
	collection = []detectors.Field{detectors.APIGroup, detectors.Resource, kube.ContainingNamespace}
	// similarNames makes one loop of the objects in a collection whose names differ only in their generated part.
	similarNames = append([]detectors.Field{kube.NamePrefix}, collection...)

	// neverDeleted selects resources that are never stored, because they answer a question
	// or cause an action, and resources that expire without a delete.
	neverDeleted = detectors.Any(detectors.Resource.Contains("reviews"), detectors.Resource.Is(
		"bindings", "tokenrequests", "oauthaccesstokens", "oauthauthorizetokens",
		"processedtemplates", "imagestreamimports", "imagestreammappings",
	))
	// boundedPods selects pods whose number has a natural limit: a Job's completions, or a DaemonSet's nodes.
	boundedPods = detectors.All(detectors.Resource.Is("pods"), detectors.Any(
		detectors.Username.Is("system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:daemon-set-controller"),
		detectors.UserAgent.Like(`^kube-controller-manager/.*/(job|daemon-set)-controller$`),
	))
	creation = &detectors.Pattern{
		Match: detectors.All(
			detectors.Verb.Is("create"),
			detectors.Subresource.Is(""),
			kube.OnResource,
			detectors.Not(neverDeleted),
			detectors.Not(kube.OnEvents),
			detectors.Succeeded(),
			detectors.Not(boundedPods),
		),
		Object: similarNames,
		Group:  collection,
	}
	// deletion counts anyone's deletes in the same collection, which speak for the creator.
	deletion = &detectors.Pattern{
		Match: detectors.All(
			detectors.Any(detectors.Verb.Is("delete", "deletecollection"), detectors.Subresource.Is("eviction")),
			detectors.Succeeded(),
		),
		Object:  similarNames,
		Group:   collection,
		Excuses: true,
	}
)

// recentMinutes is how far back creates are compared with deletes. Without a limit,
// hours of good cleaning up would hide that the cleaning has stopped.
const recentMinutes = 30

// rules holds the detector's thresholds.
type rules struct{ detectors.Persistence }

// judge returns the loops of creates in one collection whose objects pile up.
func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	for _, loop := range group.Of(creation) {
		if loop.Count() < int64(r.MinRequests) || !r.Repeated(loop) {
			continue
		}
		minutes := loop.Minutes()
		if !r.IsFault(minutes) || hasFinishedScaling(loop, group.Now) {
			continue
		}
		recent := minutes[max(0, len(minutes)-recentMinutes):]
		if pilesUp(loop, group, recent[0].First) {
			faults = append(faults, loop)
		}
	}
	return faults
}

// hasFinishedScaling reports whether a workload controller has stopped creating,
// which means that it has reached the size that it was asked for.
func hasFinishedScaling(creates detectors.Loop, now time.Time) bool {
	const quietFor = 6 * time.Minute
	return kube.IsWorkloadController(creates.Caller()) && creates.Since(now.Add(-quietFor)) == 0
}

// pilesUp reports whether fewer than a quarter of the objects that a loop has created since a moment were deleted.
func pilesUp(creates detectors.Loop, group detectors.Group, since time.Time) bool {
	deletedByPrefix := map[string]int64{}
	for _, loop := range group.Of(deletion) {
		count := loop.Since(since)
		// A deletecollection removes an unknown number of objects. It counts as cleaning
		// up if it is repeated, or comes from the creator or the control plane.
		if loop.Get(detectors.Verb) == "deletecollection" && count > 0 {
			if count > 1 || loop.Caller() == creates.Caller() || kube.IsControlPlane(loop.Caller()) {
				return false
			}
		}
		deletedByPrefix[loop.Get(kube.NamePrefix)] += count
	}
	prefix := creates.Get(kube.NamePrefix)
	deleted := deletedByPrefix[prefix]
	if prefix == "" {
		// These creates were logged without names, so any delete may be of one of their
		// objects, unless a named create accounts for it.
		for _, loop := range group.Of(creation) {
			deletedByPrefix[loop.Get(kube.NamePrefix)] -= loop.Since(since)
		}
		deleted = 0
		for _, unaccounted := range deletedByPrefix {
			deleted += max(0, unaccounted)
		}
	}
	return 4*deleted < creates.Since(since)
}

// workloadControllers create the ReplicaSets and pods of workloads. When workloads pile up, so do those.
var workloadControllers = []string{
	"kube-system/deployment-controller", "kube-system/replicaset-controller", "kube-system/statefulset-controller",
	"kube-controller-manager",
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	f.Title = fmt.Sprintf("%s keeps creating %s that pile up", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s creates %s without end, and few or none are deleted: %s. They fill etcd and the cache of every watcher.",
		f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "A component finds the object that it made before, and cleans up those that it is done with."
	f.Fix = "Derive each name from its owner and purpose, so that a second create fails with AlreadyExists, " +
		"or check that the lookup's selector matches the labels that are set. " +
		"Delete finished objects, or give them an owner or a time to live."
	if slices.Contains([]string{"deployments", "replicasets", "statefulsets"}, f.Targets[0].Resource) {
		for _, controller := range workloadControllers {
			f.Explains = append(f.Explains, &auditsiftv1.FindingRef{Detector: "runaway-create", Component: controller})
		}
	}
	if kube.IsControlPlane(loops[0].Caller()) {
		f.Fix = "The controller replaces objects that fail or do not match. Look at why the newest one did: " +
			"a pod pinned to a node that rejects it, or a webhook that changes the template."
	}
	resource := strings.TrimSuffix(f.Targets[0].Resource+"."+f.Targets[0].ApiGroup, ".")
	f.Fix += " A ResourceQuota on count/" + resource + " stops the growth in a namespace meanwhile."
}
