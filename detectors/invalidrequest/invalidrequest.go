// Package invalidrequest provides the detector invalid-request-loop, which finds components
// that keep sending a request that can never succeed. The rule is in explain.txt.
//
// The patterns in this file count such requests in the audit log, and logs.go finds the same
// fault in pod logs. Start reading at newState, which joins the two.
package invalidrequest

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/sources"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

const (
	name     = "invalid-request-loop"
	expected = "A request that the server calls invalid is corrected or reported, and is not sent again unchanged."
)

// Detector is invalid-request-loop.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       sources.Need(sources.PodLogs),
	Thresholds: append(defaults.Thresholds(), podlog.APIErrorThreshold()),
	NewState:   newState,
}

var defaults = detectors.Persistence{MinRequests: 8, MinDuration: 4 * time.Minute, MinMinutes: 4, SlowMinutes: 12}

func newState(settings detectors.Settings) detectors.State {
	requests := detectors.Tally{
		Patterns: []*detectors.Pattern{invalidCreate, invalidOther},
		Rule:     settings.Persistence(),
		Describe: describe,
		Explains: []string{"not-found-loop", "get-storm", "list-storm"},
	}
	return sources.Join(requests.NewState(), sources.Others{PodLogs: podLogRule(settings).NewState()})
}

var (
	// invalid selects the requests that the API server would reject however often they were sent.
	invalid = detectors.All(
		detectors.Any(
			detectors.Code(http.StatusBadRequest),
			detectors.Code(http.StatusRequestEntityTooLarge),
			detectors.Code(http.StatusUnsupportedMediaType),
			detectors.Code(http.StatusUnprocessableEntity),
			kube.ServerErrorCausedByClient,
		),
		kube.OnResource,
		detectors.Not(kube.Relayed),
		// A dry run is sent in order to be validated.
		detectors.Parameter("dryRun").Is(""),
		detectors.Not(kube.StreamingList),
	)
	// invalidCreate counts creates by the prefix of their name, which is often generated anew
	// for each try, or is not logged at all.
	invalidCreate = &detectors.Pattern{
		Match:  detectors.All(invalid, detectors.Verb.Is("create")),
		Object: kube.CollectionFields(kube.NamePrefix),
	}
	// invalidOther counts the other verbs for each object.
	invalidOther = &detectors.Pattern{Match: invalid, Object: kube.ObjectFields()}
)

func describe(f *detectors.Finding, loops []detectors.Loop) {
	code := int(f.Targets[0].Code)
	f.Title = fmt.Sprintf("%s keeps sending requests for %s that cannot succeed", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and the API server answers %d %s: %s.%s",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), code, http.StatusText(code),
		wording.RequestRate(f), wording.ServerMessage(loops[0]))
	f.Expected = expected
	f.Fix = wording.Sentences(loops, func(loop detectors.Loop) string { return remedyFor(loop.Latest()) })
}

func remedyFor(latest *detectors.Request) string {
	switch {
	case kube.ResourceVersionTooLarge.Matches(latest):
		return "The client asks for a resourceVersion that the server's cache does not reach, as after an etcd restore. " +
			"On this error, list again without a resourceVersion; client-go does so from 1.19."
	case latest.Code == http.StatusRequestEntityTooLarge || kube.ObjectTooLarge.Matches(latest):
		return "The object has outgrown the limit of 3 MiB for a request, or etcd's default of 1.5 MiB. " +
			"Cap the list that keeps growing, or keep that data elsewhere."
	case latest.Code == http.StatusUnsupportedMediaType:
		return "Send a content type that the resource takes. Custom resources take neither protobuf nor strategic merge patches: " +
			"use JSON and a merge patch, or apply."
	case strings.Contains(latest.Message, "immutable"):
		return "The field cannot change once it is set. Keep its current value, or delete the object and create it anew."
	case strings.Contains(latest.Message, "denied the request"):
		return "An admission policy refuses this content. Change one of the two, and back off meanwhile."
	}
	return "Correct what the server's answer names, and treat it as a permanent error: report it in a condition, " +
		"and retry only when the input changes."
}
