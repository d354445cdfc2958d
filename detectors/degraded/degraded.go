// Package degraded provides the detector degraded-on-transient-error, which finds
// OpenShift operators that go Degraded on a passing connection error from the API
// server. The rule is in explain.txt.
//
// Start reading at state.Observe. statements.go and objects.go read an operator's
// Degraded condition from each kind of record, and cause.go decides whether its message
// is such an error. state.Report then walks each operator's history.
package degraded

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is degraded-on-transient-error.
var Detector = &detectors.Detector{
	Name: "degraded-on-transient-error",
	Doc:  doc,
	Need: detectors.Need{
		What: "operators' pod logs, the installer's log, JUnit results, or ClusterOperator or Event writes with their body",
		Advice: "Add the pod logs of a must-gather, or set spec.audit.profile of apiserver/cluster to WriteRequestBodies. " +
			"Only OpenShift has ClusterOperators.",
		Distribution: "openshift",
		Met: func(event *detectors.Event) bool {
			if log := event.Log; log != nil {
				return log.Test != "" || strings.Contains(event.Source, "operator") || strings.Contains(log.Message, "operator")
			}
			return podlog.IsEventWrite(event) || len(kube.ClusterOperatorBody(event.Request)) > 0
		},
	},
	NewState: func(detectors.Settings) detectors.State { return &state{Operators: map[string]*journal{}} },
}

// condition is an operator's Degraded condition as one record shows it.
type condition struct {
	Degraded bool `json:"degraded,omitempty"`
	// TurnsTrue is set if the record is of the change to True itself, and not of a later sighting.
	TurnsTrue bool `json:"opens,omitempty"`
	// Reworded is set only in state that an earlier release stored. It marks a record of a
	// new message, which says nothing of the status.
	Reworded bool `json:"reworded,omitempty"`
	// Cause is set if the operator is Degraded by a passing error from the API server.
	Cause cause `json:"cause,omitzero"`
}

type (
	journal = detectors.Journal[condition]
	entry   = detectors.Entry[condition]
)

// maxOperators bounds the state. It is several times the number that OpenShift has.
const maxOperators = 256

// state holds the history of each operator's Degraded condition, by the operator's name.
type state struct {
	Operators map[string]*journal `json:"operators"`
	Dropped   int64               `json:"dropped,omitempty"`
}

func (s *state) Observe(_ *detectors.Pass, event *detectors.Event) {
	for _, stated := range statements(event) {
		if s.Operators[stated.operator] == nil {
			if len(s.Operators) >= maxOperators {
				s.Dropped++
				continue
			}
			s.Operators[stated.operator] = new(journal)
		}
		note := detectors.Note[condition]{Fact: condition{Degraded: stated.degraded, TurnsTrue: stated.turnsTrue}, Text: stated.text}
		if stated.degraded {
			note.Fact.Cause, note.Vital = transientCause(stated.message)
			note.Words = searchWords(event, stated, note.Fact.Cause)
		}
		s.Operators[stated.operator].Add(event, note)
	}
}

// searchWords returns the words by which the reproduce command finds a statement's log
// line. grep sees one line at a time, so an entry of several lines is found by its
// timestamp and its first line. Without a timestamp, it is found by its cause.
func searchWords(event *detectors.Event, stated statement, cause cause) []string {
	firstLine, _, _ := strings.Cut(event.Log.GetMessage(), "\n")
	words := []string{cause.Error, cause.Host, stated.operator, "egraded"}
	if !strings.Contains(firstLine, cause.Error) && event.Log.GetStamp() == "" {
		return slices.DeleteFunc([]string{cause.Error, cause.Host}, func(word string) bool { return word == apiServer })
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(firstLine, word) })
	if !slices.Contains(words, stated.operator) {
		words = append(words, plainOpening.FindString(firstLine))
	}
	return words
}

// plainOpening matches the start of a line, up to the first character that a log might escape.
var plainOpening = regexp.MustCompile(`^[\w ():,./-]{0,80}`)

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	for name, history := range s.Operators {
		faults, recoveries, outcome := transientPeriods(history.Entries)
		if len(faults) == 0 {
			continue
		}
		f := describe(name, faults, outcome)
		f.Undercounted = history.Dropped > 0
		detectors.FillFromEntries(f, faults, recoveries)
		f.Targets = []*detectors.Target{kube.ClusterOperatorTarget(name, f.Count)}
		pass.Report(f)
	}
}

// transientPeriods finds the periods of being Degraded that a passing error began. It returns
// their records, the records that ended them, and a sentence on how the last one turned out.
func transientPeriods(history []entry) (faults, recoveries []entry, outcome string) {
	// start is the first record of such a period that has not ended yet.
	var start *entry
	// hasOtherCause is set while the operator is Degraded for a reason that came first.
	hasOtherCause := false
	for _, record := range history {
		if record.Fact.Reworded {
			continue
		}
		if record.Fact.TurnsTrue || !record.Fact.Degraded {
			hasOtherCause = false
		}
		// Observe marks a record as vital if its cause is a passing error.
		switch {
		case record.Vital && !hasOtherCause:
			faults = append(faults, record)
			outcome = "The input does not show that it recovered."
			if start == nil || start.TimeMicros == 0 {
				start = &record
			}
		case record.Fact.Degraded:
			// A record with no time does not show which cause came first.
			if record.TimeMicros != 0 && (start == nil || record.Fact.TurnsTrue) {
				hasOtherCause = true
			}
		case start != nil && start.TimeMicros != 0:
			recoveries = append(recoveries, record)
			outcome = "It recovered after " + wording.Duration(record.Time().Sub(start.Time())) + "."
			start = nil
		}
	}
	return faults, recoveries, outcome
}

func describe(name string, faults []entry, outcome string) *detectors.Finding {
	subject := "The " + name + " operator"
	if name == unknownOperator {
		subject = "An operator that the input does not name"
	}
	causes := wording.Distinct(faults, func(fault entry) string {
		return fmt.Sprintf("%q from %s", fault.Fact.Cause.Error, fault.Fact.Cause.Host)
	})
	return &detectors.Finding{
		Component: "clusteroperator/" + name,
		Title:     subject + " goes Degraded on a passing API server connection error",
		Actual: fmt.Sprintf("%s set Degraded=True because a call to the API server failed with %s. %s",
			subject, wording.List(causes, 3), outcome),
		Expected: "API servers restart during every install and upgrade. An operator retries through that, " +
			"and goes Degraded only for a failure that lasts.",
		Fix: "Retry the call with backoff, and set Degraded only after about two minutes of consecutive failures. " +
			"Clear it on the next sync that succeeds.",
	}
}
