// Package podlog is what the detectors of pod logs share. A pod log holds thousands of
// errors that mean nothing, and this package tells a fault from them: it is one
// component's own, it outlasts any install or outage, and it is still going on.
//
// A detector of a repeated message is a [Rule]. One that weighs a few rare lines keeps them in [Stories].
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

// Line is a log line, or an object of a manifest.
type Line struct {
	*auditsiftv1.LogLine
	Event *detectors.Event
	Signs logline.Signs
}

// signs are the kinds of message that a log line is.
var signs = detectors.NewFact(detectors.LogLines, func(event *detectors.Event) logline.Signs {
	return logline.SignsOf(event.Log)
})

// LineOf takes an event that is no request.
func LineOf(pass *detectors.Pass, event *detectors.Event) Line {
	return Line{LogLine: event.Log, Event: event, Signs: signs.Of(pass, event)}
}

// IsWritten reports whether a running program wrote the line. A test's output and a manifest only quote others.
func IsWritten(line *auditsiftv1.LogLine) bool {
	return line != nil && line.Object == nil && line.Test == "" && line.Component != ""
}

// Need is met by any program's log.
func Need() detectors.Need {
	return detectors.Need{
		What: "pod logs",
		Advice: "Add a must-gather, a support bundle or the output of kubectl cluster-info dump --all-namespaces, " +
			"or have a shipper send pod logs.",
		Met: func(event *detectors.Event) bool { return IsWritten(event.Log) },
	}
}

// Instance tells one running copy of a component from another.
func (l Line) Instance() string { return cmp.Or(l.Pod, l.Node) }

// Find returns the parts of one of the line's signs.
func (l Line) Find(sign logline.Signs) logline.Parts { return logline.Find(sign, l.Message) }

// objectName is a quoted name, or a namespace and name that are no part of a URL.
var objectName = regexp.MustCompile(`(?:^|[\s"'\[{=(])(?:[A-Z]\w+/)?([a-z0-9][a-z0-9.-]*/[a-z0-9][\w.-]*\w)(?:$|[\s"'\\\]},):])|["']([\w.-]+)\\*["']`)

// About names the object that a line is about, as well as it shows. It can be empty.
func (l Line) About() string {
	if l.Subject != "" {
		return l.Subject
	}
	const opening = 300
	if match := objectName.FindStringSubmatch(l.Message[:min(len(l.Message), opening)]); match != nil {
		return cmp.Or(match[1], match[2])
	}
	return ""
}

var operatorName = regexp.MustCompile(`clusteroperator/[a-z0-9][a-z0-9-]*`)

// ChangedOperator is the component of the ClusterOperator whose change of condition a line reports, or empty.
func (l Line) ChangedOperator() string {
	if !l.Signs.Any(logline.ConditionChange) {
		return ""
	}
	return operatorName.FindString(l.Message)
}

func (l Line) program() string { return l.Component[strings.LastIndex(l.Component, "/")+1:] }

// IsFromKubelet reports whether a node's agent wrote the line. Its errors are those of the pods that it runs.
func (l Line) IsFromKubelet() bool {
	return l.Pod == "" && slices.Contains([]string{kube.Kubelet, "kubenswrapper", "hyperkube", "k3s", "k3s-agent", "k0s", "kubelite"}, l.program())
}

// IsFromAPIServer reports whether an API server wrote the line.
func (l Line) IsFromAPIServer() bool {
	return strings.Contains(l.program(), "apiserver") && !strings.Contains(l.program(), "operator")
}

// IsFromStock reports whether Kubernetes' own control plane, or a kubelet, wrote the line.
func (l Line) IsFromStock() bool {
	return kube.IsControlPlane(strings.TrimPrefix(l.program(), "openshift-")) || l.IsFromKubelet()
}
