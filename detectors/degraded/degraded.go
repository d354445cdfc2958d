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
	"github.com/auditsift/auditsift/internal/prose"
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
			return spoken.IsEventWrite(event) || len(operatorBody(event.Request)) > 0
		},
	},
	NewState: func(detectors.Settings) detectors.State { return &state{Operators: map[string]*journal{}} },
}

// condition is an operator's Degraded condition as one record shows it.
type condition struct {
	Degraded bool `json:"degraded,omitempty"`
	// Reworded is set if the record gives a new message and not the status.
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
		note := detectors.Note[condition]{Fact: condition{Degraded: said.degraded, Reworded: said.reworded}, Text: said.text}
		if said.degraded {
			note.Fact.Cause, note.Vital = transientCause(said.message)
			note.Vital, note.Words = note.Vital && !said.reworded, lineWords(event, said, note.Fact.Cause)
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
		return words[:2]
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
	for operator, history := range s.Operators {
		var faults, recoveries []entry
		// since is the first record of the spell that is still open.
		var since *entry
		outcome, isDegraded := "", false
		for _, record := range history.Entries {
			if !record.Fact.Reworded {
				isDegraded = record.Fact.Degraded
			}
			switch {
			case record.Vital, record.Fact.Reworded && isDegraded:
				faults = append(faults, record)
				if outcome = "The input does not show that it recovered."; since == nil || since.TimeMicros == 0 {
					since = &record
				}
			case !record.Fact.Degraded && since != nil && since.TimeMicros != 0:
				outcome = "It recovered after " + prose.Duration(record.Time().Sub(since.Time())) + "."
				recoveries, since = append(recoveries, record), nil
			}
		}
		if len(faults) == 0 {
			continue
		}
		finding := describe(operator, faults, outcome)
		finding.Undercounted = history.Dropped > 0
		detectors.Cite(finding, faults, recoveries)
		pass.Report(finding)
	}
}

func describe(operator string, faults []entry, outcome string) *detectors.Finding {
	var causes []string
	for _, fault := range faults {
		if cause := fmt.Sprintf("%q from %s", fault.Fact.Cause.Error, fault.Fact.Cause.Host); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return &detectors.Finding{
		Component: "clusteroperator/" + operator,
		Title:     fmt.Sprintf("The %s operator goes Degraded on a passing API server connection error", operator),
		Targets: []*detectors.Target{
			{ApiGroup: "config.openshift.io", Resource: "clusteroperators", Name: operator, Count: int64(len(faults))},
		},
		Actual: fmt.Sprintf("The %s operator set Degraded=True because a call to the API server failed with %s. %s",
			operator, prose.List(causes, 3), outcome),
		Expected: "API servers restart during every install and upgrade. An operator retries through that, and goes Degraded only for a failure that lasts.",
		Fix: "Retry the call with backoff, and set Degraded only after about two minutes of consecutive failures. " +
			"Clear it on the next sync that succeeds.",
	}
}
