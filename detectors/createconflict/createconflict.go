// Package createconflict provides the detector create-conflict-loop, which finds
// components that keep creating objects that already exist.
//
// It is the simplest kind of detector, and a good one to copy: one pattern says
// which requests to count, and describe words the finding. The rule is in explain.txt.
package createconflict

import (
	_ "embed"
	"fmt"
	"net/http"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is create-conflict-loop.
var Detector = &detectors.Detector{
	Name:         "create-conflict-loop",
	Doc:          doc,
	Need:         detectors.NeedAuditLog(),
	Thresholds:   defaults.Thresholds(),
	StateVersion: 1,
	NewState:     newState,
}

var defaults = detectors.Persistence{MinRequests: 8, MinDuration: 10 * time.Second, SlowMinutes: 12}

func newState(settings detectors.Settings) detectors.State {
	return detectors.Tally{
		Patterns: []*detectors.Pattern{alreadyExists},
		Rule:     settings.Persistence(),
		Describe: describe,
		Explains: []string{"write-loop", "get-storm", "list-storm"},
	}.NewState()
}

// alreadyExists counts the creates of one object that are answered 409 AlreadyExists.
var alreadyExists = &detectors.Pattern{
	Match: detectors.All(
		detectors.Code(http.StatusConflict),
		detectors.Verb.Is("create"),
		// Some logs keep only the status code, so an empty reason counts too.
		detectors.Reason.Is("AlreadyExists", ""),
		// A binding or an eviction is also a create, but conflicts for other reasons.
		detectors.Subresource.Is(""),
		detectors.Not(detectors.CreatedName.Is("")),
		detectors.Not(detectors.Message.Contains("object is being deleted")),
	),
	Object: []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Namespace, detectors.CreatedName},
	// If anyone creates or deletes the object meanwhile, the attempts were not in vain.
	Unless: detectors.All(detectors.Verb.Is("create", "delete"), detectors.Succeeded(), detectors.Subresource.Is("")),
}

func describe(f *detectors.Finding, _ []detectors.Loop) {
	kinds, plural := wording.ObjectKinds(f.Targets)
	exist := "exists"
	if plural {
		exist = "exist"
	}
	f.Title = fmt.Sprintf("%s keeps creating %s that already %s", wording.ShortComponent(f.Component), kinds, exist)
	f.Actual = fmt.Sprintf("%s sends creates for %s, and the API server answers each 409 AlreadyExists: %s. "+
		"Each one goes through admission and a storage transaction, and changes nothing.",
		f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "An object is created once, when it is missing. After that no create is sent."
	f.Fix = "Watch the object with an informer, and create it only when the cache does not have it. " +
		"Where a watch is too much, GET it first, and at a slow pace."
}
