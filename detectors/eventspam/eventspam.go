// Package eventspam provides the detector event-spam, which finds components that
// flood the cluster with Events about one object. The rule is in explain.txt. Start
// reading at newState.
package eventspam

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is event-spam.
var Detector = &detectors.Detector{
	Name:       "event-spam",
	Doc:        doc,
	Need:       kube.WithOmission(detectors.NeedAuditLog(), kube.OmittedCoreEvents),
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

var defaults = detectors.Persistence{MinRequests: 60, MinDuration: 3 * time.Minute, MinMinutes: 8, PerMinute: 6, MaxPause: 5 * time.Minute}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	// The rate is for each pod or node, because every node writes its own Events about a name such as kube-proxy.
	perInstance := rule.AtPace(rule.PerMinute)
	return detectors.Tally{
		Patterns: []*detectors.Pattern{eventWrite},
		Rule:     rule,
		Judge:    func(group detectors.Group) []detectors.Loop { return perInstance.Together(group.Loops) },
		Describe: describe,
		Ordinary: true,
		Timeless: true,
	}.NewState()
}

// involvedObject is the name of the object that an Event is about, followed by ".*".
// That matches the names of all its Events, because a recorder names an Event by
// the object, a dot and the time in hexadecimal.
var involvedObject = detectors.NewField(involvedObjectJQ, readInvolvedObject).ShownAs(detectors.Name)

// involvedObjectJQ does in a reproduce command what readInvolvedObject does here.
const involvedObjectJQ = `(.objectRef.name // "" | select(test("[.][0-9a-f]+$")) | sub("[.][0-9a-f]+$"; ""))` +
	` // (.requestObject | objects | .involvedObject.name // .regarding.name) // .objectRef.name // ""` +
	` | if . == "" then . else . + ".*" end`

func readInvolvedObject(r *detectors.Request) string {
	withoutTime := strings.TrimRight(r.Name, "0123456789abcdef")
	name, endsInDot := strings.CutSuffix(withoutTime, ".")
	if !endsInDot || withoutTime == r.Name {
		var event struct{ InvolvedObject, Regarding struct{ Name string } }
		_ = json.Unmarshal(r.RequestBody, &event) // Without a body, the Event's own name has to do.
		name = cmp.Or(event.InvolvedObject.Name, event.Regarding.Name, r.Name)
	}
	if name == "" {
		return ""
	}
	return name + ".*"
}

// eventWrite counts one component's writes of Events about one object. It leaves out
// the workload controllers, which rightly report on each pod of a Job or ReplicaSet.
var eventWrite = &detectors.Pattern{
	Match: detectors.All(
		kube.OnEvents,
		detectors.Verb.Is("create", "update", "patch"),
		detectors.Succeeded(),
		detectors.Not(involvedObject.Is("")),
	),
	Callers: func(caller string) bool { return !kube.IsWorkloadController(caller) },
	Object:  []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Namespace, involvedObject},
	Group:   []detectors.Field{detectors.Caller, detectors.Namespace, involvedObject},
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	objects := wording.List(wording.Distinct(loops, objectName), 3)
	f.Title = fmt.Sprintf("%s floods the cluster with Events about %s", wording.ShortComponent(f.Component), objects)
	f.Actual = fmt.Sprintf("%s writes Events about %s: %s. Each is a write to etcd, and they bury the Events that matter.",
		f.Component, objects, wording.RequestRate(f))
	f.Expected = "An Event marks a change, and repeats of it are folded into one."
	f.Fix = "Record the Event when the state changes, not on every reconcile."
	if loops[0].Get(detectors.Verb) == "create" {
		f.Fix += " Use one EventRecorder from client-go for the life of the process: it folds repeats into one Event, " +
			"and limits their rate."
	} else {
		f.Fix += " The repeats are folded into one Event but not limited: check the recorder's CorrelatorOptions."
	}
}

// objectName returns "namespace/name" of the object that a loop's Events are about.
func objectName(loop detectors.Loop) string {
	name := strings.TrimSuffix(loop.Get(involvedObject), ".*")
	return strings.TrimPrefix(loop.Get(detectors.Namespace)+"/"+name, "/")
}
