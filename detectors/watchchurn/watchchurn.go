// Package watchchurn provides the detector watch-churn, which finds components whose
// watches keep ending early. The rule is in explain.txt. Start reading at the pattern
// shortWatch, and then rules.judge.
package watchchurn

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is watch-churn.
var Detector = &detectors.Detector{
	Name: "watch-churn",
	Doc:  doc,
	Need: detectors.NeedAuditLog(),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("namedPerMinute", 2,
			"watches on one name, by one pod, that make a minute count; five times as many by a kubelet"),
	),
	NewState: newState,
}

// MaxPause is under five minutes because a crash-looping pod restarts that often, which is no fault of its watches.
var defaults = detectors.Persistence{
	MinRequests: 8,
	MinDuration: 5 * time.Minute,
	MinMinutes:  6,
	SlowMinutes: 10,
	MaxPause:    4 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{Persistence: settings.Persistence(), namedPerMinute: settings.Count("namedPerMinute")}
	return detectors.Tally{
		Patterns: []*detectors.Pattern{shortWatch},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Explains: []string{"list-storm"},
		Timeless: true,
	}.NewState()
}

// shortWatch counts a component's watches of the same objects that ended early.
var shortWatch = &detectors.Pattern{
	Match:  detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), detectors.Where(endedEarlyJQ, endedEarly)),
	Object: kube.ObjectFields(kube.LabelAndFieldSelector),
}

// shortSeconds is the length below which any watch has ended early, whatever timeout it asked for.
const shortSeconds = 10

var timeout = detectors.Parameter("timeoutSeconds")

// endedEarly reports whether a watch ended within shortSeconds, or within half of its timeout.
func endedEarly(r *detectors.Request) bool {
	const second = int64(time.Second / time.Microsecond)
	// A record with no time of arrival has a latency of 0, which says nothing.
	return r.LatencyMicros > 0 && r.LatencyMicros < max(shortSeconds*second, timeoutSeconds(r)*second/2)
}

// endedEarlyJQ does in a reproduce command what endedEarly does here.
var endedEarlyJQ = fmt.Sprintf(`def micros: (.[:19] + "Z" | fromdate) * 1000000 + ((.[20:-1] + "000000")[:6] | tonumber);`+
	` (%s | if test("^[0-9]+$") then tonumber else 0 end) as $asked`+
	` | ((.stageTimestamp | micros) - (.requestReceivedTimestamp | micros)) / 1000000`+
	` | . > 0 and . < ([%d, $asked / 2] | max)`, timeout.JQ(), shortSeconds)

// timeoutSeconds returns the timeout that a watch asked for, or 0 if it asked for none.
func timeoutSeconds(r *detectors.Request) int64 {
	seconds, _ := strconv.ParseInt(timeout.Of(r), 10, 32)
	return seconds
}

// rules holds the detector's thresholds.
type rules struct {
	detectors.Persistence
	namedPerMinute int
}

// judge returns the loops of short watches that are faults.
func (r rules) judge(group detectors.Group) []detectors.Loop {
	if group.Loops[0].Get(detectors.Name) != "" {
		return r.judgeNamed(group.Loops)
	}
	// Among many replicas some are always stopping, so each replica must have half of MinRequests on average.
	return slices.DeleteFunc(r.Each(group.Loops), func(loop detectors.Loop) bool {
		return loop.Count() < int64(r.MinRequests*loop.Instances())/2
	})
}

// judgeNamed judges watches on a single object. Such a watch is often a wait that rightly ends soon.
func (r rules) judgeNamed(loops []detectors.Loop) []detectors.Loop {
	// A kubelet gets more room, because it watches what a pod mounts only for as long as the pod lives.
	const kubeletFactor = 5
	kubeletRule := r.AtPace(kubeletFactor * r.namedPerMinute)
	return slices.DeleteFunc(r.AtPace(r.namedPerMinute).Each(loops), func(loop detectors.Loop) bool {
		return loop.Caller() == kube.Kubelet && kubeletRule.Each([]detectors.Loop{loop}) == nil
	})
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	latest := loops[0].Latest()
	lasted := time.Duration(latest.LatencyMicros) * time.Microsecond
	f.Title = fmt.Sprintf("%s keeps reopening its watch on %s", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("The watches of %s on %s keep ending early: %s. The last of the busiest ended after %s",
		f.Component, wording.Objects(f.Targets), wording.RequestRate(f), wording.Duration(lasted))
	if seconds := timeoutSeconds(latest); seconds > 0 {
		f.Actual += fmt.Sprintf(", and had asked for %d s", seconds)
	}
	f.Actual += "."
	f.Expected = "A watch stays open for minutes, until the timeout that it asked for."
	switch {
	case lasted >= shortSeconds*time.Second:
		f.Fix = "Something cuts the connection after about " + wording.Duration(lasted) + ". Remove the Timeout of the client that " +
			"watches, " +
			"or raise the idle timeout of the load balancer or proxy before the API server."
	case timeoutSeconds(latest) > 0 && timeoutSeconds(latest) <= shortSeconds:
		f.Fix = "Ask for a timeoutSeconds of 300 to 600, as informers do."
	default:
		f.Fix = "Keep one watch open for the life of the process. If the server ends it with 410 Gone, list again and go on from " +
			"that list's resourceVersion, not from the old one."
	}
}
