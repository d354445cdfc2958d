// Package updateconflict finds components that retry a conflicting write in vain.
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
	Thresholds: detectors.Persistence{MinRequests: 8, MinDuration: 4 * time.Minute, MinMinutes: 4, SlowMinutes: 12}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		return detectors.Tally{Patterns: []*detectors.Pattern{conflict}, Rule: settings.Persistence(), Describe: describe, Explains: []string{"get-storm", "list-storm"}}.NewState()
	},
}

var (
	write    = detectors.Verb.Is("update", "patch")
	conflict = &detectors.Pattern{
		Match:  detectors.All(detectors.Code(http.StatusConflict), write, kube.OnResource),
		Object: kube.ObjectFields(),
		// The writes of others are what it conflicts with, so only its own excuse it.
		Group:  kube.ObjectFields(detectors.Caller),
		Unless: detectors.All(write, detectors.Succeeded()),
	}
)

func describe(f *detectors.Finding, loops []detectors.Loop) {
	things, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keeps failing to update %s because of a conflict", wording.ShortComponent(f.Component), things)
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and the API server answers each 409 Conflict: %s, with no success in between.%s",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f), wording.ServerMessage(loops[0]))
	f.Expected = "After a conflict a component reads the object again, and its next write succeeds."
	f.Fix = wording.Sentences(loops, remedy)
}

func remedy(loop detectors.Loop) string {
	switch message := loop.Latest().Message; {
	case strings.Contains(message, "Apply failed"):
		return "Another field manager owns a field that this one applies. Leave the field out, or apply with force if this component should own it."
	case strings.Contains(message, "UID in precondition"):
		return "The object was deleted and made again, and the component still holds the old one. Drop that copy when the UID changes."
	}
	return "The component retries from a stale copy. Read the object again inside the retry, as retry.RetryOnConflict expects, " +
		"and check that the cache it reads from still gets updates. A patch without a resourceVersion cannot conflict."
}
