package detectors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors/internal/tally"
	"github.com/auditsift/auditsift/internal/component"
	"github.com/auditsift/auditsift/internal/jq"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const maxTargets = 100

func (l *loops) Report(pass *Pass) {
	for _, faults := range l.Table.Faults() {
		finding := l.finding(faults)
		l.describe(finding)
		pass.Report(finding)
	}
	pass.Overflowed(l.Table.Evicted)
}

func (l *loops) finding(faults []*tally.Loop) *Finding {
	listed := faults[:min(len(faults), maxTargets)]
	finding := &Finding{Component: listed[0].Component, UnlistedTargets: int64(len(faults) - len(listed))}
	for _, loop := range faults[len(listed):] {
		finding.UnlistedCount += loop.Count
	}
	var all tally.Histogram
	for _, loop := range listed {
		all.AddSeries(&loop.Series)
		finding.Count += loop.Count
		finding.Undercounted = finding.Undercounted || loop.Lossy
		finding.Targets = append(finding.Targets, l.target(loop))
	}
	first, last := setTimes(finding, &all)
	finding.Evidence = loopEvidence(listed, first, last)
	finding.Reproduce = l.reproduce(listed, all.Buckets[len(all.Buckets)-1].Last)
	return finding
}

func (l *loops) target(loop *tally.Loop) *Target {
	target := &Target{Count: loop.Count, Code: loop.Samples[0].Code}
	for i, field := range l.patterns[loop.Pattern].fields() {
		if show := fieldSpecs[field].show; show != nil {
			show(target, loop.Values[i])
		}
	}
	return target
}

// loopEvidence shows the first and last request on the busiest targets.
func loopEvidence(listed []*tally.Loop, first, last int64) (evidence []*auditsiftv1.Evidence) {
	const mostTargets = 3
	var samples []tally.Sample
	for _, loop := range listed[:min(len(listed), mostTargets)] {
		inTime := slices.DeleteFunc(slices.Clone(loop.Samples), func(s tally.Sample) bool { return s.Time < first || s.Time > last })
		if len(inTime) > 2 {
			inTime = slices.Delete(inTime, 1, len(inTime)-1)
		}
		samples = append(samples, inTime...)
	}
	slices.SortFunc(samples, tally.CompareSamples)
	for _, s := range samples {
		text := requestText(s.Verb, s.URI, s.User, s.Code, s.Message)
		evidence = append(evidence, &auditsiftv1.Evidence{Time: timestamp(s.Time), Source: s.Source, Line: s.Line, AuditId: s.AuditID, Text: text})
	}
	return evidence
}

func (l *loops) reproduce(listed []*tally.Loop, last int64) string {
	// Targets that share the rest of their condition share one clause.
	type scope struct {
		pattern int
		kind    auditsiftv1.ComponentKind
	}
	var scopes []scope
	tuples := map[scope][]string{}
	for _, loop := range listed {
		own := scope{loop.Pattern, loop.Kind}
		if tuples[own] == nil {
			scopes = append(scopes, own)
		}
		// Each has its own start, since a cap may have dropped its earlier requests.
		tuples[own] = append(tuples[own], "["+jqSecond(loop.First())+", "+jq.Strings(loop.Values)+"]")
	}

	name := listed[0].Component
	needle := component.Needle(name, listed[0].Kind)
	var clauses []string
	for _, own := range scopes {
		pattern := l.patterns[own.pattern]
		var fields []string
		for _, field := range pattern.fields() {
			fields = append(fields, field.jq())
		}
		conditions := []string{component.JQ(name, own.kind), pattern.Match.condition()}
		for _, earlier := range l.patterns[:own.pattern] {
			// Only the first pattern that matches a request counts it.
			conditions = append(conditions, Not(earlier.Match).condition())
		}
		conditions = append(conditions,
			"at[:19] <= "+jqSecond(last),
			fmt.Sprintf("([at[:19], %s] as $it\n      | any(%s;\n            .[0] <= $it[0] and .[1:] == $it[1:]))",
				strings.Join(fields, ", "), strings.Join(tuples[own], ",\n            ")))
		clauses = append(clauses, strings.Join(conditions, "\n    and "))
		if component.Needle(name, own.kind) != needle {
			needle = ""
		}
	}
	return reproduceCommand(needle, clauses, nil)
}
