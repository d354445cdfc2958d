package stuckfinalizer

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	finalizerPrefix = "finalizer/"
	apiPrefix       = "apiservice/"
	namespaceKind   = "Namespace"
)

// garbageCollectorFinalizers only wait for an object's dependents. What is stuck is then one of those.
var garbageCollectorFinalizers = []string{"foregroundDeletion", "orphan"}

// observeManifest records a manifest of an object that is in deletion and waits for something.
func (s *state) observeManifest(line podlog.Line) {
	object := line.Object
	if object.GetDeletionMicros() == 0 || line.Event.TimeMicros == 0 {
		return
	}
	fact := sightingOf(object)
	if fact.Blockers != "" || object.Kind == namespaceKind {
		key := podlog.Key{Component: object.Kind, Template: strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")}
		s.Add(key, line.Event, detectors.Note[sighting]{Fact: fact, Vital: true, Text: line.Message})
	}
}

// These capture a finalizer, a resource and an unreachable API from the messages of a namespace's conditions.
var (
	remainingFinalizer = regexp.MustCompile(`([^\s,]+) in \d+ resource instances`)
	remainingResource  = regexp.MustCompile(`([^\s,]+?)\.? has \d+ resource instances`)
	unreachableAPI     = regexp.MustCompile(`([a-z0-9.-]+)/(v\w+): `)
)

// protectsVolume reports whether a finalizer is one by which Kubernetes keeps a volume that is in use.
func protectsVolume(finalizer string) bool {
	return strings.HasPrefix(finalizer, "kubernetes.io/") && strings.HasSuffix(finalizer, "-protection")
}

// sightingOf reads what a deletion waits for from an object's finalizers and conditions.
func sightingOf(object *auditsiftv1.Object) sighting {
	finalizers := slices.Clone(object.Finalizers)
	var blockers, resources []string
	for _, c := range object.Conditions {
		if c.Status != "True" {
			continue
		}
		for _, match := range remainingFinalizer.FindAllStringSubmatch(c.Message, -1) {
			finalizers = append(finalizers, match[1])
		}
		for _, match := range remainingResource.FindAllStringSubmatch(c.Message, -1) {
			resources = append(resources, match[1])
		}
		if c.Type == "NamespaceDeletionDiscoveryFailure" {
			for _, match := range unreachableAPI.FindAllStringSubmatch(c.Message, -1) {
				blockers = append(blockers, apiPrefix+match[2]+"."+match[1])
			}
		}
	}
	// A volume's other finalizers wait until nothing uses it.
	if index := slices.IndexFunc(object.Finalizers, protectsVolume); index >= 0 {
		finalizers = object.Finalizers[index : index+1]
	}
	for _, finalizer := range finalizers {
		if !slices.Contains(garbageCollectorFinalizers, finalizer) {
			blockers = append(blockers, finalizerPrefix+finalizer)
		}
	}
	if blockers == nil && object.Kind == namespaceKind {
		blockers = []string{unknownBlocker}
	}
	slices.Sort(blockers)
	blockers = slices.Compact(blockers)
	return sighting{Since: object.DeletionMicros, Blockers: strings.Join(blockers, " "), Remaining: strings.Join(resources, ", ")}
}

// observeRequest records the namespace controller's requests for a namespace. That controller
// reads a namespace only while it is being deleted.
func (s *state) observeRequest(event *detectors.Event) {
	r := event.Request
	if r.Resource != "namespaces" || r.Name == "" || r.Component != "kube-system/namespace-controller" {
		return
	}
	var note detectors.Note[sighting]
	switch {
	case r.Code == http.StatusNotFound, r.Subresource == "finalize" && r.Code == http.StatusOK:
		note = detectors.Note[sighting]{Fact: sighting{Done: true}, Vital: true}
	case r.Code != http.StatusOK:
		return
	case r.Subresource == "status" && len(r.RequestBody) > 0:
		note = detectors.Note[sighting]{Fact: sightingInBody(r.RequestBody), Vital: true}
	}
	s.Add(podlog.Key{Component: namespaceKind, Template: r.Name}, event, note)
}

// sightingInBody reads the body of a write of a namespace's status. It returns an empty sighting if the body shows no deletion.
func sightingInBody(body []byte) sighting {
	var namespace struct {
		Metadata struct {
			Deleted time.Time `json:"deletionTimestamp"`
		} `json:"metadata"`
		Status struct {
			Conditions []*auditsiftv1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := json.Unmarshal(body, &namespace); err != nil {
		return sighting{}
	}
	deleted, conditions := namespace.Metadata.Deleted, namespace.Status.Conditions
	if deleted.Unix() <= 0 || slices.Contains(conditions, nil) {
		return sighting{}
	}
	return sightingOf(&auditsiftv1.Object{Kind: namespaceKind, DeletionMicros: deleted.UnixMicro(), Conditions: conditions})
}
