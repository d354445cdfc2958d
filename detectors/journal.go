package detectors

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/text"
)

// Journal keeps the few records that make up a sequence, in time order whatever
// order they arrive in. F is what a record means to the detector, and is stored as
// JSON. The zero Journal is ready to use.
//
// A journal holds up to 128 entries. When it is full, it first drops the repeats that
// lie between two entries of the same fact, and only then entries from its middle.
// [FillFromEntries] turns entries into a finding.
type Journal[F comparable] struct {
	// Entries are in time order, with entries that have no time first.
	Entries []Entry[F] `json:"entries,omitempty"`
	// Dropped counts the entries that were lost, apart from repeats. Give it to [Pass.Overflowed].
	Dropped int64 `json:"dropped,omitempty"`
}

// Note is what a detector makes of a record.
type Note[F comparable] struct {
	// Fact is what the record means. Records with equal facts are repeats of one another.
	Fact F
	// Vital marks a record that is the fault itself, and so is never dropped as a repeat.
	Vital bool
	// Text is what the record says. It is optional for a request, whose verb, URI,
	// user and status code are always quoted.
	Text string
	// Words let the reproduce command find a log line, together with its time. They must appear in the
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
	// Marks are the texts by which the reproduce command finds the record.
	// An object of a manifest has none.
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

// identifyingFields pick out one request, together with its time and audit ID.
var identifyingFields = []Field{Verb, Resource, Name}

// Add keeps a record, unless the journal has it already.
func (j *Journal[F]) Add(event *Event, note Note[F]) {
	entry := Entry[F]{
		Fact: note.Fact, Vital: note.Vital, IsLog: event.Request == nil,
		TimeMicros: event.TimeMicros, Source: event.Source, Line: event.Line, Text: note.Text,
	}
	if r := event.Request; r != nil {
		entry.AuditID = r.AuditId
		entry.Marks = []string{entry.Time().UTC().Format(secondLayout), r.AuditId}
		for _, field := range identifyingFields {
			entry.Marks = append(entry.Marks, field.read(r))
		}
		entry.Text = requestText(r.Verb, r.Uri, r.Username, r.Code, note.Text)
	} else if event.Log.GetObject() == nil {
		marks := append([]string{event.Log.GetStamp()}, note.Words...)
		entry.Marks = slices.DeleteFunc(marks, func(word string) bool { return word == "" })
	}
	entry.Text = strings.Clone(text.Clip(entry.Text, maxEntryText))

	index, found := slices.BinarySearchFunc(j.Entries, entry, compareEntries)
	if found {
		return
	}
	j.Entries = slices.Insert(j.Entries, index, entry)
	if len(j.Entries) > maxEntries {
		j.dropRepeats()
	}
	if len(j.Entries) > maxEntries {
		j.Entries = slices.Delete(j.Entries, maxEntries/2, maxEntries/2+1)
		j.Dropped++
	}
}

// dropRepeats keeps the first and last entry of each fact between vital entries. It
// spares the newest entries, among which a vital entry may yet arrive.
func (j *Journal[F]) dropRepeats() {
	const spared = 32
	old := j.Entries[:len(j.Entries)-spared]
	isRepeat := make([]bool, len(j.Entries))
	// latest holds, for a fact seen twice or more, the index of its last entry.
	seen, latest := map[F]bool{}, map[F]int{}
	for i, entry := range old {
		if entry.Vital {
			clear(seen)
			clear(latest)
			continue
		}
		if between, ok := latest[entry.Fact]; ok {
			isRepeat[between] = true
		}
		if seen[entry.Fact] {
			latest[entry.Fact] = i
		}
		seen[entry.Fact] = true
	}
	kept := j.Entries[:0]
	for i, entry := range j.Entries {
		if !isRepeat[i] {
			kept = append(kept, entry)
		}
	}
	j.Entries = kept
}
