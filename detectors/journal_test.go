package detectors_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

type (
	journal = detectors.Journal[string]
	note    = detectors.Note[string]
)

// journalCapacity is the most entries that a Journal's documentation promises to keep.
const journalCapacity = 128

func lineAt(second int) *detectors.Event {
	at := synth.Start.Add(time.Duration(second) * time.Second)
	return &detectors.Event{TimeMicros: at.UnixMicro(), Log: &auditsiftv1.LogLine{Stamp: at.Format(time.TimeOnly)}}
}

func factsOf(j *journal) (facts []string) {
	for _, entry := range j.Entries {
		facts = append(facts, entry.Fact)
	}
	return facts
}

func secondsOf(j *journal) (seconds []int) {
	for _, entry := range j.Entries {
		seconds = append(seconds, int(entry.Time().Sub(synth.Start).Seconds()))
	}
	return seconds
}

func TestJournalSortsByTimeAndIgnoresCopies(t *testing.T) {
	j := new(journal)
	for range 2 {
		j.Add(lineAt(2), note{Fact: "late"})
		j.Add(lineAt(1), note{Fact: "early", Text: "a"})
		j.Add(lineAt(1), note{Fact: "at the same time", Text: "b"})
		j.Add(logLines("")[0], note{Fact: "untimed"})

		saved, err := json.Marshal(j)
		expect.OK(t, err)
		j = new(journal)
		expect.OK(t, json.Unmarshal(saved, j))
	}
	expect.Equal(t, "facts", factsOf(j), []string{"untimed", "early", "at the same time", "late"})
}

func TestFullJournalKeepsTheRepeatsAroundAVitalEntry(t *testing.T) {
	j := new(journal)
	for second := range 1000 {
		if second == 500 {
			j.Add(lineAt(second), note{Fact: "fault", Vital: true})
		} else {
			j.Add(lineAt(second), note{Fact: "healthy"})
		}
	}
	seconds := secondsOf(j)
	expect.Equal(t, "oldest entries", seconds[:4], []int{0, 499, 500, 501})
	expect.Equal(t, "newest entry", slices.Max(seconds), 999)
	expect.Equal(t, "is within its capacity", len(seconds) <= journalCapacity, true)
	expect.Equal(t, "dropped", j.Dropped, 0)
}

func TestJournalFullOfVitalEntriesKeepsBothEnds(t *testing.T) {
	j := new(journal)
	for second := range 200 {
		j.Add(lineAt(second), note{Fact: "fault", Vital: true})
	}
	seconds := secondsOf(j)
	expect.Equal(t, "entries", len(seconds), journalCapacity)
	expect.Equal(t, "ends of the two halves", []int{seconds[0], seconds[63], seconds[64], seconds[127]}, []int{0, 63, 136, 199})
	expect.Equal(t, "dropped", j.Dropped, 200-journalCapacity)
}

func TestJournalClipsLongText(t *testing.T) {
	j := new(journal)
	j.Add(lineAt(0), note{Text: strings.Repeat("x", 100_000)})
	expect.Equal(t, "is clipped", len(j.Entries[0].Text) < 2000, true)
}

func TestFindingFromJournalEntries(t *testing.T) {
	j := new(journal)
	j.Add(requestAt(0, "delete"), note{Text: "the cause"})
	for second := 1; second <= 20; second++ {
		j.Add(lineAt(second), note{Text: fmt.Sprint("failure ", second), Words: []string{"failure"}})
	}
	f := new(detectors.Finding)
	detectors.FillFromEntries(f, j.Entries[1:], j.Entries[:1])
	expect.Equal(t, "count", fmt.Sprint(f.Count, " ", f.Unit), "20 record")
	expect.Equal(t, "time from first to last", f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime()), 19*time.Second)
	expect.Equal(t, "pieces of evidence", len(f.Evidence), 12)
	expect.Contains(t, f.Evidence[0].Text, "delete", "the cause")
	expect.Equal(t, "last piece", f.Evidence[11].Text, "failure 20")
	expect.Contains(t, f.Reproduce, "14:00:20", "failure")
	expect.Lacks(t, f.Reproduce, "delete")
}

func TestManifestIsCountedOnlyIfNothingElseShowsTheFault(t *testing.T) {
	manifest := lineAt(0)
	manifest.Log.Object = new(auditsiftv1.Object)
	j := new(journal)
	j.Add(manifest, note{Text: "manifest"})
	j.Add(lineAt(1), note{Text: "line"})

	alone := new(detectors.Finding)
	detectors.FillFromEntries(alone, j.Entries[:1], nil)
	expect.Equal(t, "count, unit and command", fmt.Sprint(alone.Count, " ", alone.Unit, alone.Reproduce), "1 object")

	withLine := new(detectors.Finding)
	detectors.FillFromEntries(withLine, j.Entries, nil)
	expect.Equal(t, "count", fmt.Sprint(withLine.Count, " ", withLine.Unit), "1 record")
	expect.Equal(t, "pieces of evidence", len(withLine.Evidence), 2)
}
