// Package liststorm finds components that list where they should watch.
package liststorm

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/traffic"
	"github.com/auditsift/auditsift/detectors/internal/wording"
	"github.com/auditsift/auditsift/internal/component"
	"github.com/auditsift/auditsift/internal/prose"
)

//go:embed explain.txt
var doc string

// Detector is list-storm.
var Detector = &detectors.Detector{
	Name: "list-storm",
	Doc:  doc,
	Need: detectors.NeedAuditLog(),
	Thresholds: append(detectors.Persistence{MinRequests: 12, MinDuration: 3 * time.Minute, MinMinutes: 8, PerMinute: 2, MaxPause: 5 * time.Minute}.Thresholds(),
		detectors.CountThreshold("herdSize", 100, "pods or addresses that make a herd, at a fifth as many lists a minute or more")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("herdSize")}
		return detectors.Tally{Patterns: []*detectors.Pattern{list, watch}, Rule: rule.Persistence, Judge: rule.judge, Describe: describe, Ordinary: true}.NewState()
	},
}

// trait is a field that reads as a word when a parameter of the list is absent.
func trait(word string, parameter detectors.Field) detectors.Field {
	return detectors.NewField(fmt.Sprintf(`if %s == "" then %q else "" end`, parameter.JQ(), word), func(r *detectors.Request) string {
		if parameter.Of(r) == "" {
			return word
		}
		return ""
	})
}

var (
	unfiltered = trait("unfiltered", traffic.Selection)
	unpaged    = trait("unpaged", detectors.Parameter("limit"))
	uncached   = trait("uncached", detectors.Parameter("resourceVersion"))
	traits     = []detectors.Field{unfiltered, unpaged, uncached}

	collection = []detectors.Field{detectors.Caller, detectors.APIGroup, detectors.Resource, detectors.Namespace}
	list       = &detectors.Pattern{
		Match: detectors.All(detectors.Verb.Is("list"), detectors.Succeeded(), traffic.OnResource, detectors.Not(traffic.OnMetrics),
			detectors.Parameter("continue").Is(""), detectors.Not(detectors.Parameter("limit").Is("1"))),
		Callers: traffic.IsNotStock,
		// An informer on one object lists it by name, and a kubelet has one for each that it mounts.
		Object: slices.Concat(traffic.Object, traits), Group: append([]detectors.Field{detectors.Name}, collection...),
	}
	watch = &detectors.Pattern{
		Match: detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), detectors.Name.Is("")), Callers: traffic.IsNotStock, Opening: true,
		Object: traffic.Object, Group: list.Group, Excuses: true,
	}
)

type rules struct {
	detectors.Persistence
	herdSize int
}

func (r rules) judge(group detectors.Group) []detectors.Loop {
	lists := group.Of(list)
	if len(lists) == 0 {
		return nil
	}
	rule := r.Persistence
	switch worst := lists[0]; {
	case worst.Get(detectors.Name) != "":
		// It costs no more than a GET, and comes with each pod that mounts the object.
		rule = r.AtPace(5 * r.PerMinute)
	case worst.Get(detectors.Namespace) == "" && worst.Get(unfiltered) != "":
		rule.PerMinute = 1
	}
	if faults := rule.Together(lists); faults != nil {
		return faults
	}
	if r.isHerd(lists[0], group.Of(watch)) {
		return lists
	}
	return nil
}

func (r rules) isHerd(lists detectors.Loop, watches []detectors.Loop) bool {
	if lists.Get(uncached) == "" || lists.Get(detectors.Name) != "" || lists.Instances() < r.herdSize {
		return false
	}
	if len(watches) > 0 && 2*watches[0].Instances() > lists.Instances() {
		return false
	}
	return detectors.Persistence{MinRequests: r.herdSize, PerMinute: r.herdSize / 5, MaxPause: r.MaxPause}.Met(lists.Minutes())
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	worst := loops[0]
	f.Title = fmt.Sprintf("%s keeps listing %s instead of watching", component.Short(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s lists %s: %s.", f.Component, wording.Objects(f.Targets), wording.Pace(f))
	if replicas := worst.Instances(); replicas > 1 {
		f.Actual += " That is summed over " + wording.About(replicas) + " replicas."
		if worst.Count() < 2*int64(replicas) {
			f.Title = fmt.Sprintf("A herd of %s replicas lists %s all at once", component.Short(f.Component), wording.Resources(f))
		}
	}
	if words := slices.DeleteFunc(wording.Distinct(traits, worst.Get), func(word string) bool { return word == "" }); len(words) > 0 {
		f.Actual += " The busiest are " + prose.List(words, len(words)) + "."
	}
	f.Expected = "A component lists once, for what it needs, and then follows changes with a watch."
	f.Fix = "Read " + wording.Resources(f) + " from an informer's cache."
	if worst.Get(unfiltered) != "" {
		f.Fix += " Give it a label or field selector; a per-node agent needs only spec.nodeName of its own node for pods."
	}
	if worst.Get(uncached) != "" {
		f.Fix += " Where a list has to stay, resourceVersion=0 lets the watch cache answer it without etcd."
	}
	if worst.Get(unpaged) != "" {
		f.Fix += " Set limit, so that the server need not hold the whole answer in memory."
	}
}
