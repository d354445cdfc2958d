package forbidden

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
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

// lineKey counts the denials of each missing permission as one message, under the service
// account that lacks it. Other refusals are counted by their template.
func lineKey(line podlog.Line) podlog.Key {
	// The refusals that the control plane and the kubelet log are about others' requests and workloads.
	if line.IsFromKubernetes() || strings.Contains(line.Message, "because it is being terminated") {
		return podlog.Key{}
	}
	if line.Is(podlog.Forbidden) {
		parts := line.Parts(podlog.Forbidden)
		// A proxy or a console logs what its human users were refused, which is not its own fault.
		if !strings.HasPrefix(parts["user"], "system:serviceaccount:") {
			return podlog.Key{}
		}
		wanted := strings.Join([]string{parts["verb"], parts["group"], parts["resource"], parts["subresource"], parts["path"]}, " ")
		return podlog.Key{Component: line.ForbiddenComponent(), Variant: wanted, Object: parts["namespace"]}
	}
	if line.Is(podlog.Unauthorized | podlog.RefusedByAdmission) {
		return podlog.Key{Component: line.Component, Variant: line.Template}
	}
	return podlog.Key{}
}

func searchWords(m podlog.Message) []string {
	last := m.Latest()
	if !last.Is(podlog.Forbidden) {
		return podlog.TemplateLiterals(last.Template)
	}
	parts := last.Parts(podlog.Forbidden)
	resource := strings.TrimSuffix(parts["resource"]+"/"+parts["subresource"], "/")
	return []string{parts["user"], " cannot " + parts["verb"] + " ", cmp.Or(parts["path"], resource)}
}

// rightsIn returns the right that a message says was refused, once for each namespace.
func rightsIn(m podlog.Message) []right {
	last := m.Latest()
	user := last.Parts(podlog.Forbidden)["user"]
	rights := []right{{user, last.Target()}}
	for _, namespace := range m.BusiestObjects() {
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
		if fault.Latest().Is(podlog.Forbidden) {
			missing = append(missing, rightsIn(fault)...)
		}
	}
	short := wording.ShortComponent(f.Component)
	last := verdict.Faults[0].Latest()
	switch {
	case last.Is(podlog.Forbidden) && missing[0].target.Verb == impersonate:
		f.Title = impersonationTitle(short, missing[0].target)
	case last.Is(podlog.Forbidden):
		f.Title = fmt.Sprintf("%s keeps asking for %s without permission", short, wording.Resources(f))
	case last.Is(podlog.Unauthorized):
		f.Title = short + " keeps calling with credentials that are refused"
		f.Fix = renewCredentials
	default:
		f.Title = fmt.Sprintf("%s keeps sending %s that admission refuses", short, wording.Resources(f))
		f.Fix = changeRequestOrPolicy
	}
	f.Actual = fmt.Sprintf("%s keeps logging that the API server refuses it: %s. The last says: %s",
		last.Component, podlog.LineRate(f), podlog.Excerpt(last.Message))
	f.Expected = expected
	f.Fix = strings.TrimSpace(f.Fix + " " + grant(f.Component, missing))
}
