// Package watchleak finds components that open watches and never close them.
package watchleak

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is watch-leak.
var Detector = &detectors.Detector{
	Name: "watch-leak",
	Doc:  doc,
	Need: detectors.Need{
		Omitted: &kube.OmittedQueries,
		What:    "watches logged at the stage ResponseStarted",
		Advice:  "Log the verb watch, and leave ResponseStarted out of the audit policy's omitStages.",
		Met: func(event *detectors.Event) bool {
			return event.Request.GetStage() == auditsiftv1.Stage_STAGE_RESPONSE_STARTED && event.Request.Verb == "watch"
		},
	},
	// An informer renews its watch after five minutes or more, so a lost end looks like no leak.
	Thresholds: detectors.Persistence{MinRequests: 8, MinDuration: 4 * time.Minute, MinMinutes: 5, SlowMinutes: 12, MaxPause: 4 * time.Minute, MinPerInstance: 1}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := settings.Persistence()
		judge := func(group detectors.Group) []detectors.Loop {
			opens, closes := group.Of(opening), group.Of(closing)
			if detectors.Total(opens)-detectors.Total(closes) >= int64(rule.MinRequests) && rule.Met(growth(aligned(opens, closes))) {
				return opens
			}
			return nil
		}
		return detectors.Tally{Patterns: []*detectors.Pattern{opening, closing}, Rule: rule, Judge: judge, Describe: describe, Explains: []string{"list-storm"}, Ordinary: true, Timeless: true}.NewState()
	},
}

var (
	// Without their selectors, different watches would look like one that is opened again and again.
	watch   = detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), detectors.Not(kube.QueryUnknown))
	same    = kube.ObjectFields(kube.Instance, kube.LabelAndFieldSelector)
	opening = &detectors.Pattern{Match: watch, Opening: true, Object: same, Group: append([]detectors.Field{detectors.Caller}, same...)}
	closing = &detectors.Pattern{Match: watch, Object: same, Group: opening.Group, Excuses: true}
)

// aligned returns the minutes of both from when both are kept.
func aligned(opens, closes []detectors.Loop) (opened, closed []detectors.Minute) {
	opened, closed = detectors.Sum(opens), detectors.Sum(closes)
	var from time.Time
	for _, loop := range slices.Concat(opens, closes) {
		if kept := loop.Minutes(); len(kept) > 0 && kept[0].First.After(loop.First()) && kept[0].First.After(from) {
			from = kept[0].First.Truncate(time.Minute)
		}
	}
	isEarlier := func(m detectors.Minute) bool { return m.First.Before(from) }
	return slices.DeleteFunc(opened, isEarlier), slices.DeleteFunc(closed, isEarlier)
}

// growth returns the minutes that ended with more watches open than any before,
// each with how many more.
func growth(opens, closes []detectors.Minute) (highs []detectors.Minute) {
	var open, highest int64
	for _, minute := range opens {
		start := minute.First.Truncate(time.Minute)
		for ; len(closes) > 0 && closes[0].First.Before(start.Add(time.Minute)); closes = closes[1:] {
			open -= closes[0].Count
		}
		if open += minute.Count; open > highest {
			minute.Count, highest = open-highest, open
			highs = append(highs, minute)
		}
	}
	return highs
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	f.Title = fmt.Sprintf("%s leaks watches on %s", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s, at %s, opens the same watch on %s again and again while the earlier ones stay open: %s. The API server sends every change to each of them.",
		f.Component, wording.List(wording.Distinct(loops, func(loop detectors.Loop) string { return loop.Get(kube.Instance) }), 3), wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "A process holds one watch for each thing that it follows."
	f.Fix = "Find where a watch or informer on " + wording.Resources(f) + " is started for each reconcile, request or retry. " +
		"Start it once and share it, or else call Stop or cancel its context on every path."
}
