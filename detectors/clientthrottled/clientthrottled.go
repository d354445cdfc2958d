// Package clientthrottled provides the detector client-throttled, which finds components
// that keep waiting in client-go's own rate limiter. The rule is in explain.txt. Start
// reading at newState, which puts the parts of a podlog.Rule together.
package clientthrottled

import (
	_ "embed"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

const name = "client-throttled"

// Detector is client-throttled.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: podlog.Need(),
	Thresholds: append(defaults.Thresholds(),
		detectors.DurationThreshold("minWait", 500*time.Millisecond, "a shorter wait does not count"),
	),
	NewState: newState,
}

var defaults = podlog.Persistence{
	MinLines:    12,
	MinMinutes:  12,
	MinDuration: 15 * time.Minute,
	Lasting:     podlog.DefaultPersistence().Lasting,
	PerMinute:   1,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{Persistence: defaults.Configured(settings), minWait: settings.Duration("minWait")}
	return podlog.Rule{Detector: name, Key: r.lineKey, IsFault: r.isFault, SearchWords: searchWords, Describe: r.describe}.NewState()
}

// rules holds the detector's thresholds.
type rules struct {
	podlog.Persistence
	minWait time.Duration
}

// discovery stands for a request for any of the discovery documents.
const discovery = "API discovery"

var (
	// partOfField gives the part of a podlog.Throttled line that each of waitFields stands for.
	partOfField = map[string]string{"delay": "wait", "verb": "method", "URL": "url"}
	// waitFields matches the wait and the request where they are logged as fields, as in current releases.
	waitFields    = regexp.MustCompile(`\b(delay|verb|URL)"?="?([^\s"]+)`)
	discoveryPath = regexp.MustCompile(`^/(?:api(?:/v1)?|apis(?:/[^/]+){0,2}|openapi/.*)$`)
	// resourcePath captures the API group, the namespace and the resource of a request.
	resourcePath = regexp.MustCompile(` /(?:api|apis/([^/]+))/[^/]+/(?:namespaces/([^/]+)/)?([^/]+)`)
)

// lineKey counts all of a component's long waits as one message, with the request that waited as the object.
func (r rules) lineKey(line podlog.Line) podlog.Key {
	if !line.Is(podlog.Throttled) {
		return podlog.Key{}
	}
	parts := line.Parts(podlog.Throttled)
	for _, field := range waitFields.FindAllStringSubmatch(line.Message, -1) {
		parts[partOfField[field[1]]] = field[2]
	}
	wait, waitErr := time.ParseDuration(parts["wait"])
	address, addressErr := url.Parse(parts["url"])
	if waitErr != nil || addressErr != nil || wait < r.minWait {
		return podlog.Key{}
	}
	request := parts["method"] + " " + address.Path
	if discoveryPath.MatchString(address.Path) {
		request = discovery
	}
	// The garbage collector and the quota controller read all of discovery every 30 s, by design.
	if request == discovery && line.IsFromKubernetes() {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Object: request}
}

func (r rules) isFault(m podlog.Message, timeline podlog.Timeline) bool {
	// Pods that each wait only a few times are merely starting.
	const linesAtStart = 3
	return m.Count() > int64(linesAtStart*m.Replicas()) && r.IsFault(m, timeline)
}

func searchWords(m podlog.Message) []string {
	if strings.Contains(m.Latest().Message, "client-side throttling") {
		return []string{"client-side throttling"}
	}
	return []string{"Throttling request took"}
}

// reproduceFilter returns a last stage for the reproduce command, which leaves out the same lines as lineKey does.
func reproduceFilter(last podlog.Line, minWait time.Duration) string {
	const awk = ` | awk 'match($0, /(Waited for|request took|delay)[^0-9]*[0-9.]+(ms|[smh])/) {
  wait = substr($0, RSTART, RLENGTH); sub(/^[^0-9]*/, "", wait)
  if (wait * (wait ~ /ms/ ? 0.001 : wait ~ /m/ ? 60 : wait ~ /h/ ? 3600 : 1) >= %g) print }'`
	stage := fmt.Sprintf(awk, minWait.Seconds())
	if last.IsFromKubernetes() {
		stage += ` | grep -avE '://[^/]*/(api(/v1)?|apis(/[^/?" ]+){0,2}|openapi/[^?" ]*)([?" \]|$)'`
	}
	return stage
}

// possibleCauses refers to the findings that would explain the waits: too many requests,
// or a process that keeps restarting and reads discovery each time.
func possibleCauses(f *detectors.Finding, last podlog.Line) []*auditsiftv1.FindingRef {
	refs := []*auditsiftv1.FindingRef{{Detector: "crash-loop", Component: f.Component}}
	namespace, _, hasNamespace := strings.Cut(f.Component, "/")
	for _, cause := range []string{"get-storm", "list-storm", "write-loop"} {
		refs = append(refs, &auditsiftv1.FindingRef{Detector: cause, Component: f.Component})
		switch {
		case last.Account != "" && last.Account != f.Component:
			refs = append(refs, &auditsiftv1.FindingRef{Detector: cause, Component: last.Account})
		case last.Account == "" && hasNamespace && len(f.Targets) > 0:
			refs = append(refs, &auditsiftv1.FindingRef{Detector: cause, Component: kube.AnyCallerIn(namespace), SameObjects: true})
		}
	}
	return refs
}

func (r rules) describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	requests := fault.BusiestObjects()
	last := fault.Latest()
	f.Reproduce += reproduceFilter(last, r.minWait)
	if path := resourcePath.FindStringSubmatch(requests[0]); path != nil {
		f.Targets = []*detectors.Target{{ApiGroup: path[1], Namespace: path[2], Resource: path[3], Count: fault.ObjectCount(requests[0])}}
	}
	f.ExplainedBy = append(f.ExplainedBy, possibleCauses(f, last)...)
	f.Title = fmt.Sprintf("%s keeps waiting in its own client's rate limiter", wording.ShortComponent(f.Component))
	f.Actual = fmt.Sprintf("%s asks for more than its client-go limit allows, long after it started: "+
		"%s, and client-go logs only a few of the waits. Most are for %s. The last says: %s",
		f.Component, podlog.LineRate(f), wording.List(requests[:min(len(requests), 3)], 3), podlog.Excerpt(last.Message))
	f.Expected = "Once it has started, a component makes so few requests that none of them waits."
	f.Fix = "Read the busiest objects from an informer's cache, and write only on a change. " +
		"Raise QPS and Burst only if the requests are all needed."
	if requests[0] == discovery {
		f.Fix = "Make one discovery client and RESTMapper at start-up, not one for each reconcile, and refresh it only when a kind " +
			"is not found."
	}
}
