// Package eventspam finds components that flood the cluster with Events.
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
	Thresholds: detectors.Persistence{MinRequests: 60, MinDuration: 3 * time.Minute, MinMinutes: 8, PerMinute: 6, MaxPause: 5 * time.Minute}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := settings.Persistence()
		// Each node has Events of its own under a name such as kube-proxy.
		judge := func(group detectors.Group) []detectors.Loop { return rule.AtPace(rule.PerMinute).Together(group.Loops) }
		return detectors.Tally{Patterns: []*detectors.Pattern{write}, Rule: rule, Judge: judge, Describe: describe, Ordinary: true, Timeless: true}.NewState()
	},
}

// about is the name of the object that an Event is about, and ".*". Recorders name
// an Event by that object and the time in hexadecimal.
var about = detectors.NewField(`(.objectRef.name // "" | select(test("[.][0-9a-f]+$")) | sub("[.][0-9a-f]+$"; ""))`+
	` // (.requestObject | objects | .involvedObject.name // .regarding.name) // .objectRef.name // "" | if . == "" then . else . + ".*" end`, readAbout).ShownAs(detectors.Name)

func readAbout(r *detectors.Request) string {
	rest := strings.TrimRight(r.Name, "0123456789abcdef")
	name, isUsual := strings.CutSuffix(rest, ".")
	if !isUsual || rest == r.Name {
		var event struct{ InvolvedObject, Regarding struct{ Name string } }
		_ = json.Unmarshal(r.RequestBody, &event) // Without a body, the Event's own name has to do.
		name = cmp.Or(event.InvolvedObject.Name, event.Regarding.Name, r.Name)
	}
	if name == "" {
		return ""
	}
	return name + ".*"
}

var write = &detectors.Pattern{
	Match:   detectors.All(kube.OnEvents, detectors.Verb.Is("create", "update", "patch"), detectors.Succeeded(), detectors.Not(about.Is(""))),
	Callers: func(caller string) bool { return !kube.IsWorkloadController(caller) },
	Object:  []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Namespace, about},
	Group:   []detectors.Field{detectors.Caller, detectors.Namespace, about},
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	objects := wording.List(wording.Distinct(loops, func(loop detectors.Loop) string {
		return strings.TrimPrefix(loop.Get(detectors.Namespace)+"/"+strings.TrimSuffix(loop.Get(about), ".*"), "/")
	}), 3)
	f.Title = fmt.Sprintf("%s floods the cluster with Events about %s", wording.ShortComponent(f.Component), objects)
	f.Actual = fmt.Sprintf("%s writes Events about %s: %s. Each is a write to etcd, and they bury the Events that matter.", f.Component, objects, wording.RequestRate(f))
	f.Expected = "An Event marks a change, and repeats of it are folded into one."
	f.Fix = "Record the Event when the state changes, not on every reconcile."
	if loops[0].Get(detectors.Verb) == "create" {
		f.Fix += " Use one EventRecorder from client-go for the life of the process: it folds repeats into one Event, and limits their rate."
	} else {
		f.Fix += " The repeats are folded into one Event but not limited: check the recorder's CorrelatorOptions."
	}
}
