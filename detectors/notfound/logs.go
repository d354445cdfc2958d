package notfound

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

func inLogs(settings detectors.Settings) *podlog.Rule {
	return &podlog.Rule{Detector: name, Take: takeLine, Judge: podlog.Quoted(settings).Holds, Words: lineWords, Describe: describeLines}
}

func takeLine(line podlog.Line) podlog.Key {
	// A reconcile that fails for want of an object has a bug of another kind than asking too often.
	isOthers := line.Signs.Any(logline.APIUnavailable|logline.WebhookFailure) || line.Signs.Any(logline.ReconcileError) && !line.Signs.Any(logline.APINotServed)
	if !line.Signs.Any(logline.NotFound|logline.APINotServed) || isOthers || line.IsFromStock() || !logline.IsComplaint(line.LogLine) {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Variant: absent(line)}
}

// absent names what a line says was not found.
func absent(line podlog.Line) string {
	if line.Signs.Any(logline.APINotServed) {
		parts := line.Find(logline.APINotServed)
		return cmp.Or(parts["type"], strings.TrimSuffix(cmp.Or(parts["resource"], kube.ResourceOfKind(parts["kind"]))+"."+parts["group"], "."))
	}
	parts := line.Find(logline.NotFound)
	return parts["resource"] + " " + parts["name"]
}

func lineWords(m *podlog.Message) []string {
	if kind := m.Latest().Find(logline.APINotServed)["kind"]; kind != "" {
		return []string{"no matches for kind ", kind}
	}
	if m.Latest().Signs.Any(logline.APINotServed) {
		return []string{"could not find the requested resource", strings.TrimPrefix(m.Variant, "*")}
	}
	return append(strings.Fields(m.Variant), " not found")
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	last, short := fault.Latest(), wording.ShortComponent(f.Component)
	f.Title, f.Fix = fmt.Sprintf("%s keeps asking for %s, which does not exist", short, fault.Variant), watchInstead+" If it ought to exist, create it."
	if last.Signs.Any(logline.APINotServed) {
		f.Title, f.Fix = fmt.Sprintf("%s keeps asking for an API that is not served: %s", short, fault.Variant), "For "+fault.Variant+", "+checkDiscovery
	}
	f.Actual = fmt.Sprintf("%s keeps logging that the API server answers NotFound: %s. The last says: %s",
		f.Component, podlog.Pace(f), podlog.Quote(last.Message))
	f.Expected = expected
}
