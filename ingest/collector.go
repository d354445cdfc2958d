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
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var errNoEvents = errors.New("no Kubernetes audit events or log lines in the input")

// collector takes the decoder's output: it sorts the events and counts the rest.
type collector struct {
	skips
	census    clusters.Census
	selection *Selection
	// yearless and states hold the events whose time shows only once all is read.
	dated, yearless, states *spill.Sorter
	dictionary              *eventcodec.Dictionary
	// own takes the events that come one by one.
	own    *part
	months months
	// supersededSum identifies an input that has nothing else in it.
	supersededSum uint64
}

func newCollector(sortBudget int, dictionary *eventcodec.Dictionary, selection *Selection) *collector {
	c := &collector{
		selection: selection, dictionary: dictionary,
		dated: spill.NewSorter(sortBudget), yearless: spill.NewSorter(sortBudget / 4), states: spill.NewSorter(sortBudget / 4),
	}
	c.own = c.newPart()
	return c
}

func (c *collector) Event(from decode.Origin, event *auditsiftv1.Event, whole []byte) error {
	if c.selection != nil && c.selection.AsRead {
		return c.visitAsRead(from, event, whole)
	}
	c.own.Reset()
	c.own.Event(event, whole)
	return c.own.Join(from, 0)
}

func (c *collector) Superseded(from decode.Origin, hash uint64) {
	c.census.Origin(from).Input.Events++
	c.supersededSum += hash
}

func (c *collector) Skip(from decode.Origin, reason string, line int64) {
	countSkip(&c.census.Origin(from).Input, reason, 1)
	c.note(reason, from.Source, line)
}

func (c *collector) Describe(file string, cluster decode.Cluster) { c.census.Describe(file, cluster) }

func (c *collector) Forms(file string, forms decode.Forms) { c.census.AddForms(file, forms) }

// transcoded takes a file that grep and jq cannot read as it is.
func (c *collector) transcoded(file string) {
	c.Forms(file, decode.FormsOf(auditsiftv1.Form_FORM_OTHER))
}

func (c *collector) damaged(name string, cause error) {
	countSkip(&c.census.Origin(decode.Origin{Source: name}).Input, unreadableFile, 1)
	c.noteDamage(name, cause)
}

func countSkip(input *auditsiftv1.Input, reason string, count int64) {
	if input.Skipped == nil {
		input.Skipped = map[string]int64{}
	}
	input.Skipped[reason] += count
}

// drain visits each cluster's distinct events in order. The origins must have
// their clusters.
func (c *collector) drain(visit func(*record) error) error {
	// Copies are neighbours, so only the clusters of the latest identity are remembered.
	var latest [identityBytes]byte
	var visited []*clusters.Cluster
	var next record
	return c.dated.Drain(func(key, value []byte) error {
		next = c.recordOf(key, value)
		cluster := next.origin.Cluster
		if identity := [identityBytes]byte(key); identity != latest {
			latest, visited = identity, visited[:0]
		}
		if !slices.Contains(visited, cluster) {
			visited = append(visited, cluster)
			return visit(&next)
		}
		countSkip(cluster.Input, duplicate, 1)
		c.note(duplicate, next.origin.Source, next.line)
		return nil
	})
}

func (c *collector) count(of func(*auditsiftv1.Input) int64) (total int64) {
	for _, origin := range c.census.Origins {
		total += of(&origin.Input)
	}
	return total
}

// records counts the audit records and log lines that were read.
func (c *collector) records() int64 {
	return c.count((*auditsiftv1.Input).GetEvents) + c.count((*auditsiftv1.Input).GetLogLines)
}

func (c *collector) requireEvents() error {
	if c.records() > 0 {
		return nil
	}
	if notes := c.notes(); len(notes) > 0 {
		return fmt.Errorf("%w: %s", errNoEvents, strings.Join(notes[:min(3, len(notes))], "; "))
	}
	return fmt.Errorf("%w: it is empty", errNoEvents)
}

func (c *collector) close() {
	c.dated.Close()
	c.yearless.Close()
	c.states.Close()
}
