// Package updateconflict provides the detector update-conflict-loop, which finds
// components that keep retrying an update that conflicts, and never get it through.
// The rule is in explain.txt, and the pattern conflict carries it out.
package updateconflict

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is update-conflict-loop.
var Detector = &detectors.Detector{
	Name:       "update-conflict-loop",
	Doc:        doc,
	Need:       detectors.NeedAuditLog(),
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

var defaults = detectors.Persistence{MinRequests: 8, MinDuration: 4 * time.Minute, MinMinutes: 4, SlowMinutes: 12}

func newState(settings detectors.Settings) detectors.State {
	return detectors.Tally{
		Patterns: []*detectors.Pattern{conflict},
		Rule:     settings.Persistence(),
		Describe: describe,
		Explains: []string{"get-storm", "list-storm"},
	}.NewState()
}

var write = detectors.Verb.Is("update", "patch")

// conflict counts one component's writes to one object that are answered 409 Conflict.
var conflict = &detectors.Pattern{
	Match:  detectors.All(detectors.Code(http.StatusConflict), write, kube.OnResource),
	Object: kube.ObjectFields(),
	// The group includes the caller, so that only the component's own successful
	// writes end its loop. Other components' writes are what it conflicts with.
	Group:  kube.ObjectFields(detectors.Caller),
	Unless: detectors.All(write, detectors.Succeeded()),
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	kinds, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keeps failing to update %s because of a conflict", wording.ShortComponent(f.Component), kinds)
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and the API server answers each 409 Conflict: %s, with no success in between.%s",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f), wording.ServerMessage(loops[0]))
	f.Expected = "After a conflict a component reads the object again, and its next write succeeds."
	f.Fix = wording.Sentences(loops, remedy)
}

func remedy(loop detectors.Loop) string {
	switch message := loop.Latest().Message; {
	case strings.Contains(message, "Apply failed"):
		return "Another field manager owns a field that this one applies. Leave the field out, or apply with force if this " +
			"component should own it."
	case strings.Contains(message, "UID in precondition"):
		return "The object was deleted and made again, and the component still holds the old one. Drop that copy when the UID changes."
	}
	return "The component retries from a stale copy. Read the object again inside the retry, as retry.RetryOnConflict expects, " +
		"and check that the cache it reads from still gets updates. A patch without a resourceVersion cannot conflict."
}
