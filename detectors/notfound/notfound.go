// Package notfound provides the detector not-found-loop, which finds components that keep
// asking for an object or an API that does not exist. The rule is in explain.txt.
//
// The patterns in this file count such requests in the audit log, and logs.go finds the same
// fault in pod logs. Start reading at newState, which joins the two.
package notfound

import (
	_ "embed"
	"fmt"
	"net/http"
	"slices"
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
	name = "not-found-loop"

	expected     = "A component learns once that something is absent, and does not ask again until that changes."
	watchInstead = "Watch the object with an informer and look in its cache first: " +
		"send a read, update or delete only if the cache has it."
	checkDiscovery = "check discovery at start-up and use a version that the cluster serves, or turn the feature off while there is none."
)

// Detector is not-found-loop.
var Detector = &detectors.Detector{
	Name:         name,
	Doc:          doc,
	Need:         kube.WithOmission(sources.Need(sources.PodLogs), kube.OmittedDiscovery),
	Thresholds:   append(defaults.Thresholds(), podlog.APIErrorThreshold()),
	StateVersion: 1,
	NewState:     newState,
}

var defaults = detectors.Persistence{MinRequests: 8, MinDuration: 10 * time.Minute, MinMinutes: 4, SlowMinutes: 12}

func newState(settings detectors.Settings) detectors.State {
	requests := detectors.CountLoops(settings, describe, absentObject, absentAPI, absentAPIPath)
	return sources.Join(requests, sources.Others{PodLogs: podLogRule(settings).NewState()})
}

var (
	notFound     = detectors.Code(http.StatusNotFound)
	onCollection = detectors.Verb.Is("list", "watch", "deletecollection")
	// notServed selects a 404 for a whole API. It leaves out subresources, because a proxy
	// passes on its backend's 404 in the same words.
	notServed = detectors.All(detectors.Message.Contains("could not find the requested resource"), detectors.Subresource.Is(""))

	// absentObject counts the 404s for one object, until anyone's request finds it.
	absentObject = detectors.Pattern{
		Match: detectors.All(notFound, kube.OnResource, detectors.Not(onCollection), detectors.Not(notServed)),
		// The API version counts. Otherwise a client that finds the object through a newer
		// version would excuse a client of a version that is gone.
		Object: []detectors.Field{
			detectors.APIGroup, detectors.APIVersion, detectors.Resource, detectors.Subresource, detectors.Namespace, detectors.Name,
		},
		Unless: detectors.All(detectors.Succeeded(), kube.OnResource),
	}
	// absentAPI counts the other 404s on a resource as one loop, whatever names are asked for.
	absentAPI = detectors.Pattern{
		Match:  detectors.All(notFound, kube.OnResource),
		Object: []detectors.Field{detectors.APIGroup, detectors.APIVersion, detectors.Resource},
		Unless: detectors.All(detectors.Succeeded(), kube.OnResource),
	}
	// absentAPIPath counts the 404s for an API's discovery document.
	absentAPIPath = detectors.Pattern{
		Match:  detectors.All(notFound, detectors.Path.Under("/api", "/apis")),
		Object: []detectors.Field{detectors.Path},
		Unless: detectors.All(detectors.Resource.Is(""), detectors.Succeeded()),
	}
)

func describe(f *detectors.Finding) {
	isObject := func(t *detectors.Target) bool { return t.Name+t.Namespace != "" }
	objects := slices.DeleteFunc(slices.Clone(f.Targets), func(t *detectors.Target) bool { return !isObject(t) })
	apis := slices.DeleteFunc(slices.Clone(f.Targets), isObject)

	what := "an API that is not served"
	if isObject(f.Targets[0]) {
		kinds, plural := wording.ObjectKinds(objects)
		switch {
		case f.Targets[0].Name == "":
			what = "a namespace that does not exist"
		case plural:
			what = kinds + " that do not exist"
		default:
			what = kinds + " that does not exist"
		}
	}
	f.Title = fmt.Sprintf("%s keeps asking for %s", wording.ShortComponent(f.Component), what)
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and the API server answers each 404 NotFound: %s.",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = expected

	var fixes []string
	if len(objects) > 0 {
		fixes = append(fixes, watchInstead)
	}
	if len(apis) > 0 {
		fixes = append(fixes, "For "+wording.Objects(apis)+", "+checkDiscovery)
	}
	f.Fix = strings.Join(fixes, " ")
}
