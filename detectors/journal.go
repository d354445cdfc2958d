package detectors

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/audit/jq"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Journal keeps the few records that tell a story, in time order whatever order
// they arrive in. F is what a record means to the detector, and is stored as
// JSON. The zero Journal is ready to use.
//
// A full journal first drops the repeats that lie between two entries of the
// same fact, and only then entries from its middle.
type Journal[F comparable] struct {
	// Entries are in time order, those without a time first.
	Entries []Entry[F] `json:"entries,omitempty"`
	// Dropped counts the entries lost that were not mere repeats.
	Dropped int64 `json:"dropped,omitempty"`
}

// Note is what a detector makes of a record.
type Note[F comparable] struct {
	Fact F
	// Vital marks a record that is the fault itself, and so never a mere repeat.
	Vital bool
	// Text is what the record says. A request is described without it too.
	Text string
	// Words find a log line again, together with its time. They must stand in the
	// raw line as they are, so leave out anything that a log would escape.
	Words []string
}

// Entry is a record in a [Journal].
type Entry[F comparable] struct {
	Fact  F    `json:"fact"`
	Vital bool `json:"vital,omitempty"`
	// IsLog tells a log line from an audit record.
	IsLog bool `json:"isLog,omitempty"`
	// TimeMicros is 0 if the record has no time.
	TimeMicros int64  `json:"time"`
	Source     string `json:"source,omitempty"`
	Line       int64  `json:"line,omitempty"`
	AuditID    string `json:"auditID,omitempty"`
	Text       string `json:"text"`
	// Marks are what the reproduce command knows the record by. An object of a manifest has none.
	Marks []string `json:"marks,omitempty"`
}

// Time is when the record was made.
func (e Entry[F]) Time() time.Time { return time.UnixMicro(e.TimeMicros) }

func compareEntries[F comparable](a, b Entry[F]) int {
	return cmp.Or(cmp.Compare(a.TimeMicros, b.TimeMicros), cmp.Compare(a.Text, b.Text), cmp.Compare(a.AuditID, b.AuditID))
}

const (
	maxEntries   = 128
	maxEntryText = 1500
)

// pinnedFields, with its time and audit ID, pick out one request.
var pinnedFields = []Field{Verb, Resource, Name}

// Add keeps a record, unless the journal has it already.
func (j *Journal[F]) Add(event *Event, note Note[F]) {
	entry := Entry[F]{
		Fact: note.Fact, Vital: note.Vital, IsLog: event.Request == nil,
		TimeMicros: event.TimeMicros, Source: event.Source, Line: event.Line, Text: note.Text,
	}
	if r := event.Request; r != nil {
		entry.AuditID, entry.Marks = r.AuditId, []string{entry.Time().UTC().Format(secondLayout), r.AuditId}
		for _, field := range pinnedFields {
			entry.Marks = append(entry.Marks, field.read(r))
		}
		entry.Text = requestText(r.Verb, r.Uri, r.Username, r.Code, note.Text)
	} else if event.Log.GetObject() == nil {
		entry.Marks = slices.DeleteFunc(append([]string{event.Log.GetStamp()}, note.Words...), func(word string) bool { return word == "" })
	}
	entry.Text = strings.Clone(text.Clip(entry.Text, maxEntryText))

	index, found := slices.BinarySearchFunc(j.Entries, entry, compareEntries)
	if found {
		return
	}
	if j.Entries = slices.Insert(j.Entries, index, entry); len(j.Entries) > maxEntries {
		j.dropRepeats()
	}
	if len(j.Entries) > maxEntries {
		j.Entries = slices.Delete(j.Entries, maxEntries/2, maxEntries/2+1)
		j.Dropped++
	}
}

// dropRepeats keeps the first and last of each fact between vital entries. It
// spares the newest entries, among which a vital one may yet arrive.
func (j *Journal[F]) dropRepeats() {
	const spared = 32
	old := j.Entries[:len(j.Entries)-spared]
	repeat := make([]bool, len(j.Entries))
	// latest holds, for a fact seen twice or more, the index of its last entry.
	seen, latest := map[F]bool{}, map[F]int{}
	for i, entry := range old {
		if entry.Vital {
			clear(seen)
			clear(latest)
			continue
		}
		if between, ok := latest[entry.Fact]; ok {
			repeat[between] = true
		}
		if seen[entry.Fact] {
			latest[entry.Fact] = i
		}
		seen[entry.Fact] = true
	}
	kept := j.Entries[:0]
	for i, entry := range j.Entries {
		if !repeat[i] {
			kept = append(kept, entry)
		}
	}
	j.Entries = kept
}

// Cite fills in a finding's count, times and reproduce command from the entries
// that are the fault, and its evidence from those and the ones that set the scene.
func Cite[F comparable](f *Finding, fault, scene []Entry[F]) {
	f.Unit = "record"
	isObject := func(entry Entry[F]) bool { return len(entry.Marks) == 0 }
	// A manifest mostly repeats what a log says, so it is counted only if nothing else shows the fault.
	if records := slices.DeleteFunc(slices.Clone(fault), isObject); len(records) > 0 {
		fault, scene = records, slices.Concat(fault, scene)
	} else if len(fault) > 0 {
		f.Unit = finding.ObjectUnit
	}
	var all loops.Histogram
	var requests, lines []string
	for _, entry := range fault {
		if entry.TimeMicros != 0 {
			all.Add(loops.Bucket{First: entry.TimeMicros, Last: entry.TimeMicros, Count: 1})
		}
		if !entry.IsLog {
			requests = append(requests, "["+jq.Strings(entry.Marks)+"]")
		} else if len(entry.Marks) > 0 {
			lines = append(lines, "([contains("+jq.Strings(entry.Marks)+")] | all)")
		}
	}
	f.Count = int64(len(fault))
	loops.SetTimes(f, &all)
	if len(requests) > 0 {
		fields := []string{"at[:19]", `.auditID // ""`}
		for _, field := range pinnedFields {
			fields = append(fields, field.JQ())
		}
		requests = []string{countedStage + "\n    and ([" + strings.Join(fields, ", ") + "]\n      | IN(" + strings.Join(requests, ",\n           ") + "))"}
	}
	if len(requests)+len(lines) > 0 {
		f.Reproduce = reproduceCommand("", requests, lines)
	}
	if len(requests) == 0 && hasIdenticalLines(fault) {
		f.Reproduce = strings.TrimSuffix(f.Reproduce, withoutCopies+"'") + "[]'"
	}

	const eachEnd = 6
	story := slices.SortedFunc(slices.Values(slices.Concat(fault, scene)), compareEntries)
	story = slices.CompactFunc(story, func(a, b Entry[F]) bool { return compareEntries(a, b) == 0 })
	if len(story) > 2*eachEnd {
		story = slices.Delete(story, eachEnd, len(story)-eachEnd)
	}
	for _, entry := range story {
		f.Evidence = append(f.Evidence, &auditsiftv1.Evidence{
			Time: loops.Timestamp(entry.TimeMicros), Source: entry.Source, Line: entry.Line, AuditId: entry.AuditID, Text: entry.Text,
		})
	}
}

// hasIdenticalLines reports whether entries of different times have the same marks, as lines that
// hold no time of their own do. The reproduce command must not take those for copies.
func hasIdenticalLines[F comparable](entries []Entry[F]) bool {
	return slices.ContainsFunc(entries, func(a Entry[F]) bool {
		return len(a.Marks) > 0 && slices.ContainsFunc(entries, func(b Entry[F]) bool { return a.TimeMicros != b.TimeMicros && slices.Equal(a.Marks, b.Marks) })
	})
}
