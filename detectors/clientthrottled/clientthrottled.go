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
	"github.com/auditsift/auditsift/internal/component"
	"github.com/auditsift/auditsift/internal/logline"
	"github.com/auditsift/auditsift/internal/prose"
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
			Detector: name, Words: words, Describe: describe,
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

func describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	requests, last := fault.Busiest(), fault.Latest()
	// Too many reads are the cause, and a process that keeps restarting reads discovery each time.
	for _, cause := range []string{"get-storm", "list-storm", "write-loop", "crash-loop"} {
		f.ExplainedBy = append(f.ExplainedBy, &auditsiftv1.FindingRef{Detector: cause, Component: f.Component})
		if last.Account != "" && last.Account != f.Component {
			f.ExplainedBy = append(f.ExplainedBy, &auditsiftv1.FindingRef{Detector: cause, Component: last.Account})
		}
	}
	f.Title = fmt.Sprintf("%s keeps waiting in its own client's rate limiter", component.Short(f.Component))
	f.Actual = fmt.Sprintf("%s asks for more than its client-go limit allows, long after it started: %s, and client-go logs only a few of the waits. Most are for %s. The last says: %s",
		f.Component, podlog.Pace(f), prose.List(requests[:min(len(requests), 3)], 3), podlog.Quote(last.Message))
	f.Expected = "Once it has started, a component makes so few requests that none of them waits."
	f.Fix = "Read the busiest objects from an informer's cache, and write only on a change. Raise QPS and Burst only if the requests are all needed."
	if requests[0] == discovery {
		f.Fix = "Make one discovery client and RESTMapper at start-up, not one for each reconcile, and refresh it only when a kind is not found."
	}
}
