// Package liststorm finds components that list where they should watch.
package liststorm

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/sources"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is list-storm.
var Detector = &detectors.Detector{
	Name: "list-storm",
	Doc:  doc,
	Need: kube.WithOmission(sources.Need(sources.Counted), kube.OmittedQueries),
	Thresholds: append(detectors.Persistence{
		MinRequests: 12,
		MinDuration: 3 * time.Minute,
		MinMinutes:  8,
		PerMinute:   2,
		MaxPause:    5 * time.Minute,
	}.Thresholds(),
		detectors.CountThreshold("herdSize", 100, "pods or addresses that make a herd, at a fifth as many lists a minute or more"),
		detectors.CountThreshold("excusedPerMinute", 120, "perMinute, for one pod, of probes with limit=1, of metrics, and of a stock controller's lists"),
		countedPace, detectors.DurationThreshold("wait", 3*time.Minute, "how long to wait for a finding that would explain this one; a scan does not wait")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("herdSize"), settings.Count("excusedPerMinute")}
		requests := detectors.Tally{
			Patterns: []*detectors.Pattern{list, excused, watch},
			Rule:     rule.Persistence,
			Judge:    rule.judge,
			Describe: describe,
			Ordinary: true,
			Timeless: true, Wait: settings.Duration("wait"),
		}
		return sources.Join(requests.NewState(), inCounts(settings.Count(countedPace.Name)).NewState(), nil)
	},
}

// unknown is each trait of a list whose query string was not logged.
const unknown = "unknown"

// trait is a field that reads as a word when a parameter of the list is absent.
func trait(word string, parameter detectors.Field) detectors.Field {
	expression := fmt.Sprintf(`if .annotations[%q] then %q elif %s == "" then %q else "" end`, auditsiftv1.QueryAnnotation, unknown, parameter.JQ(), word)
	return detectors.NewField(expression, func(r *detectors.Request) string {
		switch {
		case kube.QueryUnknown.Matches(r):
			return unknown
		case parameter.Of(r) == "":
			return word
		}
		return ""
	})
}

func isQueryKnown(lists detectors.Loop) bool { return lists.Get(unfiltered) != unknown }

var (
	unfiltered = trait("unfiltered", kube.LabelAndFieldSelector)
	unpaged    = trait("unpaged", detectors.Parameter("limit"))
	uncached   = trait("uncached", detectors.Parameter("resourceVersion"))
	traits     = []detectors.Field{unfiltered, unpaged, uncached}

	firstPage = detectors.All(detectors.Verb.Is("list"), detectors.Succeeded(), kube.OnResource, detectors.Parameter("continue").Is(""))
	list      = &detectors.Pattern{
		Match:   detectors.All(firstPage, detectors.Not(kube.OnMetrics), detectors.Not(detectors.Parameter("limit").Is("1"))),
		Callers: kube.IsNotControlPlane,
		// An informer on one object lists it by name, and a kubelet has one for each that it mounts.
		Object: slices.Concat(kube.ObjectFields(), traits),
		Group:  []detectors.Field{detectors.Caller, detectors.APIGroup, detectors.Resource, detectors.Name},
	}
	// Each autoscaler has a selector of its own, at a modest pace.
	excused = &detectors.Pattern{
		Match:  firstPage,
		Object: slices.Concat(kube.ObjectFields(), traits, []detectors.Field{kube.LabelAndFieldSelector}),
	}
	watch = &detectors.Pattern{
		Match:   detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), detectors.Name.Is("")),
		Callers: kube.IsNotControlPlane,
		Opening: true,
		Object:  kube.ObjectFields(),
		Group:   list.Group,
		Excuses: true,
	}
)

type rules struct {
	detectors.Persistence
	herdSize, excusedPace int
}

func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	if group.Loops[0].Pattern == excused {
		return r.AtPace(r.excusedPace).Each(group.Loops)
	}
	lists := group.Of(list)
	if detectors.Total(lists) < int64(min(r.MinRequests, r.herdSize)) {
		return nil
	}
	if !isQueryKnown(lists[0]) {
		// Each page and each selector then looks like the same list again.
		return r.AtPace(5 * r.PerMinute).Each(lists)
	}
	// Going through the namespaces one by one is listing the whole cluster.
	const manyNamespaces = 5
	anyPace := r.Persistence
	if anyPace.PerMinute = 1; len(lists) >= manyNamespaces && lists[0].Get(detectors.Name) == "" {
		if polled := anyPace.Each(lists); len(wording.Distinct(polled, namespace)) >= manyNamespaces {
			return polled
		}
	}
	byNamespace := map[string][]detectors.Loop{}
	for _, loop := range lists {
		byNamespace[namespace(loop)] = append(byNamespace[namespace(loop)], loop)
	}
	for name, own := range byNamespace {
		rule := r.Persistence
		switch busiest := own[0]; {
		case busiest.Get(detectors.Name) != "":
			// It costs no more than a GET, and comes with each pod that mounts the object.
			rule = r.AtPace(5 * r.PerMinute)
		case name == "" && busiest.Get(unfiltered) != "":
			rule = anyPace
		}
		if rule.Together(own) != nil || r.isHerd(own[0], group) {
			faults = append(faults, own...)
		}
	}
	return faults
}

func namespace(loop detectors.Loop) string { return loop.Get(detectors.Namespace) }

func (r rules) isHerd(lists detectors.Loop, group detectors.Group) bool {
	size := r.herdSize
	if lists.Get(unfiltered) == "" {
		size *= 10
	}
	// An informer's first list is cached and has a limit, and a watch follows it.
	if lists.Instances() < size || lists.Get(detectors.Name) != "" || lists.Get(uncached) == "" && (lists.Get(unpaged) == "" || lists.Get(unfiltered) == "") {
		return false
	}
	if watches := group.Of(watch); len(watches) > 0 && 2*watches[0].Instances() > lists.Instances() {
		return false
	}
	return detectors.Persistence{MinRequests: size, PerMinute: size / 5, MaxPause: r.MaxPause}.IsFault(lists.Minutes())
}

const expected = "A component lists once, for what it needs, and then follows changes with a watch."

func describe(f *detectors.Finding, loops []detectors.Loop) {
	busiest := loops[0]
	f.Title = fmt.Sprintf("%s keeps listing %s instead of watching", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s lists %s: %s.", f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
	if replicas := busiest.Instances(); replicas > 1 {
		f.Actual += " That is summed over " + wording.Estimate(replicas) + " replicas."
		if busiest.Count() < 2*int64(replicas) {
			f.Title = fmt.Sprintf("A herd of %s replicas lists %s all at once", wording.ShortComponent(f.Component), wording.Resources(f))
		}
	}
	f.Expected = expected
	f.Fix = "Read " + wording.Resources(f) + " from an informer's cache."
	if !isQueryKnown(busiest) {
		f.Actual += " The log does not say whether they are filtered, paged or cached."
		return
	}
	if words := slices.DeleteFunc(wording.Distinct(traits, busiest.Get), func(word string) bool { return word == "" }); len(words) > 0 {
		f.Actual += " The busiest are " + wording.List(words, len(words)) + "."
	}
	if busiest.Get(unfiltered) != "" {
		f.Fix += " Give it a label or field selector; a per-node agent needs only spec.nodeName of its own node for pods."
	}
	if busiest.Get(uncached) != "" {
		f.Fix += " Where a list has to stay, resourceVersion=0 lets the watch cache answer it without etcd."
	}
	if busiest.Get(unpaged) != "" {
		f.Fix += " Set limit, so that the server need not hold the whole answer in memory."
	}
}
