// Package runaway finds components that create objects without end.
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
	Thresholds: append(detectors.Persistence{MinRequests: 40, MinDuration: 12 * time.Minute, MinMinutes: 12, SlowMinutes: 180, MaxPause: 5 * time.Minute}.Thresholds(),
		detectors.DurationThreshold("wait", detectors.Disorder, "how long to wait for deletes that are logged late; a scan does not wait")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence()}
		return detectors.Tally{
			Patterns: []*detectors.Pattern{creation, deletion}, Rule: rule.Persistence, Judge: rule.judge,
			Describe: describe, Explains: []string{"get-storm", "list-storm"}, Ordinary: true, Wait: settings.Duration("wait"),
		}.NewState()
	},
}

var (
	collection = []detectors.Field{detectors.APIGroup, detectors.Resource, kube.ContainingNamespace}
	family     = append([]detectors.Field{kube.NamePrefix}, collection...)

	// These answer a question or cause an action, and are never stored, or expire with no delete.
	virtual = detectors.Any(detectors.Resource.Contains("reviews"), detectors.Resource.Is("bindings", "tokenrequests", "oauthaccesstokens", "oauthauthorizetokens", "processedtemplates", "imagestreamimports", "imagestreammappings"))
	// A Job's pods are as many as it has completions, and a DaemonSet's as there are nodes.
	bounded = detectors.All(detectors.Resource.Is("pods"), detectors.Any(
		detectors.Username.Is("system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:daemon-set-controller"),
		detectors.UserAgent.Like(`^kube-controller-manager/.*/(job|daemon-set)-controller$`),
	))
	creation = &detectors.Pattern{
		Match:  detectors.All(detectors.Verb.Is("create"), detectors.Subresource.Is(""), kube.OnResource, detectors.Not(virtual), detectors.Not(kube.OnEvents), detectors.Succeeded(), detectors.Not(bounded)),
		Object: family, Group: collection,
	}
	deletion = &detectors.Pattern{
		Match:  detectors.All(detectors.Any(detectors.Verb.Is("delete", "deletecollection"), detectors.Subresource.Is("eviction")), detectors.Succeeded()),
		Object: family, Group: collection, Excuses: true,
	}
)

// recentMinutes keeps hours of good cleaning up from excusing its end.
const recentMinutes = 30

type rules struct{ detectors.Persistence }

func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	for _, loop := range group.Of(creation) {
		if loop.Count() < int64(r.MinRequests) || !r.Repeated(loop) {
			continue
		}
		minutes := loop.Minutes()
		if r.Met(minutes) && !scaledUp(loop, group.Now) && pilesUp(loop, group, minutes[max(0, len(minutes)-recentMinutes)].First) {
			faults = append(faults, loop)
		}
	}
	return faults
}

// scaledUp reports whether a stock controller has reached the size that it was asked for.
func scaledUp(creates detectors.Loop, now time.Time) bool {
	const rest = 6 * time.Minute
	return kube.IsWorkloadController(creates.Caller()) && creates.Since(now.Add(-rest)) == 0
}

func pilesUp(creates detectors.Loop, group detectors.Group, since time.Time) bool {
	stem, deleted := creates.Get(kube.NamePrefix), map[string]int64{}
	for _, loop := range group.Of(deletion) {
		count := loop.Since(since)
		if loop.Get(detectors.Verb) == "deletecollection" && (count > 1 || count > 0 && (loop.Caller() == creates.Caller() || kube.IsControlPlane(loop.Caller()))) {
			return false
		}
		deleted[loop.Get(kube.NamePrefix)] += count
	}
	if stem == "" {
		// Without names, any delete may be of these, unless a named create accounts for it.
		for _, loop := range group.Of(creation) {
			deleted[loop.Get(kube.NamePrefix)] -= loop.Since(since)
		}
		var unaccounted int64
		for _, count := range deleted {
			unaccounted += max(0, count)
		}
		deleted[stem] = unaccounted
	}
	return 4*deleted[stem] < creates.Since(since)
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	f.Title = fmt.Sprintf("%s keeps creating %s that pile up", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s creates %s without end, and few or none are deleted: %s. They fill etcd and the cache of every watcher.",
		f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "A component finds the object that it made before, and cleans up those that it is done with."
	f.Fix = "Derive each name from its owner and purpose, so that a second create fails with AlreadyExists, or check that the lookup's selector matches the labels that are set. " +
		"Delete finished objects, or give them an owner or a time to live."
	if slices.Contains([]string{"deployments", "replicasets", "statefulsets"}, f.Targets[0].Resource) {
		for _, maker := range []string{"kube-system/deployment-controller", "kube-system/replicaset-controller", "kube-system/statefulset-controller", "kube-controller-manager"} {
			f.Explains = append(f.Explains, &auditsiftv1.FindingRef{Detector: "runaway-create", Component: maker})
		}
	}
	if kube.IsControlPlane(loops[0].Caller()) {
		f.Fix = "The controller replaces objects that fail or do not match. Look at why the newest one did: a pod pinned to a node that rejects it, or a webhook that changes the template."
	}
	f.Fix += " A ResourceQuota on count/" + strings.TrimSuffix(f.Targets[0].Resource+"."+f.Targets[0].ApiGroup, ".") + " stops the growth in a namespace meanwhile."
}
