package forbidden

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

func inLogs(settings detectors.Settings) *podlog.Rule {
	return &podlog.Rule{Detector: name, Take: takeLine, Judge: podlog.Quoted(settings).Holds, Words: lineWords, Describe: describeLines}
}

func takeLine(line podlog.Line) podlog.Key {
	switch {
	// What the control plane and the kubelet log of refusals is about others' requests and workloads.
	case line.IsFromStock(), strings.Contains(line.Message, "because it is being terminated"):
	case line.Signs.Any(logline.Forbidden):
		parts := line.Find(logline.Forbidden)
		// A proxy or a console logs what its users were refused.
		if strings.HasPrefix(parts["user"], "system:serviceaccount:") {
			wanted := strings.Join([]string{parts["verb"], parts["group"], parts["resource"], parts["subresource"], parts["path"]}, " ")
			return podlog.Key{Component: line.Refused(), Variant: wanted, Object: parts["namespace"]}
		}
	case line.Signs.Any(logline.Unauthorized | logline.RefusedByAdmission):
		return podlog.Key{Component: line.Component, Variant: line.Template}
	}
	return podlog.Key{}
}

func lineWords(m *podlog.Message) []string {
	last := m.Latest()
	if !last.Signs.Any(logline.Forbidden) {
		return logline.Literals(last.Template)
	}
	parts := last.Find(logline.Forbidden)
	return []string{parts["user"], " cannot " + parts["verb"] + " ", cmp.Or(parts["path"], strings.TrimSuffix(parts["resource"]+"/"+parts["subresource"], "/"))}
}

// rightsIn returns the right that a message says was refused, once for each namespace.
func rightsIn(m *podlog.Message) []right {
	last := m.Latest()
	user := last.Find(logline.Forbidden)["user"]
	rights := []right{{user, last.Target()}}
	for _, namespace := range m.Busiest() {
		if target := last.Target(); namespace != target.Namespace {
			target.Namespace = namespace
			rights = append(rights, right{user, target})
		}
	}
	return rights
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	var missing []right
	for _, fault := range verdict.Faults {
		if fault.Latest().Signs.Any(logline.Forbidden) {
			missing = append(missing, rightsIn(fault)...)
		}
	}
	short, last := wording.ShortComponent(f.Component), verdict.Faults[0].Latest()
	switch {
	case last.Signs.Any(logline.Forbidden) && missing[0].target.Verb == impersonate:
		f.Title = impersonationTitle(short, missing[0].target)
	case last.Signs.Any(logline.Forbidden):
		f.Title = fmt.Sprintf("%s keeps asking for %s without permission", short, wording.Resources(f))
	case last.Signs.Any(logline.Unauthorized):
		f.Title, f.Fix = short+" keeps calling with credentials that are refused", renewCredentials
	default:
		f.Title, f.Fix = fmt.Sprintf("%s keeps sending %s that admission refuses", short, wording.Resources(f)), changeRequestOrPolicy
	}
	f.Actual = fmt.Sprintf("%s keeps logging that the API server refuses it: %s. The last says: %s",
		last.Component, podlog.Pace(f), podlog.Quote(last.Message))
	f.Expected = expected
	f.Fix = strings.TrimSpace(f.Fix + " " + grant(f.Component, missing))
}
