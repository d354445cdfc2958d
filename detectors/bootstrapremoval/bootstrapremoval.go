// Package bootstrapremoval finds control-plane machines and etcd members that
// were removed before bootstrap ended.
package bootstrapremoval

import (
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is bootstrap-member-removal.
var Detector = &detectors.Detector{
	Name:     "bootstrap-member-removal",
	Doc:      doc,
	Severity: auditsiftv1.SeverityCritical,
	Need: detectors.Need{
		What:         "the etcd operator's pod log or the audit log, from the time of the install",
		Advice:       "Add the pod logs of openshift-etcd-operator, or the audit log. Only OpenShift bootstraps this way.",
		Distribution: "openshift",
		Met: func(event *detectors.Event) bool {
			return event.Request != nil || strings.Contains(event.Source, "etcd-operator") || strings.Contains(event.Log.GetMessage(), "etcd")
		},
	},
	Thresholds: []detectors.Threshold{
		detectors.DurationThreshold("maxSilence", 30*time.Minute, "how long a sign that bootstrap is under way holds, if nothing bears it out"),
		detectors.DurationThreshold("maxBootstrap", 2*time.Hour, "the furthest from a removal that any sign of bootstrap is looked for"),
	},
	NewState: func(settings detectors.Settings) detectors.State {
		return &state{Roles: roles{}, maxSilence: settings.Duration("maxSilence"), maxBootstrap: settings.Duration("maxBootstrap")}
	},
}

type entry = detectors.Entry[fact]

type state struct {
	Story detectors.Journal[fact] `json:"story"`
	// Deletions are of machines that are not plainly workers, since a role can be
	// learnt later. They are kept apart so that churn cannot crowd out the story.
	Deletions detectors.Journal[fact] `json:"deletions"`
	Roles     roles                   `json:"roles"`

	maxSilence, maxBootstrap time.Duration
}

func (s *state) Observe(_ *detectors.Pass, event *detectors.Event) {
	r := event.Request
	if event.TimeMicros == 0 || r != nil && !r.Counted {
		return
	}
	found, ok := said(event)
	if !ok && r != nil {
		found, ok = marker(r)
	}
	if ok {
		s.Story.Add(event, found)
	}
	if r != nil && onMachine.Matches(r) {
		if s.Roles.learn(r); r.Verb == "delete" && !s.Roles.isPlainlyWorker(r) {
			s.Deletions.Add(event, note{Fact: fact{Kind: machineRemoved, Name: r.Name, By: r.Component}, Vital: true})
		}
	}
}

// removal is a record which shows that machines or members went.
type removal struct {
	entry
	machines, members []string
	// before is the member list that still had them.
	before []entry
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Story.Dropped + s.Deletions.Dropped)
	var early []removal
	var signs []entry
	for _, candidate := range s.removals() {
		if proof := s.duringBootstrap(candidate.entry, pass.Settled); proof != nil {
			early, signs = append(early, candidate), append(signs, proof...)
		}
	}
	if len(early) > 0 {
		pass.Report(s.describe(early, signs))
	}
}

func (s *state) removals() (found []removal) {
	var previous entry
	for _, record := range s.Story.Entries {
		switch record.Fact.Kind {
		case memberList:
			gone := slices.DeleteFunc(members(previous), func(name string) bool {
				return name == bootstrapMember || slices.Contains(members(record), name)
			})
			// Lists far apart can be of two installs under one name.
			if len(gone) > 0 && record.Time().Sub(previous.Time()) <= s.maxBootstrap {
				found = append(found, removal{entry: record, members: gone, before: []entry{previous}})
			}
			previous = record
		case memberRemoved:
			found = append(found, removal{entry: record, members: []string{record.Fact.Name}})
		case machineRemoved:
			found = append(found, removal{entry: record, machines: []string{record.Fact.Name}})
		default:
		}
	}
	for _, deletion := range s.Deletions.Entries {
		if s.Roles.isControlPlane(deletion.Fact) {
			found = append(found, removal{entry: deletion, machines: []string{deletion.Fact.Name}})
		}
	}
	slices.SortStableFunc(found, func(a, b removal) int { return a.Time().Compare(b.Time()) })
	return found
}

func members(list entry) []string { return strings.Fields(list.Fact.Name) }

// duringBootstrap returns the records which show that bootstrap was under way
// at the time of a removal, or nil.
func (s *state) duringBootstrap(removed entry, settled time.Time) []entry {
	before, after, list := s.around(removed)
	if before != nil && before.Fact.Kind != underWay && before.Fact.Kind != markerAbsent {
		return nil
	}
	isNear := func(record *entry, limit time.Duration) bool {
		return record != nil && record.Time().Sub(removed.Time()).Abs() <= limit
	}
	var proof []entry
	if isNear(before, s.maxBootstrap) {
		proof = append(proof, *before)
	}
	if isNear(after, s.maxBootstrap) && after.Fact.Kind != finished {
		return append(proof, *after)
	}
	// Bootstrap lasts for as long as its member is in the list.
	if isNear(list, s.maxSilence) && (before == nil || !list.Time().Before(before.Time())) {
		if slices.Contains(members(*list), bootstrapMember) {
			return append(proof, *list)
		}
		return nil
	}
	// All that is left is that bootstrap was under way, and was not seen to end. One
	// pod's log arrives in order, but API servers' logs do not.
	if !isNear(before, s.maxSilence) || (!before.IsLog || !removed.IsLog) && removed.Time().After(settled) {
		return nil
	}
	return proof
}

// around returns the nearest word on bootstrap on either side of a record, and
// the member list in force at it.
func (s *state) around(removed entry) (before, after, list *entry) {
	absenceCounts := s.markerAbsentFor() <= s.maxBootstrap
	for _, record := range s.Story.Entries {
		isLater := record.TimeMicros > removed.TimeMicros
		switch record.Fact.Kind {
		case memberList:
			if !isLater {
				list = &record
			}
			continue
		case markerAbsent:
			if !absenceCounts {
				continue
			}
		case markerPresent:
			// It takes back a 404, but not a word that the content is unfinished.
			if isLater || before != nil && before.Fact.Kind == underWay {
				continue
			}
			absenceCounts = false
		case finishing, finished:
			absenceCounts = false
		case underWay:
		default:
			continue
		}
		if isLater {
			return before, &record, list
		}
		before = &record
	}
	return before, nil, list
}

// markerAbsentFor is longer than any bootstrap if the ConfigMap was deleted afterwards.
func (s *state) markerAbsentFor() time.Duration {
	absences := slices.DeleteFunc(slices.Clone(s.Story.Entries), func(record entry) bool { return record.Fact.Kind != markerAbsent })
	if len(absences) == 0 {
		return 0
	}
	return absences[len(absences)-1].Time().Sub(absences[0].Time())
}
