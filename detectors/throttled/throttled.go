// Package throttled provides the detector throttled-client, which finds components
// whose requests the API server keeps rejecting with 429 Too Many Requests. The rule
// is in explain.txt. Start reading at newState.
package throttled

import (
	_ "embed"
	"fmt"
	"net/http"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is throttled-client.
var Detector = &detectors.Detector{
	Name:       "throttled-client",
	Doc:        doc,
	Need:       detectors.NeedAuditLog(),
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

var defaults = detectors.Persistence{
	MinRequests: 30,
	MinDuration: 5 * time.Minute,
	MinMinutes:  6,
	SlowMinutes: 30,
	MaxPause:    5 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	return detectors.Tally{
		Patterns: []*detectors.Pattern{onResource, onPath},
		Rule:     rule,
		// Both patterns group by the caller, so all of a component's rejections are judged together.
		Judge:    func(group detectors.Group) []detectors.Loop { return rule.Together(group.Loops) },
		Describe: describe,
		Explains: []string{"get-storm", "list-storm"},
		Timeless: true,
	}.NewState()
}

var (
	// throttled selects the requests that the API server rejected because it is overloaded.
	throttled = detectors.All(
		detectors.Code(http.StatusTooManyRequests),
		// A disruption budget refuses an eviction with 429 too, and some logs keep no message to tell the two apart.
		detectors.Not(detectors.Subresource.Is("eviction")),
		detectors.Not(detectors.Message.Contains("storage is (re)initializing")),
		detectors.Not(kube.Relayed),
	)
	onResource = &detectors.Pattern{
		Match:  detectors.All(throttled, kube.OnResource),
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{detectors.Caller},
	}
	onPath = &detectors.Pattern{Match: throttled, Object: []detectors.Field{detectors.Path}, Group: onResource.Group}
)

func describe(f *detectors.Finding, loops []detectors.Loop) {
	f.Title = wording.ShortComponent(f.Component) + " keeps being throttled by the API server"
	f.Actual = fmt.Sprintf("The API server answers 429 Too Many Requests to the %s requests of %s for %s: %s. Its work is delayed, "+
		"and so is that of others at its priority level.",
		wording.Verbs(f), f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "A component stays within its share of the API server, and slows down when it is told to."
	busiest := loops[0]
	verb := busiest.Get(detectors.Verb)
	if busiest.Pattern == onResource && (verb == "get" || verb == "list") {
		f.Fix = "Read " + busiest.Get(detectors.Resource) + " from an informer's cache. "
	}
	f.Fix += "Lower the client's QPS and concurrency, and wait as Retry-After says. If the load is needed, " +
		"add a FlowSchema for " + busiest.Latest().Username +
		" with a priority level of its own; apiserver_flowcontrol_rejected_requests_total shows which one rejects it now."
}
