// Package createconflict finds components that keep creating what exists.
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
	Thresholds:   detectors.Persistence{MinRequests: 8, MinDuration: 10 * time.Second, SlowMinutes: 12}.Thresholds(),
	StateVersion: 1,
	NewState: func(settings detectors.Settings) detectors.State {
		return detectors.Tally{
			Patterns: []*detectors.Pattern{alreadyExists}, Rule: settings.Persistence(), Describe: describe,
			Explains: []string{"write-loop", "get-storm", "list-storm"},
		}.NewState()
	},
}

var alreadyExists = &detectors.Pattern{
	Match: detectors.All(
		detectors.Code(http.StatusConflict),
		detectors.Verb.Is("create"),
		// Some logs keep only the code. A binding or an eviction conflicts for
		// other reasons.
		detectors.Reason.Is("AlreadyExists", ""),
		detectors.Subresource.Is(""),
		detectors.Not(detectors.CreatedName.Is("")),
		detectors.Not(detectors.Message.Contains("object is being deleted")),
	),
	Object: []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Namespace, detectors.CreatedName},
	Unless: detectors.All(detectors.Verb.Is("create", "delete"), detectors.Succeeded(), detectors.Subresource.Is("")),
}

func describe(f *detectors.Finding, _ []detectors.Loop) {
	things, plural := wording.ObjectKinds(f.Targets)
	exist := "exists"
	if plural {
		exist = "exist"
	}
	f.Title = fmt.Sprintf("%s keeps creating %s that already %s", wording.ShortComponent(f.Component), things, exist)
	f.Actual = fmt.Sprintf("%s sends creates for %s, and the API server answers each 409 AlreadyExists: %s. "+
		"Each one goes through admission and a storage transaction, and changes nothing.",
		f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "An object is created once, when it is missing. After that no create is sent."
	f.Fix = "Watch the object with an informer, and create it only when the cache does not have it. " +
		"Where a watch is too much, GET it first, and at a slow pace."
}
