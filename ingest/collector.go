package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/clusters"
	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/eventcodec"
	"github.com/auditsift/auditsift/internal/spill"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var errNoEvents = errors.New("no Kubernetes audit events or log lines in the input")

// collector is the decoder's [decode.Output]. It sorts the events, and counts everything else.
type collector struct {
	census clusters.Census
	skips  skipReport
	// selection is nil unless the collector works for [Select].
	selection  *Selection
	dictionary *eventcodec.Dictionary
	// dated sorts the events that have a time.
	dated *spill.Sorter
	// yearless holds the log lines whose date has no year, and objectStates holds the manifests' objects, which have
	// no time at all. Both get their time once the whole input has been read, and then move to dated (dating.go).
	yearless, objectStates *spill.Sorter
	months                 monthCounts
	// single is the buffer for the events that the decoder hands over one at a time.
	single *recordBuffer
	// supersededSum is the sum of the hashes of the audit records that a later stage of their request
	// repeats. It identifies an input that holds only such records.
	supersededSum uint64
}

// newCollector returns a collector. Both dictionary and selection can be nil.
func newCollector(sortBudget int, dictionary *eventcodec.Dictionary, selection *Selection) *collector {
	c := &collector{
		selection:    selection,
		dictionary:   dictionary,
		dated:        spill.NewSorter(sortBudget),
		yearless:     spill.NewSorter(sortBudget / 4),
		objectStates: spill.NewSorter(sortBudget / 4),
	}
	c.single = c.newRecordBuffer()
	return c
}

func (c *collector) Event(from decode.Origin, event *auditsiftv1.Event, whole []byte) error {
	if c.selection != nil && c.selection.AsRead {
		return c.visitAsRead(from, event, whole)
	}
	c.single.Reset()
	c.single.Event(event, whole)
	return c.single.Join(from, 0)
}

func (c *collector) Superseded(from decode.Origin, hash uint64) {
	c.census.Origin(from).Input.Events++
	c.supersededSum += hash
}

func (c *collector) Skip(from decode.Origin, reason string, line int64) {
	countSkip(&c.census.Origin(from).Input, reason)
	c.skips.add(reason, from.Source, line)
}

func (c *collector) Describe(file string, cluster decode.Cluster) { c.census.Describe(file, cluster) }

func (c *collector) Forms(file string, forms decode.Forms) { c.census.AddForms(file, forms) }

// addTranscoded records that a file is UTF-16, which the grep and jq of a reproduce command cannot read.
func (c *collector) addTranscoded(file string) {
	c.Forms(file, decode.FormsOf(auditsiftv1.Form_FORM_OTHER))
}

// addDamaged records a file that could not be read to its end.
func (c *collector) addDamaged(file string, cause error) {
	countSkip(&c.census.Origin(decode.Origin{Source: file}).Input, reasonUnreadableFile)
	c.skips.addDamaged(file, cause)
}

func countSkip(input *auditsiftv1.Input, reason string) {
	if input.Skipped == nil {
		input.Skipped = map[string]int64{}
	}
	input.Skipped[reason]++
}

// finish does the work that has to wait until the whole input has been read, and returns the input's clusters.
func (c *collector) finish(naming clusters.Naming) ([]*clusters.Cluster, error) {
	if err := c.dateYearless(); err != nil {
		return nil, err
	}
	assigned := c.census.Assign(naming)
	return assigned, c.dateObjectStates()
}

// drain visits the events in order of time, and skips an event that its cluster has already had.
// It can be called only once, and only after finish.
func (c *collector) drain(visit func(*record) error) error {
	// Duplicates sort next to each other, so it is enough to remember which clusters have had the current event.
	var current [identityBytes]byte
	var visited []*clusters.Cluster
	var next record
	return c.dated.Drain(func(key, value []byte) error {
		next = c.parseRecord(key, value)
		cluster := next.origin.Cluster
		if identity := [identityBytes]byte(key); identity != current {
			current = identity
			visited = visited[:0]
		}
		if slices.Contains(visited, cluster) {
			countSkip(cluster.Input, reasonDuplicate)
			c.skips.add(reasonDuplicate, next.origin.Source, next.line)
			return nil
		}
		visited = append(visited, cluster)
		return visit(&next)
	})
}

// auditRecordCount returns how many audit records have been read, including duplicates.
func (c *collector) auditRecordCount() (count int64) {
	for _, origin := range c.census.Origins {
		count += origin.Input.Events
	}
	return count
}

// recordCount returns how many audit records and log lines have been read, including duplicates.
func (c *collector) recordCount() (count int64) {
	for _, origin := range c.census.Origins {
		count += origin.Input.Events + origin.Input.LogLines
	}
	return count
}

// requireEvents fails with errNoEvents, and the first few reasons, if nothing has been read.
func (c *collector) requireEvents() error {
	const maxNotes = 3
	if c.recordCount() > 0 {
		return nil
	}
	notes := c.skips.notes()
	if len(notes) == 0 {
		return fmt.Errorf("%w: it is empty", errNoEvents)
	}
	notes = notes[:min(maxNotes, len(notes))]
	if c.skips.has(decode.Unrecognized) {
		notes = append(notes, text.EncodingHint)
	}
	return fmt.Errorf("%w: %s", errNoEvents, strings.Join(notes, "; "))
}

func (c *collector) close() {
	c.dated.Close()
	c.yearless.Close()
	c.objectStates.Close()
}
