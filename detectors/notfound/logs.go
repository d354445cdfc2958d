package notfound

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// podLogRule finds the same fault in the errors that pods log, for input that has no audit log.
func podLogRule(settings detectors.Settings) podlog.Rule {
	return podlog.Rule{
		Detector:    name,
		Key:         lineKey,
		IsFault:     podlog.APIErrorPersistence(settings).IsFault,
		SearchWords: searchWords,
		Describe:    describeLines,
	}
}

// lineKey counts the lines about each missing object or API as a message of their own.
func lineKey(line podlog.Line) podlog.Key {
	if !line.Is(podlog.NotFound|podlog.APINotServed) || line.IsFromKubernetes() || !line.IsWarningOrWorse() {
		return podlog.Key{}
	}
	// Other detectors report these. A reconcile that fails for want of an object has a
	// different fault than asking too often.
	failsToReconcile := line.Is(podlog.ReconcileError) && !line.Is(podlog.APINotServed)
	if failsToReconcile || line.Is(podlog.APIUnavailable|podlog.WebhookFailure) {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Variant: missingName(line)}
}

// missingName names the object or the API that a line says was not found.
func missingName(line podlog.Line) string {
	if line.Is(podlog.APINotServed) {
		parts := line.Parts(podlog.APINotServed)
		resource := cmp.Or(parts["resource"], kube.ResourceOfKind(parts["kind"]))
		return cmp.Or(parts["type"], strings.TrimSuffix(resource+"."+parts["group"], "."))
	}
	parts := line.Parts(podlog.NotFound)
	return parts["resource"] + " " + parts["name"]
}

func searchWords(m podlog.Message) []string {
	if kind := m.Latest().Parts(podlog.APINotServed)["kind"]; kind != "" {
		return []string{"no matches for kind ", kind}
	}
	if m.Latest().Is(podlog.APINotServed) {
		return []string{"could not find the requested resource", strings.TrimPrefix(m.Variant, "*")}
	}
	return append(strings.Fields(m.Variant), " not found")
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	last := fault.Latest()
	short := wording.ShortComponent(f.Component)
	if last.Is(podlog.APINotServed) {
		f.Title = fmt.Sprintf("%s keeps asking for an API that is not served: %s", short, fault.Variant)
		f.Fix = "For " + fault.Variant + ", " + checkDiscovery
	} else {
		f.Title = fmt.Sprintf("%s keeps asking for %s, which does not exist", short, fault.Variant)
		f.Fix = watchInstead + " If it ought to exist, create it."
	}
	f.Actual = fmt.Sprintf("%s keeps logging that the API server answers NotFound: %s. The last says: %s",
		f.Component, podlog.LineRate(f), podlog.Excerpt(last.Message))
	f.Expected = expected
}
