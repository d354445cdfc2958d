package detectors

import (
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/audit/jq"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// FillFromEntries fills in a finding from the entries of a [Journal]. The entries in fault
// are the fault itself, and give the finding's count, unit, times and reproduce command.
// The entries in background only help a reader to understand it. Both go into the evidence.
func FillFromEntries[F comparable](f *Finding, fault, background []Entry[F]) {
	f.Evidence = append(f.Evidence, entryEvidence(slices.Concat(fault, background))...)

	// A manifest mostly repeats what a log says, so it is counted only if nothing else shows the fault.
	isManifest := func(entry Entry[F]) bool { return len(entry.Marks) == 0 }
	counted := slices.DeleteFunc(slices.Clone(fault), isManifest)
	f.Unit = "record"
	if len(counted) > 0 {
		f.Reproduce = reproduceEntries(counted)
	} else if len(fault) > 0 {
		counted = fault
		f.Unit = finding.ObjectUnit
	}
	f.Count = int64(len(counted))

	var times loops.Histogram
	for _, entry := range counted {
		if entry.TimeMicros != 0 {
			times.Add(loops.Bucket{First: entry.TimeMicros, Last: entry.TimeMicros, Count: 1})
		}
	}
	loops.SetTimes(f, &times)
}

// entryEvidence quotes the earliest and the latest entries, each once. It reorders entries.
func entryEvidence[F comparable](entries []Entry[F]) (evidence []*auditsiftv1.Evidence) {
	const eachEnd = 6
	slices.SortFunc(entries, compareEntries)
	entries = slices.CompactFunc(entries, func(a, b Entry[F]) bool { return compareEntries(a, b) == 0 })
	if len(entries) > 2*eachEnd {
		entries = slices.Delete(entries, eachEnd, len(entries)-eachEnd)
	}
	for _, entry := range entries {
		evidence = append(evidence, &auditsiftv1.Evidence{
			Time: loops.Timestamp(entry.TimeMicros), Source: entry.Source, Line: entry.Line, AuditId: entry.AuditID, Text: entry.Text,
		})
	}
	return evidence
}

// reproduceEntries returns the command that prints the entries' records. Each entry must have marks.
func reproduceEntries[F comparable](entries []Entry[F]) string {
	var requests, lineClauses []string
	for _, entry := range entries {
		if entry.IsLog {
			lineClauses = append(lineClauses, "([contains("+jq.Strings(entry.Marks)+")] | all)")
		} else {
			requests = append(requests, "["+jq.Strings(entry.Marks)+"]")
		}
	}
	if len(requests) > 0 {
		return reproduceCommand("", []string{isOneOfRequests(requests)}, lineClauses)
	}
	command := reproduceCommand("", nil, lineClauses)
	if hasIdenticalLines(entries) {
		return strings.TrimSuffix(command, withoutCopies+"'") + "[]'"
	}
	return command
}

// isOneOfRequests returns the jq clause for some requests, each given as a jq array of its marks.
func isOneOfRequests(requests []string) string {
	marks := []string{"at[:19]", `.auditID // ""`}
	for _, field := range identifyingFields {
		marks = append(marks, field.JQ())
	}
	return countedStage + "\n    and ([" + strings.Join(marks, ", ") + "]\n      | IN(" + strings.Join(requests, ",\n           ") + "))"
}

// hasIdenticalLines reports whether entries of different times have the same marks, as lines that
// hold no time of their own do. The reproduce command must not take such lines for copies.
func hasIdenticalLines[F comparable](entries []Entry[F]) bool {
	for i, a := range entries {
		for _, b := range entries[:i] {
			if a.TimeMicros != b.TimeMicros && slices.Equal(a.Marks, b.Marks) {
				return true
			}
		}
	}
	return false
}
