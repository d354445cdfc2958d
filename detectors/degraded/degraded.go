// Package degraded finds operators that go Degraded on a passing connection error.
package degraded

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/spoken"
	"github.com/auditsift/auditsift/detectors/kit/kube"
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
			return spoken.IsEventWrite(event) || len(kube.ClusterOperatorBody(event.Request)) > 0
		},
	},
	NewState: func(detectors.Settings) detectors.State { return &state{Operators: map[string]*journal{}} },
}

// condition is an operator's Degraded condition as one record shows it.
type condition struct {
	Degraded bool `json:"degraded,omitempty"`
	// Opens is set if the record gives the change to True itself.
	Opens bool `json:"opens,omitempty"`
	// Reworded marks a stored record of a new message, which says nothing of the status.
	Reworded bool `json:"reworded,omitempty"`
	// Cause is set if it is Degraded by a passing error from the API server.
	Cause cause `json:"cause,omitzero"`
}

type (
	journal = detectors.Journal[condition]
	entry   = detectors.Entry[condition]
)

// maxOperators is several times what OpenShift has.
const maxOperators = 256

type state struct {
	Operators map[string]*journal `json:"operators"`
	Dropped   int64               `json:"dropped,omitempty"`
}

func (s *state) Observe(_ *detectors.Pass, event *detectors.Event) {
	for _, said := range statements(event) {
		if s.Operators[said.operator] == nil {
			if len(s.Operators) >= maxOperators {
				s.Dropped++
				continue
			}
			s.Operators[said.operator] = new(journal)
		}
		note := detectors.Note[condition]{Fact: condition{Degraded: said.degraded, Opens: said.opens}, Text: said.text}
		if said.degraded {
			note.Fact.Cause, note.Vital = transientCause(said.message)
			note.Words = lineWords(event, said, note.Fact.Cause)
		}
		s.Operators[said.operator].Add(event, note)
	}
}

// lineWords pick out the log line of a statement. grep sees one line at a time,
// so a record of several is found by its time, or failing that by its cause.
func lineWords(event *detectors.Event, said statement, cause cause) []string {
	firstLine, _, _ := strings.Cut(event.Log.GetMessage(), "\n")
	words := []string{cause.Error, cause.Host, said.operator, "egraded"}
	if !strings.Contains(firstLine, cause.Error) && event.Log.GetStamp() == "" {
		return slices.DeleteFunc(words[:2], func(word string) bool { return word == apiServer })
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(firstLine, word) })
	if !slices.Contains(words, said.operator) {
		words = append(words, plainOpening.FindString(firstLine))
	}
	return words
}

// plainOpening is as much of a line's start as no log would escape.
var plainOpening = regexp.MustCompile(`^[\w ():,./-]{0,80}`)

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	for name, history := range s.Operators {
		faults, recoveries, outcome := spells(history.Entries)
		if len(faults) == 0 {
			continue
		}
		finding := describe(name, faults, outcome)
		finding.Undercounted = history.Dropped > 0
		detectors.Cite(finding, faults, recoveries)
		finding.Targets = []*detectors.Target{kube.ClusterOperatorTarget(name, finding.Count)}
		pass.Report(finding)
	}
}

// spells returns the records of each spell that a passing error began, those that ended one, and how the last turned out.
func spells(history []entry) (faults, recoveries []entry, outcome string) {
	// since is the first record of such a spell that is still open.
	var since *entry
	hasOtherCause := false
	for _, record := range history {
		if record.Fact.Reworded {
			continue
		}
		if record.Fact.Opens || !record.Fact.Degraded {
			hasOtherCause = false
		}
		switch {
		case record.Vital && !hasOtherCause:
			faults, outcome = append(faults, record), "The input does not show that it recovered."
			if since == nil || since.TimeMicros == 0 {
				since = &record
			}
		case record.Fact.Degraded:
			// A record with no time does not show what came first.
			hasOtherCause = hasOtherCause || record.TimeMicros != 0 && (since == nil || record.Fact.Opens)
		case since != nil && since.TimeMicros != 0:
			outcome = "It recovered after " + wording.Duration(record.Time().Sub(since.Time())) + "."
			recoveries, since = append(recoveries, record), nil
		}
	}
	return faults, recoveries, outcome
}

func describe(name string, faults []entry, outcome string) *detectors.Finding {
	subject := "The " + name + " operator"
	if name == unknownOperator {
		subject = "An operator that the input does not name"
	}
	var causes []string
	for _, fault := range faults {
		if cause := fmt.Sprintf("%q from %s", fault.Fact.Cause.Error, fault.Fact.Cause.Host); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return &detectors.Finding{
		Component: "clusteroperator/" + name,
		Title:     subject + " goes Degraded on a passing API server connection error",
		Actual:    fmt.Sprintf("%s set Degraded=True because a call to the API server failed with %s. %s", subject, wording.List(causes, 3), outcome),
		Expected:  "API servers restart during every install and upgrade. An operator retries through that, and goes Degraded only for a failure that lasts.",
		Fix: "Retry the call with backoff, and set Degraded only after about two minutes of consecutive failures. " +
			"Clear it on the next sync that succeeds.",
	}
}
