// Package watchchurn finds watches that keep ending early.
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
	// A crash-looping pod restarts every five minutes, which is no fault of its watches.
	Thresholds: append(detectors.Persistence{MinRequests: 8, MinDuration: 5 * time.Minute, MinMinutes: 6, SlowMinutes: 10, MaxPause: 4 * time.Minute}.Thresholds(),
		detectors.CountThreshold("namedPerMinute", 2, "watches on one name, by one pod, that make a minute count; five times as many by a kubelet")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule, namedPace := settings.Persistence(), settings.Count("namedPerMinute")
		judge := func(group detectors.Group) []detectors.Loop {
			if group.Loops[0].Get(detectors.Name) != "" {
				return slices.DeleteFunc(rule.AtPace(namedPace).Each(group.Loops), func(loop detectors.Loop) bool {
					// A kubelet watches what a pod mounts for as long as the pod lives.
					return loop.Caller() == kube.Kubelet && rule.AtPace(kubeletFactor*namedPace).Each([]detectors.Loop{loop}) == nil
				})
			}
			// Among many replicas some are always stopping, so the pace is that of one.
			return slices.DeleteFunc(rule.Each(group.Loops), func(loop detectors.Loop) bool { return loop.Count() < int64(rule.MinRequests*loop.Instances())/2 })
		}
		return detectors.Tally{Patterns: []*detectors.Pattern{early}, Rule: rule, Judge: judge, Timeless: true, Describe: describe, Explains: []string{"list-storm"}}.NewState()
	},
}

const (
	jqMicros      = `def micros: (.[:19] + "Z" | fromdate) * 1000000 + ((.[20:-1] + "000000")[:6] | tonumber);`
	kubeletFactor = 5
	brief         = 10
	microsEach    = int64(time.Second / time.Microsecond)
)

var (
	timeout = detectors.Parameter("timeoutSeconds")
	// A record with no time of arrival has a latency of 0, and says nothing.
	endedEarly = detectors.Where(
		fmt.Sprintf(`%s (%s | if test("^[0-9]+$") then tonumber else 0 end) as $asked | ((.stageTimestamp | micros) - (.requestReceivedTimestamp | micros)) / 1000000`+
			` | . > 0 and . < ([%d, $asked / 2] | max)`, jqMicros, timeout.JQ(), brief),
		func(r *detectors.Request) bool {
			return r.LatencyMicros > 0 && r.LatencyMicros < max(brief*microsEach, asked(r)*microsEach/2)
		})
	early = &detectors.Pattern{
		Match:  detectors.All(detectors.Verb.Is("watch"), detectors.Succeeded(), endedEarly),
		Object: kube.ObjectFields(kube.LabelAndFieldSelector),
	}
)

// asked is 0 for a watch with no timeout.
func asked(r *detectors.Request) int64 {
	seconds, _ := strconv.ParseInt(timeout.Of(r), 10, 32)
	return seconds
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	latest := loops[0].Latest()
	lasted := time.Duration(latest.LatencyMicros) * time.Microsecond
	f.Title = fmt.Sprintf("%s keeps reopening its watch on %s", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("The watches of %s on %s keep ending early: %s. The last of the busiest ended after %s",
		f.Component, wording.Objects(f.Targets), wording.RequestRate(f), wording.Duration(lasted))
	if seconds := asked(latest); seconds > 0 {
		f.Actual += fmt.Sprintf(", and had asked for %d s", seconds)
	}
	f.Actual += "."
	f.Expected = "A watch stays open for minutes, until the timeout that it asked for."
	switch {
	case lasted >= brief*time.Second:
		f.Fix = "Something cuts the connection after about " + wording.Duration(lasted) + ". Remove the Timeout of the client that watches, " +
			"or raise the idle timeout of the load balancer or proxy before the API server."
	case asked(latest) > 0 && asked(latest) <= brief:
		f.Fix = "Ask for a timeoutSeconds of 300 to 600, as informers do."
	default:
		f.Fix = "Keep one watch open for the life of the process. If the server ends it with 410 Gone, list again and go on from that list's resourceVersion, not from the old one."
	}
}
