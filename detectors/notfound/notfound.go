// Package notfound finds components that keep asking for what is absent.
package notfound

import (
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/internal/sources"
	"github.com/auditsift/auditsift/detectors/kit/kube"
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
	Name: name,
	Doc:  doc,
	Need: kube.WithOmission(sources.Need(sources.Quoted), kube.OmittedDiscovery),
	Thresholds: append(detectors.Persistence{
		MinRequests: 8,
		MinDuration: 10 * time.Minute,
		MinMinutes:  4,
		SlowMinutes: 12,
	}.Thresholds(), podlog.QuotedThreshold),
	StateVersion: 1,
	NewState: func(settings detectors.Settings) detectors.State {
		return sources.Join(detectors.CountLoops(settings, describe, absentObject, absentAPI, absentAPIPath), nil, inLogs(settings))
	},
}

var (
	notFound     = detectors.Code(http.StatusNotFound)
	onCollection = detectors.Verb.Is("list", "watch", "deletecollection")
	// A proxy passes on its backend's 404 in the same words.
	notServed = detectors.All(detectors.Message.Contains("could not find the requested resource"), detectors.Subresource.Is(""))

	absentObject = detectors.Pattern{
		Match: detectors.All(notFound, kube.OnResource, detectors.Not(onCollection), detectors.Not(notServed)),
		// Without the version, those who read through a newer one would excuse a
		// client of one that is gone.
		Object: []detectors.Field{detectors.APIGroup, detectors.APIVersion, detectors.Resource, detectors.Subresource, detectors.Namespace, detectors.Name},
		Unless: detectors.All(detectors.Succeeded(), kube.OnResource),
	}
	// An API that is gone is one target, whatever names are asked of it.
	absentAPI = detectors.Pattern{
		Match:  detectors.All(notFound, kube.OnResource),
		Object: []detectors.Field{detectors.APIGroup, detectors.APIVersion, detectors.Resource},
		Unless: detectors.All(detectors.Succeeded(), kube.OnResource),
	}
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
