// Package stuckfinalizer provides the detector stuck-finalizer, which finds objects and
// namespaces that stay in deletion. The rule is in explain.txt.
//
// sightings.go records each manifest or request that shows an object in deletion. Start
// reading at state.Report, which gives one finding for each thing that blocks a deletion.
package stuckfinalizer

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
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
	Thresholds: []detectors.Threshold{
		detectors.DurationThreshold("minDuration", 10*time.Minute, "how long a deletion must have lasted, past any grace period"),
	},
	NewState: newState,
}

func newState(settings detectors.Settings) detectors.State {
	s := &state{minDuration: settings.Duration("minDuration")}
	s.OnLine = s.observeManifest
	s.OnRequest = s.observeRequest
	s.RequestKinds = detectors.Verb.Is("get", "update").Kinds()
	return s
}

// state has a journal for each object in deletion. A key's Component is the object's kind, and its Template the object.
type state struct {
	podlog.Journals[sighting]

	minDuration time.Duration
}

// sighting is a record that shows an object in deletion.
type sighting struct {
	// Since is the time at which the object's grace period ended, or 0 if the record does not say.
	Since int64 `json:"since,omitempty"`
	// Blockers are the components that the deletion waits for, separated by spaces.
	Blockers string `json:"blockers,omitempty"`
	// Remaining are a namespace's resources that still have objects.
	Remaining string `json:"remaining,omitempty"`
	// Done is set if the record shows that the deletion has ended.
	Done bool `json:"done,omitempty"`
}

type entry = detectors.Entry[sighting]

// stuckObject is one object that has been in deletion for too long.
type stuckObject struct {
	kind, name, remaining string
	// lasted is how long the deletion is known to have been going on.
	lasted  time.Duration
	shownBy []entry
}

// unknownBlocker is blamed for a namespace whose conditions are not in the input.
const unknownBlocker = finalizerPrefix + "unknown"

func (s *state) Report(pass *detectors.Pass) {
	if reason, advice := s.blindSpot(); reason != "" && pass.BlindSpot != nil {
		pass.BlindSpot(reason, advice)
	}
	pass.Overflowed(s.Evicted())
	byBlocker := map[string][]stuckObject{}
	for _, journal := range s.All() {
		object, blockers := s.judge(journal)
		for _, blocker := range blockers {
			byBlocker[blocker] = append(byBlocker[blocker], object)
		}
	}
	for blocker, objects := range byBlocker {
		pass.Report(describe(blocker, objects))
	}
}

// blindSpot names an object that may be stuck, if the input has only manifests and so does
// not show how long its deletion has lasted. The reason is empty if there is no such object.
func (s *state) blindSpot() (reason, advice string) {
	for _, journal := range s.All() {
		if _, blockers := s.judge(journal); blockers == nil && journal.Last().IsLog && !s.KnowsCollectionTime() {
			return fmt.Sprintf("%s %s is in deletion, but the input does not say when it was collected", journal.Component, journal.Template),
				"Add any pod's current log beside the manifests."
		}
	}
	return "", ""
}

// judge returns an object and what its deletion waits for. There are no blockers if the
// deletion has ended, or has not lasted for minDuration.
func (s *state) judge(journal *podlog.Journal[sighting]) (object stuckObject, blockers []string) {
	// An object of the same name can be deleted again, so only the sightings since the last end count.
	sightings := journal.Entries
	for i, each := range journal.Entries {
		if each.Fact.Done {
			sightings = journal.Entries[i+1:]
		}
	}
	if len(sightings) == 0 {
		return stuckObject{}, nil
	}
	last := sightings[len(sightings)-1]
	// detailed is the latest sighting that says when the deletion began, or else the first.
	detailed := sightings[0]
	for _, each := range sightings {
		if each.Fact.Since != 0 {
			detailed = each
		}
	}
	since := time.UnixMicro(detailed.Fact.Since)
	blockers = strings.Fields(detailed.Fact.Blockers)
	if detailed.Fact.Since == 0 {
		since = detailed.Time()
		blockers = []string{unknownBlocker}
	}
	object = stuckObject{
		kind:      journal.Component,
		name:      journal.Template,
		remaining: detailed.Fact.Remaining,
		lasted:    last.Time().Sub(since),
		shownBy:   []entry{detailed, last},
	}
	if object.lasted < s.minDuration {
		return stuckObject{}, nil
	}
	return object, blockers
}

func describe(blocker string, objects []stuckObject) *detectors.Finding {
	slices.SortStableFunc(objects, func(a, b stuckObject) int { return int(b.lasted.Seconds() - a.lasted.Seconds()) })
	f := &detectors.Finding{Component: blocker}
	var shownBy []entry
	for _, object := range objects {
		shownBy = append(shownBy, object.shownBy...)
	}
	shownBy = slices.CompactFunc(shownBy, func(a, b entry) bool { return a.TimeMicros == b.TimeMicros && a.Text == b.Text })
	detectors.FillFromEntries(f, shownBy, nil)
	// The finding counts objects and not records, so no command can reproduce its count.
	f.Count = int64(len(objects))
	f.Unit = wording.ObjectUnit
	f.Reproduce = ""

	longest := objects[0]
	names := wording.List(wording.Distinct(objects, func(o stuckObject) string { return o.kind + " " + o.name }), 3)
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
