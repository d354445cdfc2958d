// Package deprecatedapi provides the detector deprecated-api, which finds components that
// use an API version that a coming release removes. The rule is in explain.txt.
//
// Start reading at rules.judge, which judges the audit log. sources.go finds the same
// fault in APIRequestCounts and in pod logs.
package deprecatedapi

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/sources"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is deprecated-api.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: sources.Need(sources.PodLogs, sources.RequestCounts),
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("walkerTypes", 20, "types that a component must list or watch to be taken to walk them all"),
		detectors.DurationThreshold("wait", detectors.Disorder,
			"how long a list or watch waits for the component's others; a scan does not wait"),
	},
	NewState: newState,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{walkerTypes: settings.Count("walkerTypes"), wait: settings.Duration("wait")}
	requests := detectors.Tally{
		Patterns: []*detectors.Pattern{use, bulkRequest, bulkRequestStart},
		Judge:    r.judge,
		Describe: describe,
	}
	counts := requestCountRule(r.walkerTypes).NewState()
	return sources.Join(requests.NewState(), sources.Others{RequestCounts: counts, PodLogs: podLogRule(counts).NewState()})
}

const (
	name = "deprecated-api"
	// removedRelease is the audit annotation in which the API server gives the release that removes a request's API.
	removedRelease = "k8s.io/removed-release"
)

var (
	release = detectors.NewField(`.annotations["`+removedRelease+`"]`, func(r *detectors.Request) string {
		return r.Annotations[removedRelease]
	})
	byCaller = []detectors.Field{detectors.Caller}
	// bulkVerbs are the verbs that a tool sends to every type that discovery shows it.
	bulkVerbs = []string{"list", "watch", "deletecollection"}

	// use counts a component's requests to each API that will be removed.
	use = &detectors.Pattern{
		Match:   detectors.Not(release.Is("")),
		Callers: kube.IsNotControlPlane,
		Also:    true,
		Object:  []detectors.Field{release, detectors.APIGroup, detectors.APIVersion, detectors.Resource},
		Group:   byCaller,
	}
	// bulkRequest counts how many different types a component sends bulkVerbs to. That speaks for the component.
	bulkRequest = &detectors.Pattern{
		Match:   detectors.Verb.Is(bulkVerbs[0], bulkVerbs[1:]...),
		Callers: kube.IsNotControlPlane,
		Group:   byCaller,
		Excuses: true,
		Variant: func(r *detectors.Request) string { return r.Resource + "." + r.ApiGroup },
	}
	// bulkRequestStart does the same for watches that have begun and not yet ended.
	bulkRequestStart = &detectors.Pattern{
		Match:   bulkRequest.Match,
		Callers: bulkRequest.Callers,
		Group:   byCaller,
		Excuses: true,
		Variant: bulkRequest.Variant,
		Opening: true,
	}
)

// rules holds the detector's thresholds.
type rules struct {
	walkerTypes int
	wait        time.Duration
}

// judge returns one component's uses of APIs that will be removed. It excuses the lists and
// watches of a component that goes through every type, which will move on by itself.
func (r rules) judge(group detectors.Group) []detectors.Loop {
	usesManyTypes := slices.ContainsFunc(group.Of(bulkRequest, bulkRequestStart), func(loop detectors.Loop) bool {
		return loop.Variants() >= r.walkerTypes
	})
	return slices.DeleteFunc(group.Of(use), func(loop detectors.Loop) bool {
		if !slices.Contains(bulkVerbs, loop.Get(detectors.Verb)) {
			return false
		}
		// The component's requests for other types may be still to come.
		return usesManyTypes || !group.Waited(loop.First(), r.wait)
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
		apis = append(apis, api{
			group:    loop.Get(detectors.APIGroup),
			version:  loop.Get(detectors.APIVersion),
			resource: loop.Get(detectors.Resource),
			release:  loop.Get(release),
		})
	}
	describeUse(f, apis, "sends "+wording.Verbs(f)+" requests to", wording.RequestRate(f))
}

// describeUse words a finding from any source. action says what the component does with the APIs, and rate says how often.
func describeUse(f *detectors.Finding, apis []api, action, rate string) {
	soonest := slices.MinFunc(apis, func(a, b api) int {
		// Of 1.9 and 1.16, the shorter is the earlier.
		return cmp.Or(cmp.Compare(len(a.release), len(b.release)), cmp.Compare(a.release, b.release))
	})
	f.Title = fmt.Sprintf("%s uses %s, which Kubernetes %s removes", wording.ShortComponent(f.Component), soonest, soonest.release)
	f.Actual = fmt.Sprintf("%s %s %s: %s. From Kubernetes %s such requests will be answered 404.",
		f.Component, action, wording.List(wording.Distinct(apis, api.String), 3), rate, soonest.release)
	f.Expected = "A component uses API versions that the next releases still serve."
	f.Fix = wording.Sentences(apis, func(used api) string {
		return fmt.Sprintf("Move from %s to %s before %s.", used, successor(used.group, used.resource), used.release)
	})
}

// successor names the API to move to. Nearly every API has become v1 of its own group.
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
