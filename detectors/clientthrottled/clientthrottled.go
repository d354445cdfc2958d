// Package clientthrottled finds components that keep waiting in client-go's rate limiter.
package clientthrottled

import (
	_ "embed"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

const name = "client-throttled"

var waiting = podlog.Persistence{MinLines: 12, MinMinutes: 12, MinDuration: 15 * time.Minute, Lasting: podlog.Retried.Lasting, PerMinute: 1}

// Detector is client-throttled.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       podlog.Need(),
	Thresholds: append(waiting.Thresholds(), detectors.DurationThreshold("minWait", 500*time.Millisecond, "a shorter wait does not count")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule, minWait := waiting.With(settings), settings.Duration("minWait")
		return podlog.Rule{
			Detector: name,
			Words:    words,
			Describe: func(f *detectors.Finding, verdict podlog.Verdict) {
				describe(f, verdict)
				f.Reproduce += onlyCounted(verdict.Faults[0].Latest(), minWait)
			},
			Take: func(line podlog.Line) podlog.Key { return take(line, minWait) },
			Judge: func(m *podlog.Message, view podlog.View) bool {
				// Pods that each wait a few times are starting.
				const linesAtStart = 3
				return m.Count > int64(linesAtStart*m.Replicas()) && rule.Holds(m, view)
			},
		}.NewState()
	},
}

const discovery = "API discovery"

var (
	// Current releases log the wait and the request as fields.
	waitFields    = regexp.MustCompile(`\b(delay|verb|URL)"?="?([^\s"]+)`)
	discoveryPath = regexp.MustCompile(`^/(?:api(?:/v1)?|apis(?:/[^/]+){0,2}|openapi/.*)$`)
	resourcePath  = regexp.MustCompile(` /(?:api|apis/([^/]+))/[^/]+/(?:namespaces/([^/]+)/)?([^/]+)`)
)

func take(line podlog.Line, minWait time.Duration) podlog.Key {
	if !line.Signs.Any(logline.Throttled) {
		return podlog.Key{}
	}
	parts := line.Find(logline.Throttled)
	for _, field := range waitFields.FindAllStringSubmatch(line.Message, -1) {
		parts[map[string]string{"delay": "wait", "verb": "method", "URL": "url"}[field[1]]] = field[2]
	}
	wait, waitErr := time.ParseDuration(parts["wait"])
	address, addressErr := url.Parse(parts["url"])
	if waitErr != nil || addressErr != nil || wait < minWait {
		return podlog.Key{}
	}
	request := parts["method"] + " " + address.Path
	if discoveryPath.MatchString(address.Path) {
		request = discovery
	}
	// The garbage collector and the quota controller read all of discovery every 30 s, by design.
	if request == discovery && line.IsFromStock() {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Object: request}
}

func words(m *podlog.Message) []string {
	if strings.Contains(m.Last.Text, "client-side throttling") {
		return []string{"client-side throttling"}
	}
	return []string{"Throttling request took"}
}

// onlyCounted is a last stage for the reproduce command, which leaves out the lines that take does.
func onlyCounted(last podlog.Line, minWait time.Duration) string {
	const awk = ` | awk 'match($0, /(Waited for|request took|delay)[^0-9]*[0-9.]+(ms|[smh])/) {
  wait = substr($0, RSTART, RLENGTH); sub(/^[^0-9]*/, "", wait)
  if (wait * (wait ~ /ms/ ? 0.001 : wait ~ /m/ ? 60 : wait ~ /h/ ? 3600 : 1) >= %g) print }'`
	stage := fmt.Sprintf(awk, minWait.Seconds())
	if last.IsFromStock() {
		stage += ` | grep -avE '://[^/]*/(api(/v1)?|apis(/[^/?" ]+){0,2}|openapi/[^?" ]*)([?" \]|$)'`
	}
	return stage
}

// causes are too many requests, or a process that keeps restarting and reads discovery each time.
func causes(f *detectors.Finding, last podlog.Line) []*auditsiftv1.FindingRef {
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

func describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	requests, last := fault.Busiest(), fault.Latest()
	if path := resourcePath.FindStringSubmatch(requests[0]); path != nil {
		f.Targets = []*detectors.Target{{ApiGroup: path[1], Namespace: path[2], Resource: path[3]}}
		for _, run := range fault.Objects[requests[0]].Runs {
			f.Targets[0].Count += run.Count
		}
	}
	f.ExplainedBy = append(f.ExplainedBy, causes(f, last)...)
	f.Title = fmt.Sprintf("%s keeps waiting in its own client's rate limiter", wording.ShortComponent(f.Component))
	f.Actual = fmt.Sprintf("%s asks for more than its client-go limit allows, long after it started: "+
		"%s, and client-go logs only a few of the waits. Most are for %s. The last says: %s",
		f.Component, podlog.Pace(f), wording.List(requests[:min(len(requests), 3)], 3), podlog.Quote(last.Message))
	f.Expected = "Once it has started, a component makes so few requests that none of them waits."
	f.Fix = "Read the busiest objects from an informer's cache, and write only on a change. " +
		"Raise QPS and Burst only if the requests are all needed."
	if requests[0] == discovery {
		f.Fix = "Make one discovery client and RESTMapper at start-up, not one for each reconcile, and refresh it only when a kind " +
			"is not found."
	}
}
