// Package liststorm provides the detector list-storm, which finds components that list
// objects over and over where a watch would do. The rule is in explain.txt.
//
// Start reading at the patterns, and then rules.judge. counts.go finds the same fault in
// APIRequestCounts.
package liststorm

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/sources"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is list-storm.
var Detector = &detectors.Detector{
	Name: "list-storm",
	Doc:  doc,
	Need: kube.WithOmission(sources.Need(sources.RequestCounts), kube.OmittedQueries),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("herdSize", 100, "pods or addresses that make a herd, at a fifth as many lists a minute or more"),
		detectors.CountThreshold("excusedPerMinute", 120,
			"perMinute, for one pod, of probes with limit=1, of metrics, and of a stock controller's lists"),
		countedPerMinute,
		detectors.DurationThreshold("wait", 3*time.Minute, "how long to wait for a finding that would explain this one; a scan does not wait"),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{MinRequests: 12, MinDuration: 3 * time.Minute, MinMinutes: 8, PerMinute: 2, MaxPause: 5 * time.Minute}

func newState(settings detectors.Settings) detectors.State {
	r := rules{
		Persistence:      settings.Persistence(),
		herdSize:         settings.Count("herdSize"),
		excusedPerMinute: settings.Count("excusedPerMinute"),
	}
	requests := detectors.Tally{
		Patterns: []*detectors.Pattern{list, excused, watch},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Ordinary: true,
		Timeless: true,
		Wait:     settings.Duration("wait"),
	}
	counts := requestCountRule(settings.Count(countedPerMinute.Name))
	return sources.Join(requests.NewState(), sources.Others{RequestCounts: counts.NewState()})
}

// unknown is the value of every trait of a list whose query string was not logged.
const unknown = "unknown"

// trait returns a field for one thing that makes a list costly. The field's value is word if
// the list lacks the parameter, and is empty if the list has it.
func trait(word string, parameter detectors.Field) detectors.Field {
	expression := fmt.Sprintf(`if .annotations[%q] then %q elif %s == "" then %q else "" end`,
		auditsiftv1.QueryAnnotation, unknown, parameter.JQ(), word)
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

	// firstPage counts a list once, however many pages it has.
	firstPage = detectors.All(detectors.Verb.Is("list"), detectors.Succeeded(), kube.OnResource, detectors.Parameter("continue").Is(""))
	// list counts the lists that an informer could have saved.
	list = &detectors.Pattern{
		Match:   detectors.All(firstPage, detectors.Not(kube.OnMetrics), detectors.Not(detectors.Parameter("limit").Is("1"))),
		Callers: kube.IsNotControlPlane,
		// The name counts, because an informer on a single object lists it by name, and a
		// kubelet has such an informer for each object that it mounts.
		Object: slices.Concat(kube.ObjectFields(), traits),
		Group:  []detectors.Field{detectors.Caller, detectors.APIGroup, detectors.Resource, detectors.Name},
	}
	// excused counts the other lists, which are a fault only at a far higher rate. It counts each
	// selector on its own, because every autoscaler polls with its own selector at a modest rate.
	excused = &detectors.Pattern{
		Match:  firstPage,
		Object: slices.Concat(kube.ObjectFields(), traits, []detectors.Field{kube.LabelAndFieldSelector}),
	}
	// watch counts the watches that begin, which show that the lists were those of informers.
	watch = &detectors.Pattern{
		Match:   detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), detectors.Name.Is("")),
		Callers: kube.IsNotControlPlane,
		Opening: true,
		Object:  kube.ObjectFields(),
		Group:   list.Group,
		Excuses: true,
	}
)

// rules holds the detector's thresholds.
type rules struct {
	detectors.Persistence
	herdSize, excusedPerMinute int
}

// lenientFactor raises PerMinute for lists that are cheap, or that may not be repeats at all.
const lenientFactor = 5

// judge returns the faults among one component's lists of one resource.
func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	if group.Loops[0].Pattern == excused {
		return r.AtPace(r.excusedPerMinute).Each(group.Loops)
	}
	lists := group.Of(list)
	if detectors.Total(lists) < int64(min(r.MinRequests, r.herdSize)) {
		return nil
	}
	if !isQueryKnown(lists[0]) {
		// Without the query, each page and each selector looks like the same list again.
		return r.AtPace(lenientFactor * r.PerMinute).Each(lists)
	}
	if polled := r.pollsManyNamespaces(lists); polled != nil {
		return polled
	}
	byNamespace := map[string][]detectors.Loop{}
	for _, loop := range lists {
		byNamespace[namespace(loop)] = append(byNamespace[namespace(loop)], loop)
	}
	for _, inNamespace := range byNamespace {
		busiest := inNamespace[0]
		if r.ruleFor(busiest).Together(inNamespace) != nil || r.isHerd(busiest, group) {
			faults = append(faults, inNamespace...)
		}
	}
	return faults
}

// atAnyRate returns the rule for lists so costly that one a minute is too many.
func (r rules) atAnyRate() detectors.Persistence {
	rule := r.Persistence
	rule.PerMinute = 1
	return rule
}

// pollsManyNamespaces returns the loops of a component that keeps going through the namespaces
// one by one, which costs as much as listing the whole cluster. It returns nil for any other.
func (r rules) pollsManyNamespaces(lists []detectors.Loop) []detectors.Loop {
	const manyNamespaces = 5
	if len(lists) < manyNamespaces || lists[0].Get(detectors.Name) != "" {
		return nil
	}
	polled := r.atAnyRate().Each(lists)
	if len(wording.Distinct(polled, namespace)) < manyNamespaces {
		return nil
	}
	return polled
}

// ruleFor returns the rule that suits how costly a loop's lists are.
func (r rules) ruleFor(lists detectors.Loop) detectors.Persistence {
	switch {
	case lists.Get(detectors.Name) != "":
		// A list of one name costs no more than a GET, and comes with each pod that mounts the object.
		return r.AtPace(lenientFactor * r.PerMinute)
	case namespace(lists) == "" && lists.Get(unfiltered) != "":
		return r.atAnyRate()
	}
	return r.Persistence
}

func namespace(loop detectors.Loop) string { return loop.Get(detectors.Namespace) }

// isHerd reports whether very many replicas each send a costly list within minutes, and do not go on to watch.
func (r rules) isHerd(lists detectors.Loop, group detectors.Group) bool {
	isFiltered := lists.Get(unfiltered) == ""
	isPaged := lists.Get(unpaged) == ""
	isCached := lists.Get(uncached) == ""
	size := r.herdSize
	if isFiltered {
		size *= 10
	}
	if lists.Instances() < size || lists.Get(detectors.Name) != "" {
		return false
	}
	// An informer's first list is cached and has a limit, and a watch follows it.
	if isCached && (isPaged || isFiltered) {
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
	words := slices.DeleteFunc(wording.Distinct(traits, busiest.Get), func(word string) bool { return word == "" })
	if len(words) > 0 {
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
