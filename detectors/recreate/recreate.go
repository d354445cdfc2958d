// Package recreate provides the detector recreate-loop, which finds objects that are
// deleted and created again, over and over. The rule is in explain.txt. Start reading
// at judge, which weighs an object's creates against its deletes.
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
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

var defaults = detectors.Persistence{
	MinRequests: 7,
	MinDuration: 5 * time.Minute,
	MinMinutes:  5,
	SlowMinutes: 16,
	MaxPause:    10 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	return detectors.Tally{
		Patterns: []*detectors.Pattern{creation, deletion},
		Rule:     rule,
		Judge:    func(group detectors.Group) []detectors.Loop { return judge(rule, group) },
		Describe: describe,
		Explains: []string{"write-loop", "create-conflict-loop", "not-found-loop", "get-storm", "list-storm"},
		Ordinary: true,
		Timeless: true,
	}.NewState()
}

var (
	object        = []detectors.Field{detectors.APIGroup, detectors.Resource, kube.ContainingNamespace, detectors.Name}
	onNamedObject = detectors.All(
		detectors.Succeeded(),
		detectors.Subresource.Is(""),
		detectors.Not(detectors.Name.Is("")),
		detectors.Not(kube.OnEvents),
	)
	// creation and deletion share a group, so that all the creates and deletes of one object are judged together.
	creation = &detectors.Pattern{Match: detectors.All(detectors.Verb.Is("create"), onNamedObject), Object: object, Group: object}
	deletion = &detectors.Pattern{Match: detectors.All(detectors.Verb.Is("delete"), onNamedObject), Object: object, Group: object}
)

// judge returns an object's loops of creates and of deletes, if it has both.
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

// blame returns the component at fault. It is empty if Kubernetes only deletes and
// creates the object along with an owner that is itself being recreated.
func blame(creates detectors.Loop, deletes []detectors.Loop) string {
	creator := creates.Caller()
	for _, loop := range deletes {
		deleter := loop.Caller()
		if isKubernetes(deleter) {
			continue
		}
		if isKubernetes(creator) {
			return deleter
		}
		return kube.JointComponent(creator, deleter)
	}
	alsoDeletes := slices.ContainsFunc(deletes, func(loop detectors.Loop) bool { return loop.Caller() == creator })
	replacesOwnPod := creates.Get(detectors.Resource) == "pods" && alsoDeletes
	if isKubernetes(creator) && !replacesOwnPod {
		return ""
	}
	return creator
}

// isKubernetes reports whether a caller is the control plane or a kubelet, which act on what others ask for.
func isKubernetes(caller string) bool { return kube.IsControlPlane(caller) || caller == kube.Kubelet }

func describe(f *detectors.Finding, loops []detectors.Loop) {
	callers := func(pattern *detectors.Pattern) string {
		return wording.List(wording.Distinct(detectors.Group{Loops: loops}.Of(pattern), detectors.Loop.Caller), 3)
	}
	creators := callers(creation)
	deleters := callers(deletion)
	kinds, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keeps deleting and recreating %s", wording.ShortComponent(f.Component), kinds)
	f.Actual = fmt.Sprintf("%s is deleted by %s and created again by %s: %s. It is missing for a moment each time, "+
		"and whatever depends on it starts afresh.",
		wording.Objects(f.Targets), cmp.Or(deleters, "another component"), cmp.Or(creators, "another component"), wording.RequestRate(f))
	f.Expected = "An object is created once and then updated in place."
	switch {
	case creators == deleters:
		f.Fix = "The component finds its own object wrong on every pass. Compare only the fields that it sets, " +
			"since the server adds defaults, and update in place where it can."
	case strings.Contains(deleters, "generic-garbage-collector"):
		f.Fix = "The garbage collector finds no owner for the object. Check its ownerReferences: the UID must be current, " +
			"and the owner in the same namespace or cluster-scoped."
	default:
		f.Title = fmt.Sprintf("%s is deleted by %s and recreated by %s, over and over",
			wording.Object(f.Targets[0]), wording.ShortComponent(deleters), wording.ShortComponent(creators))
		f.Fix = "One component wants the object and another does not. Decide which is right, and exclude it from the other's " +
			"pruning or reconciling."
	}
}
