// Package logspam provides the detector log-spam, which finds warnings and errors that are
// repeated until they drown a log. The rule is in explain.txt. Start reading at newState.
package logspam

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

const name = "log-spam"

// Detector is log-spam.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: podlog.Need(),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("eachPerMinute", 3, "perMinute for each pod or node that logs it, on average"),
	),
	NewState: newState,
}

var defaults = podlog.Persistence{MinLines: 300, MinMinutes: 6, MinDuration: 10 * time.Minute, Lasting: time.Hour, PerMinute: 10}

func newState(settings detectors.Settings) detectors.State {
	configured := defaults.Configured(settings)
	eachPerMinute := settings.Count("eachPerMinute")
	isFault := func(m podlog.Message, timeline podlog.Timeline) bool {
		// A rare warning from each of hundreds of replicas drowns no log, so the rate grows with their number.
		rule := configured
		rule.PerMinute = max(rule.PerMinute, eachPerMinute*m.Replicas())
		return rule.IsFault(m, timeline)
	}
	return podlog.Rule{Detector: name, Key: lineKey, IsFault: isFault, Describe: describe}.NewState()
}

// lineKey counts a component's warnings and errors by their template.
func lineKey(line podlog.Line) podlog.Key {
	if isKubernetesRetry(line) || line.Template == "" || !line.IsWarningOrWorse() {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Template: line.Template}
}

// isKubernetesRetry reports whether a line is a retry by the control plane or a kubelet. Such a
// line shows that something else is wrong, and its writer is not at fault.
func isKubernetesRetry(line podlog.Line) bool {
	return line.Is(podlog.StuckDeletion) ||
		line.Is(podlog.ReconcileError) && line.IsFromKubernetes() ||
		strings.HasPrefix(line.Message, "Error syncing pod") && line.IsFromKubelet()
}

func describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	// What explains one message explains another that is logged along with it.
	for _, other := range verdict.OtherFaults {
		if fault.InStepWith(other) {
			f.ExplainedBy = append(f.ExplainedBy, other.Latest().PossibleCauses(name)...)
		}
	}
	writer := f.Component
	if replicas := fault.Replicas(); replicas > 1 {
		writer += ", in " + wording.Estimate(replicas) + " replicas,"
	}
	f.Title = fmt.Sprintf("%s floods its log: %s", wording.ShortComponent(f.Component), podlog.ShortTemplate(f.Template))
	f.Actual = fmt.Sprintf("%s keeps logging one message as a warning or an error: %s. The last says: %s",
		writer, podlog.LineRate(f), podlog.Excerpt(fault.Latest().Message))
	f.Expected = "A warning or an error is rare, and asks for action. One that comes all the time hides those that do, " +
		"and fills the log store."
	f.Fix = "If the message reports a fault, mend that. If the case is normal, handle it silently or log it at a debug level."
}
