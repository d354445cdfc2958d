// Package recreate finds objects that are deleted and created over and over.
package recreate

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is recreate-loop.
var Detector = &detectors.Detector{
	Name:       "recreate-loop",
	Doc:        doc,
	Need:       detectors.NeedAuditLog(),
	Thresholds: detectors.Persistence{MinRequests: 7, MinDuration: 5 * time.Minute, MinMinutes: 5, SlowMinutes: 16, MaxPause: 10 * time.Minute}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := settings.Persistence()
		return detectors.Tally{
			Patterns: []*detectors.Pattern{creation, deletion}, Rule: rule, Describe: describe, Ordinary: true, Timeless: true,
			Judge:    func(group detectors.Group) []detectors.Loop { return judge(rule, group) },
			Explains: []string{"write-loop", "create-conflict-loop", "not-found-loop", "get-storm", "list-storm"},
		}.NewState()
	},
}

var (
	object   = []detectors.Field{detectors.APIGroup, detectors.Resource, kube.ContainingNamespace, detectors.Name}
	stored   = detectors.All(detectors.Succeeded(), detectors.Subresource.Is(""), detectors.Not(detectors.Name.Is("")), detectors.Not(kube.OnEvents))
	creation = &detectors.Pattern{Match: detectors.All(detectors.Verb.Is("create"), stored), Object: object, Group: object}
	deletion = &detectors.Pattern{Match: detectors.All(detectors.Verb.Is("delete"), stored), Object: object, Group: object}
)

func judge(rule detectors.Persistence, group detectors.Group) []detectors.Loop {
	creators := rule.Each(group.Of(creation))
	if len(creators) == 0 {
		return nil
	}
	deleters := rule.Each(group.Of(deletion))
	if len(deleters) == 0 {
		return nil
	}
	blamed := blame(creators[0], deleters)
	if blamed == "" {
		return nil
	}
	faults := slices.Concat(creators, deleters)
	for i := range faults {
		faults[i].Component = blamed
	}
	return faults
}

// blame is empty if Kubernetes is only following an owner that is itself remade.
func blame(creation detectors.Loop, deletions []detectors.Loop) string {
	follows := func(caller string) bool { return kube.IsControlPlane(caller) || caller == kube.Kubelet }
	creator := creation.Caller()
	if index := slices.IndexFunc(deletions, func(loop detectors.Loop) bool { return !follows(loop.Caller()) }); index >= 0 {
		if deleter := deletions[index].Caller(); !follows(creator) && deleter != creator {
			return kube.JointComponent(creator, deleter)
		}
		return deletions[index].Caller()
	}
	replacesOwnPod := creation.Get(detectors.Resource) == "pods" && slices.ContainsFunc(deletions, func(loop detectors.Loop) bool { return loop.Caller() == creator })
	if follows(creator) && !replacesOwnPod {
		return ""
	}
	return creator
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	callers := func(pattern *detectors.Pattern) string {
		return wording.List(wording.Distinct(detectors.Group{Loops: loops}.Of(pattern), detectors.Loop.Caller), 3)
	}
	creators, deleters := callers(creation), callers(deletion)
	things, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keeps deleting and recreating %s", wording.ShortComponent(f.Component), things)
	f.Actual = fmt.Sprintf("%s is deleted by %s and created again by %s: %s. It is missing for a moment each time, and whatever depends on it starts afresh.",
		wording.Objects(f.Targets), cmp.Or(deleters, "another component"), cmp.Or(creators, "another component"), wording.RequestRate(f))
	f.Expected = "An object is created once and then updated in place."
	switch {
	case creators == deleters:
		f.Fix = "The component finds its own object wrong on every pass. Compare only the fields that it sets, since the server adds defaults, and update in place where it can."
	case strings.Contains(deleters, "generic-garbage-collector"):
		f.Fix = "The garbage collector finds no owner for the object. Check its ownerReferences: the UID must be current, and the owner in the same namespace or cluster-scoped."
	default:
		f.Title = fmt.Sprintf("%s is deleted by %s and recreated by %s, over and over", wording.Object(f.Targets[0]), wording.ShortComponent(deleters), wording.ShortComponent(creators))
		f.Fix = "One component wants the object and another does not. Decide which is right, and exclude it from the other's pruning or reconciling."
	}
}
