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
		What:   "the etcd operator's pod log or the audit log, from the time of the install",
		Advice: "Add the pod logs of openshift-etcd-operator, or the audit log. Only OpenShift bootstraps this way.",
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
	// Deletions are of all machines, since a role can be learnt later. They are
	// kept apart so that an autoscaler's churn cannot crowd out the story.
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
		if s.Roles.learn(r); r.Verb == "delete" {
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
	pass.Overflowed(s.Story.Dropped)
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
	if before != nil && (before.Fact.Kind == finishing || before.Fact.Kind == finished) {
		return nil
	}
	var proof []entry
	if before != nil && removed.Time().Sub(before.Time()) <= s.maxBootstrap {
		proof = append(proof, *before)
	}
	if after != nil && after.Fact.Kind != finished && after.Time().Sub(removed.Time()) <= s.maxBootstrap {
		return append(proof, *after)
	}
	if proof == nil {
		return nil
	}
	// All that is left is that bootstrap was under way, and was not seen to end.
	if list != nil && !list.Time().Before(before.Time()) {
		if slices.Contains(members(*list), bootstrapMember) {
			return proof
		}
		return nil
	}
	// One pod's log arrives in order, but API servers' logs do not.
	inOrder := before.IsLog && removed.IsLog
	if removed.Time().Sub(before.Time()) > s.maxSilence || !inOrder && removed.Time().After(settled) {
		return nil
	}
	return proof
}

// around returns the nearest word on bootstrap on either side of a record, and
// the member list in force at it.
func (s *state) around(removed entry) (before, after, list *entry) {
	hasEnded := false
	for _, record := range s.Story.Entries {
		isLater := record.TimeMicros > removed.TimeMicros
		switch record.Fact.Kind {
		case memberList:
			if !isLater {
				list = &record
			}
			continue
		case markerAbsent:
			if hasEnded {
				continue
			}
		case finishing, finished:
			hasEnded = true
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
