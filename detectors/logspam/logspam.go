// Package logspam finds warnings and errors that drown a log.
package logspam

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

//go:embed explain.txt
var doc string

const name = "log-spam"

var drowning = podlog.Persistence{MinLines: 300, MinMinutes: 6, MinDuration: 10 * time.Minute, Lasting: time.Hour, PerMinute: 10}

// Detector is log-spam.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       podlog.Need(),
	Thresholds: append(drowning.Thresholds(), detectors.CountThreshold("eachPerMinute", 3, "perMinute for each pod or node that logs it, on average")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule, each := drowning.With(settings), settings.Count("eachPerMinute")
		judge := func(m *podlog.Message, view podlog.View) bool {
			forReplicas := rule
			forReplicas.PerMinute = max(rule.PerMinute, each*m.Replicas())
			return forReplicas.Holds(m, view)
		}
		return podlog.Rule{Detector: name, Take: take, Judge: judge, Describe: describe}.NewState()
	},
}

func take(line podlog.Line) podlog.Key {
	// The retries of a stock controller or a kubelet say that something else is wrong.
	isRetry := line.Signs.Any(logline.StuckDeletion) || line.Signs.Any(logline.ReconcileError) && line.IsFromStock() ||
		strings.HasPrefix(line.Message, "Error syncing pod") && line.IsFromKubelet()
	if isRetry || line.Template == "" || !logline.IsComplaint(line.LogLine) {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Template: line.Template}
}

func describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	// What explains one message explains another that is logged along with it.
	for _, other := range verdict.Others {
		if fault.InStepWith(other) {
			f.ExplainedBy = append(f.ExplainedBy, other.Latest().Causes(name)...)
		}
	}
	writer := f.Component
	if replicas := fault.Replicas(); replicas > 1 {
		writer += ", in " + wording.Estimate(replicas) + " replicas,"
	}
	f.Title = fmt.Sprintf("%s floods its log: %s", wording.ShortComponent(f.Component), podlog.Gist(f.Template))
	f.Actual = fmt.Sprintf("%s keeps logging one message as a warning or an error: %s. The last says: %s",
		writer, podlog.Pace(f), podlog.Quote(fault.Latest().Message))
	f.Expected = "A warning or an error is rare, and asks for action. One that comes all the time hides those that do, " +
		"and fills the log store."
	f.Fix = "If the message reports a fault, mend that. If the case is normal, handle it silently or log it at a debug level."
}
