package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

type containerStatus struct {
	Name      string         `json:"name"`
	Restarts  int64          `json:"restartCount"`
	State     containerState `json:"state"`
	LastState containerState `json:"lastState"`
}

type containerState struct {
	Waiting struct {
		Reason string `json:"reason"`
	} `json:"waiting"`
	Running struct {
		Started string `json:"startedAt"`
	} `json:"running"`
	Terminated *struct {
		ExitCode int32  `json:"exitCode"`
		Reason   string `json:"reason"`
		Message  string `json:"message"`
		Started  string `json:"startedAt"`
		Finished string `json:"finishedAt"`
	} `json:"terminated"`
}

// readPod emits a Pod with the restarts of its containers. It takes nothing from the containers' spec,
// whose environment can hold credentials.
func readPod(d *Decoder, m *manifest) {
	var spec struct {
		Node    string `json:"nodeName"`
		Account string `json:"serviceAccountName"`
	}
	var status struct {
		Containers     []containerStatus `json:"containerStatuses"`
		InitContainers []containerStatus `json:"initContainerStatuses"`
	}
	parseJSON(m.Spec, &spec) // What is missing stays unknown.
	if m.Status != nil && !parseJSON(m.Status, &status) {
		d.skip(Malformed, m.line)
		return
	}
	object := m.object()
	object.ServiceAccount = validName(spec.Account)
	var details []string
	for _, container := range capped(slices.Concat(status.Containers, status.InitContainers)) {
		restarts := container.restarts()
		if restarts == nil {
			continue
		}
		object.Restarts = append(object.Restarts, restarts)
		object.ChangedMicros = max(object.ChangedMicros, restarts.FinishedMicros, restarts.RunningSinceMicros)
		detail := fmt.Sprintf("container %s has restartCount %d and last exited with code %d (%s)",
			restarts.Container, restarts.Count, restarts.ExitCode, restarts.Reason)
		if restarts.BackingOff {
			detail += ", and is in CrashLoopBackOff"
		}
		details = append(details, detail)
	}
	log := &auditsiftv1.LogLine{Namespace: object.Namespace, Pod: object.Name, Node: validName(spec.Node), Object: object}
	d.emitObjectState(m, log, strings.Join(details, "; "))
}

// restarts returns nil for a container that has never been restarted, or has since finished its work.
func (c containerStatus) restarts() *auditsiftv1.ContainerRestarts {
	ended := c.State.Terminated
	hasCompleted := ended != nil && ended.ExitCode == 0 && ended.Reason == "Completed"
	if c.Restarts == 0 || hasCompleted {
		return nil
	}
	restarts := &auditsiftv1.ContainerRestarts{
		Container: validName(c.Name), Count: c.Restarts, BackingOff: c.State.Waiting.Reason == "CrashLoopBackOff",
		RunningSinceMicros: parseMicros(c.State.Running.Started),
	}
	if last := cmp.Or(c.State.Terminated, c.LastState.Terminated); last != nil {
		restarts.ExitCode = last.ExitCode
		restarts.Reason = validName(last.Reason)
		restarts.Message = redactManifestText(last.Message)
		restarts.StartedMicros = parseMicros(last.Started)
		restarts.FinishedMicros = parseMicros(last.Finished)
	}
	return restarts
}
