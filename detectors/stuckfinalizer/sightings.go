package stuckfinalizer

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	finalizerPrefix = "finalizer/"
	apiPrefix       = "apiservice/"
	namespaceKind   = "Namespace"
)

// waitingForOthers are the garbage collector's finalizers. What is stuck is one of the object's dependents.
var waitingForOthers = []string{"foregroundDeletion", "orphan"}

func (s *state) takeManifest(line podlog.Line) {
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

// How a namespace's conditions list what it waits for.
var (
	heldBy      = regexp.MustCompile(`([^\s,]+) in \d+ resource instances`)
	remaining   = regexp.MustCompile(`([^\s,]+?)\.? has \d+ resource instances`)
	unreachable = regexp.MustCompile(`([a-z0-9.-]+)/(v\w+): `)
)

func protectsVolume(finalizer string) bool {
	return strings.HasPrefix(finalizer, "kubernetes.io/") && strings.HasSuffix(finalizer, "-protection")
}

func sightingOf(object *auditsiftv1.Object) sighting {
	finalizers := slices.Clone(object.Finalizers)
	var blockers, resources []string
	for _, c := range object.Conditions {
		if c.Status != "True" {
			continue
		}
		for _, match := range heldBy.FindAllStringSubmatch(c.Message, -1) {
			finalizers = append(finalizers, match[1])
		}
		for _, match := range remaining.FindAllStringSubmatch(c.Message, -1) {
			resources = append(resources, match[1])
		}
		if c.Type == "NamespaceDeletionDiscoveryFailure" {
			for _, match := range unreachable.FindAllStringSubmatch(c.Message, -1) {
				blockers = append(blockers, apiPrefix+match[2]+"."+match[1])
			}
		}
	}
	// A volume's other finalizers wait until nothing uses it.
	if index := slices.IndexFunc(object.Finalizers, protectsVolume); index >= 0 {
		finalizers = object.Finalizers[index : index+1]
	}
	for _, finalizer := range finalizers {
		if !slices.Contains(waitingForOthers, finalizer) {
			blockers = append(blockers, finalizerPrefix+finalizer)
		}
	}
	if blockers == nil && object.Kind == namespaceKind {
		blockers = []string{unknownBlocker}
	}
	slices.Sort(blockers)
	return sighting{Since: object.DeletionMicros, Blockers: strings.Join(slices.Compact(blockers), " "), Remaining: strings.Join(resources, ", ")}
}

// takeRequest follows the namespace controller, which reads a namespace only while that is being deleted.
func (s *state) takeRequest(event *detectors.Event) {
	r := event.Request
	if r.Resource != "namespaces" || r.Name == "" || r.Component != "kube-system/namespace-controller" {
		return
	}
	var note detectors.Note[sighting]
	switch {
	case r.Code == http.StatusNotFound, r.Subresource == "finalize" && r.Code == http.StatusOK:
		note.Fact.Done, note.Vital = true, true
	case r.Code != http.StatusOK:
		return
	case r.Subresource == "status" && len(r.RequestBody) > 0:
		note.Fact, note.Vital = sightingIn(r.RequestBody), true
	}
	s.Add(podlog.Key{Component: namespaceKind, Template: r.Name}, event, note)
}

func sightingIn(body []byte) sighting {
	var namespace struct {
		Metadata struct {
			Deleted time.Time `json:"deletionTimestamp"`
		} `json:"metadata"`
		Status struct {
			Conditions []*auditsiftv1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if json.Unmarshal(body, &namespace) != nil || namespace.Metadata.Deleted.Unix() <= 0 || slices.Contains(namespace.Status.Conditions, nil) {
		return sighting{}
	}
	return sightingOf(&auditsiftv1.Object{Kind: namespaceKind, DeletionMicros: namespace.Metadata.Deleted.UnixMicro(), Conditions: namespace.Status.Conditions})
}
