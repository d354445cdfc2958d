// Package bootstrapremoval provides the detector bootstrap-member-removal, which finds
// control-plane machines and etcd members that were removed before OpenShift's
// bootstrap ended. The rule is in explain.txt.
//
// The fault is a sequence of different records, so the state is a detectors.Journal.
// facts.go reads a fact from each record, and machines.go tells control-plane machines
// from workers. Start reading at state.Report, which holds each removal against the
// progress of bootstrap.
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
			return event.Request != nil ||
				strings.Contains(event.Source, "etcd-operator") ||
				strings.Contains(event.Log.GetMessage(), "etcd")
		},
	},
	Thresholds: []detectors.Threshold{
		detectors.DurationThreshold("maxSilence", 30*time.Minute, "how long a sign that bootstrap is under way holds, if nothing bears it out"),
		detectors.DurationThreshold("maxBootstrap", 2*time.Hour, "the furthest from a removal that any sign of bootstrap is looked for"),
	},
	NewState: newState,
}

func newState(settings detectors.Settings) detectors.State {
	return &state{Roles: roles{}, maxSilence: settings.Duration("maxSilence"), maxBootstrap: settings.Duration("maxBootstrap")}
}

type entry = detectors.Entry[fact]

type state struct {
	// History holds what is known of bootstrap's progress, and of etcd's members.
	History detectors.Journal[fact] `json:"story"`
	// Deletions holds the deletions of all machines that are not plainly workers, since a
	// role can be learnt later. They are kept apart so that they cannot crowd out History.
	Deletions detectors.Journal[fact] `json:"deletions"`
	Roles     roles                   `json:"roles"`

	maxSilence, maxBootstrap time.Duration
}

func (s *state) Observe(_ *detectors.Pass, event *detectors.Event) {
	r := event.Request
	if event.TimeMicros == 0 || r != nil && !r.Counted {
		return
	}
	found, ok := noteFromText(event)
	if !ok && r != nil {
		found, ok = noteFromMarker(r)
	}
	if ok {
		s.History.Add(event, found)
	}
	if r != nil && onMachine.Matches(r) {
		s.Roles.learn(r)
		if r.Verb == "delete" && !s.Roles.isPlainlyWorker(r) {
			s.Deletions.Add(event, note{Fact: fact{Kind: machineRemoved, Name: r.Name, By: r.Component}, Vital: true})
		}
	}
}

// removal is a record which shows that machines or etcd members were removed.
type removal struct {
	entry
	machines, members []string
	// previousList holds the member list that still had the members, if the record is itself a list.
	previousList []entry
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.History.Dropped + s.Deletions.Dropped)
	var early []removal
	var proofs []entry
	for _, candidate := range s.removals() {
		if proof := s.proofOfBootstrap(candidate.entry, pass.Settled); proof != nil {
			early = append(early, candidate)
			proofs = append(proofs, proof...)
		}
	}
	if len(early) > 0 {
		pass.Report(s.describe(early, proofs))
	}
}

// removals returns every removal of a control-plane machine or an etcd member, in time order.
func (s *state) removals() (found []removal) {
	var previous entry
	for _, record := range s.History.Entries {
		switch record.Fact.Kind {
		case memberList:
			gone := slices.DeleteFunc(members(previous), func(name string) bool {
				return name == bootstrapMember || slices.Contains(members(record), name)
			})
			// Two lists that are far apart can come from two installs of a cluster with the same name.
			if len(gone) > 0 && record.Time().Sub(previous.Time()) <= s.maxBootstrap {
				found = append(found, removal{entry: record, members: gone, previousList: []entry{previous}})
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

// members returns the names in a record of the kind memberList.
func members(list entry) []string { return strings.Fields(list.Fact.Name) }

// proofOfBootstrap returns the records which show that bootstrap was under way at the
// time of a removal. It returns nil if bootstrap had ended, or if that is not known.
func (s *state) proofOfBootstrap(removed entry, settled time.Time) []entry {
	before, after, list := s.neighbors(removed)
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
	// The only proof left is that bootstrap was under way just before, and was not seen to end.
	if !isNear(before, s.maxSilence) {
		return nil
	}
	// One pod's log arrives in order, but API servers' logs do not, so the end may still be on its way.
	arrivesInOrder := before.IsLog && removed.IsLog
	if !arrivesInOrder && removed.Time().After(settled) {
		return nil
	}
	return proof
}

// neighbors returns the nearest records of bootstrap's progress before and after a
// removal, and the member list in force at that time. Each can be nil.
func (s *state) neighbors(removed entry) (before, after, list *entry) {
	absenceCounts := s.markerAbsentFor() <= s.maxBootstrap
	for _, record := range s.History.Entries {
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
			// That the ConfigMap exists overrules an earlier 404, but not a record that bootstrap is unfinished.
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

// markerAbsentFor returns the time from the first 404 for the ConfigMap to the last. If
// that is longer than any bootstrap, somebody deleted the ConfigMap after the install.
func (s *state) markerAbsentFor() time.Duration {
	absences := slices.DeleteFunc(slices.Clone(s.History.Entries), func(record entry) bool { return record.Fact.Kind != markerAbsent })
	if len(absences) == 0 {
		return 0
	}
	return absences[len(absences)-1].Time().Sub(absences[0].Time())
}
