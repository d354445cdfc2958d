// Package watchleak provides the detector watch-leak, which finds pods that keep opening
// the same watch without closing the earlier ones. The rule is in explain.txt. Start
// reading at judge, which weighs the watches that began against those that ended.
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
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

// MaxPause is under five minutes because an informer renews its watch no sooner than
// that. A log that has lost the ends of such watches then does not look like a leak.
var defaults = detectors.Persistence{
	MinRequests:    8,
	MinDuration:    4 * time.Minute,
	MinMinutes:     5,
	SlowMinutes:    12,
	MaxPause:       4 * time.Minute,
	MinPerInstance: 1,
}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	return detectors.Tally{
		Patterns: []*detectors.Pattern{opening, closing},
		Rule:     rule,
		Judge:    func(group detectors.Group) []detectors.Loop { return judge(rule, group) },
		Describe: describe,
		Explains: []string{"list-storm"},
		Ordinary: true,
		Timeless: true,
	}.NewState()
}

var (
	// watch leaves out the watches whose selectors were not logged. Without those,
	// different watches would look like one that is opened again and again.
	watch = detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), detectors.Not(kube.QueryUnknown))
	// sameWatch makes one loop of one pod's identical watches.
	sameWatch = kube.ObjectFields(kube.Instance, kube.LabelAndFieldSelector)

	// opening counts a watch when it starts, and closing counts it again when it ends.
	opening = &detectors.Pattern{
		Match:   watch,
		Opening: true,
		Object:  sameWatch,
		Group:   append([]detectors.Field{detectors.Caller}, sameWatch...),
	}
	closing = &detectors.Pattern{Match: watch, Object: sameWatch, Group: opening.Group, Excuses: true}
)

// judge returns the loops that open one watch, if the number that are open keeps reaching a new high.
func judge(rule detectors.Persistence, group detectors.Group) []detectors.Loop {
	opens := group.Of(opening)
	closes := group.Of(closing)
	stillOpen := detectors.Total(opens) - detectors.Total(closes)
	if stillOpen < int64(rule.MinRequests) {
		return nil
	}
	opened, closed := comparableMinutes(opens, closes)
	if !rule.IsFault(newHighs(opened, closed)) {
		return nil
	}
	return opens
}

// comparableMinutes returns the minutes of the opens and of the closes. A loop keeps only
// its latest minutes, so both are cut to the time from which every loop still has them.
func comparableMinutes(opens, closes []detectors.Loop) (opened, closed []detectors.Minute) {
	var from time.Time
	for _, loop := range slices.Concat(opens, closes) {
		kept := loop.Minutes()
		hasDroppedMinutes := len(kept) > 0 && kept[0].First.After(loop.First())
		if hasDroppedMinutes && kept[0].First.After(from) {
			from = kept[0].First.Truncate(time.Minute)
		}
	}
	isEarlier := func(m detectors.Minute) bool { return m.First.Before(from) }
	opened = slices.DeleteFunc(detectors.SumMinutes(opens), isEarlier)
	closed = slices.DeleteFunc(detectors.SumMinutes(closes), isEarlier)
	return opened, closed
}

// newHighs returns the minutes that ended with more watches open than any minute
// before. A minute's Count is how far it raised the record.
func newHighs(opened, closed []detectors.Minute) (highs []detectors.Minute) {
	var open, highest int64
	for _, minute := range opened {
		end := minute.First.Truncate(time.Minute).Add(time.Minute)
		for len(closed) > 0 && closed[0].First.Before(end) {
			open -= closed[0].Count
			closed = closed[1:]
		}
		open += minute.Count
		if open > highest {
			minute.Count = open - highest
			highs = append(highs, minute)
			highest = open
		}
	}
	return highs
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	instances := wording.Distinct(loops, func(loop detectors.Loop) string { return loop.Get(kube.Instance) })
	f.Title = fmt.Sprintf("%s leaks watches on %s", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s, at %s, opens the same watch on %s again and again while the earlier ones stay open: %s. "+
		"The API server sends every change to each of them.",
		f.Component, wording.List(instances, 3), wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "A process holds one watch for each thing that it follows."
	f.Fix = "Find where a watch or informer on " + wording.Resources(f) + " is started for each reconcile, request or retry. " +
		"Start it once and share it, or else call Stop or cancel its context on every path."
}
