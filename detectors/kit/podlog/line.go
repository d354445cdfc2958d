package podlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Line is a log line, or an object from a manifest. Lines are shared among detectors,
// so the LogLine and the Event must not be changed.
type Line struct {
	*auditsiftv1.LogLine
	// Event is the event that carries the line, with its time and its place in the input.
	Event *detectors.Event
	// Categories are the well-known kinds of message that the line is.
	Categories Category
}

// NewLine returns a Line for a log line that a detector has put together itself, such as
// from a stored record. Its Event has no time. Finding the categories is slow, so do not
// call NewLine for every event.
func NewLine(log *auditsiftv1.LogLine) Line {
	return Line{LogLine: log, Event: &detectors.Event{Log: log}, Categories: Category(logline.CategoriesOf(log))}
}

// sharedCategories finds a line's categories once for all detectors.
var sharedCategories = detectors.NewFact(detectors.LogLines, func(event *detectors.Event) Category {
	return Category(logline.CategoriesOf(event.Log))
})

// observedLine returns the Line of the event that is being observed, which must not be a request.
func observedLine(pass *detectors.Pass, event *detectors.Event) Line {
	return Line{LogLine: event.Log, Event: event, Categories: sharedCategories.Of(pass, event)}
}

// IsProgramOutput reports whether a running program wrote a line. It is false for nil, and
// for a test's output and a manifest, which only quote what others wrote.
func IsProgramOutput(line *auditsiftv1.LogLine) bool {
	return line != nil && line.Object == nil && line.Test == "" && line.Component != ""
}

// Need returns a need that is met by the log of any program.
func Need() detectors.Need {
	return detectors.Need{
		What: "pod logs",
		Advice: "Add a must-gather, a support bundle or the output of kubectl cluster-info dump --all-namespaces, " +
			"or have a shipper send pod logs.",
		Met: func(event *detectors.Event) bool { return IsProgramOutput(event.Log) },
	}
}

// Is reports whether the line is in at least one of the categories.
func (l Line) Is(categories Category) bool { return l.Categories.hasAny(categories) }

// Parts returns the named parts of the line's message in one category. See [Parts].
func (l Line) Parts(category Category) map[string]string { return Parts(category, l.Message) }

// IsWarningOrWorse reports whether the line's level is warning, error or fatal. A line
// with no level counts if its words are those of an error.
func (l Line) IsWarningOrWorse() bool { return logline.IsWarningOrWorse(l.LogLine) }

// Instance tells one running copy of a component from another. It is the pod, or else the node.
func (l Line) Instance() string { return cmp.Or(l.Pod, l.Node) }

// objectName matches a namespace and name that are no part of a URL, or else a quoted name.
var objectName = regexp.MustCompile(`(?:^|[\s"'\[{=(])(?:[A-Z]\w+/)?([a-z0-9][a-z0-9.-]*/[a-z0-9][\w.-]*\w)(?:$|[\s"'\\\]},):])|` +
	`["']([\w.-]+)\\*["']`)

// ObjectName returns the object that the line is about, as "namespace/name" or "name". A
// structured line says which that is. For any other it is a guess, and can be empty.
func (l Line) ObjectName() string {
	if l.Subject != "" {
		return l.Subject
	}
	const searchedBytes = 300
	if match := objectName.FindStringSubmatch(l.Message[:min(len(l.Message), searchedBytes)]); match != nil {
		return cmp.Or(match[1], match[2])
	}
	return ""
}

var operatorComponent = regexp.MustCompile(`clusteroperator/[a-z0-9][a-z0-9-]*`)

// ChangedOperator returns "clusteroperator/NAME" if the line is a [ConditionChange] that
// names an OpenShift ClusterOperator. It is empty otherwise.
func (l Line) ChangedOperator() string {
	if !l.Is(ConditionChange) {
		return ""
	}
	return operatorComponent.FindString(l.Message)
}

// program is the line's component without its namespace.
func (l Line) program() string { return l.Component[strings.LastIndex(l.Component, "/")+1:] }

// kubeletPrograms are the names under which distributions run the kubelet.
var kubeletPrograms = []string{kube.Kubelet, "kubenswrapper", "hyperkube", "k3s", "k3s-agent", "k0s", "kubelite"}

// IsFromKubelet reports whether a kubelet wrote the line. A kubelet's errors are mostly those of the pods that it runs.
func (l Line) IsFromKubelet() bool {
	return l.Pod == "" && slices.Contains(kubeletPrograms, l.program())
}

// IsFromAPIServer reports whether an API server wrote the line, which can be an aggregated one.
func (l Line) IsFromAPIServer() bool {
	return strings.Contains(l.program(), "apiserver") && !strings.Contains(l.program(), "operator")
}

// IsFromKubernetes reports whether Kubernetes' own control plane or a kubelet wrote the
// line. Their errors are mostly about what others have asked for.
func (l Line) IsFromKubernetes() bool {
	return kube.IsControlPlane(strings.TrimPrefix(l.program(), "openshift-")) || l.IsFromKubelet()
}
