// Package stuckfinalizer finds objects and namespaces that stay in deletion.
package stuckfinalizer

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is stuck-finalizer.
var Detector = &detectors.Detector{
	Name: "stuck-finalizer",
	Doc:  doc,
	Need: detectors.Need{
		What:   "manifests or audit events",
		Advice: "Add a must-gather or a support bundle, or the output of kubectl get namespaces -o yaml beside some logs.",
		Met:    func(event *detectors.Event) bool { return event.Request != nil || event.Log.GetObject() != nil },
	},
	Thresholds: []detectors.Threshold{detectors.DurationThreshold("minDuration", 10*time.Minute, "how long a deletion must have lasted, past any grace period")},
	NewState: func(settings detectors.Settings) detectors.State {
		s := &state{minDuration: settings.Duration("minDuration")}
		s.Take, s.TakeRequest, s.Requests = s.takeManifest, s.takeRequest, detectors.Verb.Is("get", "update").Kinds()
		return s
	},
}

// state has a story for each object in deletion. A key's Component is the object's kind, and its Template the object.
type state struct {
	podlog.Stories[sighting]

	minDuration time.Duration
}

// sighting is a record that shows an object in deletion.
type sighting struct {
	// Since is when its grace period ended, or 0 if the record does not say.
	Since int64 `json:"since,omitempty"`
	// Blockers are the components that it waits for, with a space between them.
	Blockers string `json:"blockers,omitempty"`
	// Remaining are a namespace's resources that still have objects.
	Remaining string `json:"remaining,omitempty"`
	// Done is set if the record shows that the deletion has ended.
	Done bool `json:"done,omitempty"`
}

type entry = detectors.Entry[sighting]

// stuck is one object that has been in deletion for too long.
type stuck struct {
	kind, name, remaining string
	lasted                time.Duration
	shownBy               []entry
}

// unknownBlocker is for a namespace whose conditions the input does not have.
const unknownBlocker = finalizerPrefix + "unknown"

func (s *state) Report(pass *detectors.Pass) {
	if reason, advice := s.blindSpot(); reason != "" && pass.BlindSpot != nil {
		pass.BlindSpot(reason, advice)
	}
	pass.Overflowed(s.Dropped)
	byBlocker := map[string][]stuck{}
	for _, story := range s.InOrder() {
		object, blockers := s.judge(story)
		for _, blocker := range blockers {
			byBlocker[blocker] = append(byBlocker[blocker], object)
		}
	}
	for blocker, objects := range byBlocker {
		pass.Report(describe(blocker, objects))
	}
}

// blindSpot names a deletion that manifests alone cannot time.
func (s *state) blindSpot() (reason, advice string) {
	for _, story := range s.InOrder() {
		if _, blockers := s.judge(story); blockers == nil && story.Last().IsLog && !s.Scene.ShowsTime() {
			return fmt.Sprintf("%s %s is in deletion, but the input does not say when it was collected", story.Component, story.Template),
				"Add any pod's current log beside the manifests."
		}
	}
	return "", ""
}

// judge returns no blockers for a deletion that has ended, or has not lasted.
func (s *state) judge(story *podlog.Story[sighting]) (object stuck, blockers []string) {
	sightings := story.Entries
	for i, each := range story.Entries {
		if each.Fact.Done {
			sightings = story.Entries[i+1:]
		}
	}
	if len(sightings) == 0 {
		return stuck{}, nil
	}
	last, telling := sightings[len(sightings)-1], sightings[0]
	for _, each := range sightings {
		if each.Fact.Since != 0 {
			telling = each
		}
	}
	since := time.UnixMicro(telling.Fact.Since)
	blockers = strings.Fields(telling.Fact.Blockers)
	if telling.Fact.Since == 0 {
		since, blockers = telling.Time(), []string{unknownBlocker}
	}
	object = stuck{kind: story.Component, name: story.Template, remaining: telling.Fact.Remaining, lasted: last.Time().Sub(since), shownBy: []entry{telling, last}}
	if object.lasted < s.minDuration {
		return stuck{}, nil
	}
	return object, blockers
}

func describe(blocker string, objects []stuck) *detectors.Finding {
	slices.SortStableFunc(objects, func(a, b stuck) int { return int(b.lasted.Seconds() - a.lasted.Seconds()) })
	f := &detectors.Finding{Component: blocker}
	var shownBy []entry
	for _, object := range objects {
		shownBy = append(shownBy, object.shownBy...)
	}
	detectors.FillFromEntries(f, slices.CompactFunc(shownBy, func(a, b entry) bool { return a.TimeMicros == b.TimeMicros && a.Text == b.Text }), nil)
	f.Count, f.Unit, f.Reproduce = int64(len(objects)), wording.ObjectUnit, ""

	longest := objects[0]
	names := wording.List(wording.Distinct(objects, func(o stuck) string { return o.kind + " " + o.name }), 3)
	f.Actual = fmt.Sprintf("Deletion has not ended for %s, after %s.", names, wording.Duration(longest.lasted))
	if longest.remaining != "" {
		f.Actual += " What remains in " + longest.name + " is " + longest.remaining + "."
	}
	f.Expected = "A deletion ends within minutes. Whoever adds a finalizer removes it, and outlives the objects that have it."
	finalizer, isFinalizer := strings.CutPrefix(blocker, finalizerPrefix)
	switch {
	case blocker == unknownBlocker:
		f.Severity = auditsiftv1.SeverityInfo
		f.Title = fmt.Sprintf("The namespace %s stays in deletion", longest.name)
		f.Fix = "The input does not show what it waits for. Its conditions do: kubectl get namespace " + longest.name + " -o yaml"
	case isFinalizer:
		f.Title = fmt.Sprintf("The finalizer %s keeps a %s from being deleted", finalizer, longest.kind)
		f.Actual += " It waits for the finalizer " + finalizer + "."
		f.Fix = remedy(finalizer)
	default:
		api := strings.TrimPrefix(blocker, apiPrefix)
		f.Title = fmt.Sprintf("The API %s does not answer, and keeps namespaces from being deleted", api)
		f.Actual += " A namespace cannot be emptied while " + api + " does not answer."
		f.Fix = "Restore the server behind the APIService " + api + ", or delete the APIService if that server was removed."
		f.Explains = []*auditsiftv1.FindingRef{{Detector: "reconcile-error-loop", Component: blocker}}
	}
	return f
}

func remedy(finalizer string) string {
	if protectsVolume(finalizer) {
		return "Kubernetes holds the volume while a pod or a claim still uses it. Delete that user; do not remove the finalizer."
	}
	return "Check that the controller behind " + finalizer + " still runs, and why its clean-up fails. If it was deleted first, " +
		"restore it. " +
		"Removing the finalizer by hand ends the deletion, but skips that clean-up."
}
