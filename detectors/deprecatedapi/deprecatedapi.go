// Package deprecatedapi finds uses of APIs that are to be removed.
package deprecatedapi

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/sources"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is deprecated-api.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: sources.Need(sources.Quoted + ", and " + sources.Counted),
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("walkerTypes", 20, "types that a component must list or watch to be taken to walk them all"),
		detectors.DurationThreshold("wait", detectors.Disorder, "how long a list or watch waits for the component's others; a scan does not wait"),
	},
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Count("walkerTypes"), settings.Duration("wait")}
		requests := detectors.Tally{Patterns: []*detectors.Pattern{use, walk, openWalk}, Judge: rule.judge, Describe: describe}
		counts := rule.inCounts().NewState()
		return sources.Join(requests.NewState(), counts, inLogs(counts))
	},
}

const (
	name           = "deprecated-api"
	removedRelease = "k8s.io/removed-release"
)

var (
	release   = detectors.NewField(`.annotations["`+removedRelease+`"]`, func(r *detectors.Request) string { return r.Annotations[removedRelease] })
	caller    = []detectors.Field{detectors.Caller}
	walkVerbs = []string{"list", "watch", "deletecollection"}

	use = &detectors.Pattern{
		Match:   detectors.Not(release.Is("")),
		Callers: kube.IsNotControlPlane,
		Also:    true,
		Object:  []detectors.Field{release, detectors.APIGroup, detectors.APIVersion, detectors.Resource},
		Group:   caller,
	}
	walk = &detectors.Pattern{
		Match:   detectors.Verb.Is(walkVerbs[0], walkVerbs[1:]...),
		Callers: kube.IsNotControlPlane,
		Group:   caller,
		Excuses: true,
		Variant: func(r *detectors.Request) string { return r.Resource + "." + r.ApiGroup },
	}
	openWalk = &detectors.Pattern{
		Match:   walk.Match,
		Callers: walk.Callers,
		Group:   caller,
		Excuses: true,
		Variant: walk.Variant,
		Opening: true,
	}
)

type rules struct {
	walkerTypes int
	wait        time.Duration
}

func (r rules) judge(group detectors.Group) []detectors.Loop {
	walks := slices.ContainsFunc(group.Of(walk, openWalk), func(loop detectors.Loop) bool { return loop.Variants() >= r.walkerTypes })
	return slices.DeleteFunc(group.Of(use), func(loop detectors.Loop) bool {
		return slices.Contains(walkVerbs, loop.Get(detectors.Verb)) && (walks || !group.Waited(loop.First(), r.wait))
	})
}

// api is a version of a resource, and the release that removes it.
type api struct{ group, version, resource, release string }

func (a api) String() string {
	return strings.TrimPrefix(a.group+"/"+a.version, "/") + " " + a.resource
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	var apis []api
	for _, loop := range loops {
		apis = append(apis, api{loop.Get(detectors.APIGroup), loop.Get(detectors.APIVersion), loop.Get(detectors.Resource), loop.Get(release)})
	}
	describeUse(f, apis, "sends "+wording.Verbs(f)+" requests to", wording.RequestRate(f))
}

// describeUse takes what the component does with the APIs, and how often.
func describeUse(f *detectors.Finding, apis []api, does, pace string) {
	soonest := slices.MinFunc(apis, func(a, b api) int {
		// Of 1.9 and 1.16, the shorter is the earlier.
		return cmp.Or(cmp.Compare(len(a.release), len(b.release)), cmp.Compare(a.release, b.release))
	})
	f.Title = fmt.Sprintf("%s uses %s, which Kubernetes %s removes", wording.ShortComponent(f.Component), soonest, soonest.release)
	f.Actual = fmt.Sprintf("%s %s %s: %s. From Kubernetes %s such requests will be answered 404.",
		f.Component, does, wording.List(wording.Distinct(apis, api.String), 3), pace, soonest.release)
	f.Expected = "A component uses API versions that the next releases still serve."
	f.Fix = wording.Sentences(apis, func(used api) string {
		return fmt.Sprintf("Move from %s to %s before %s.", used, successor(used.group, used.resource), used.release)
	})
}

// successor relies on nearly every API having become v1 of its own group.
func successor(group, resource string) string {
	switch {
	case resource == "podsecuritypolicies":
		return "Pod Security Admission, as no version replaces it,"
	case group == "autoscaling":
		return "autoscaling/v2"
	case group == "extensions" && (resource == "ingresses" || resource == "networkpolicies"):
		return "networking.k8s.io/v1"
	case group == "extensions":
		return "apps/v1"
	}
	return group + "/v1, or the newest version that the cluster serves,"
}
