package ingest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/fleet"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/recent"
	"github.com/auditsift/auditsift/internal/spill"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var errNoEvents = errors.New("no Kubernetes audit events or log lines in the input")

// collector takes the decoder's output: it sorts the events and counts the rest.
type collector struct {
	skips
	census          fleet.Census
	selection       *Selection
	dated, yearless *spill.Sorter
	// eventsByMonth tells which year the yearless lines belong to.
	eventsByMonth map[int64]int
	// supersededSum identifies an input that has nothing else in it.
	supersededSum uint64
	key, value    []byte
}

func newCollector(sortBudget int, selection *Selection) *collector {
	return &collector{selection: selection, dated: spill.NewSorter(sortBudget), yearless: spill.NewSorter(sortBudget / 4), eventsByMonth: map[int64]int{}}
}

const monthMicros = int64(30 * 24 * time.Hour / time.Microsecond)

func (c *collector) Event(from decode.Origin, event *auditsiftv1.Event, whole []byte) (err error) {
	origin := c.census.Origin(from)
	origin.Count(event)
	if err := c.census.CheckSize(); err != nil {
		return err
	}
	switch {
	case c.selection != nil:
		err = c.selectEvent(origin, event, whole)
	case event.TimeMicros < 0:
		err = c.add(c.yearless, item{origin, event, nil}, 0)
	default:
		if event.TimeMicros > 0 {
			c.eventsByMonth[event.TimeMicros/monthMicros]++
		}
		err = c.add(c.dated, item{origin, event, nil}, event.TimeMicros)
	}
	if err != nil {
		return source.Fatal{Cause: err}
	}
	return nil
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

// item is an event as it goes through the sorter.
type item struct {
	origin *fleet.Origin
	event  *auditsiftv1.Event
	whole  []byte
}

// identityBytes is how much of a key is the same in copies of an event.
const identityBytes = 8 + 16

// add sorts by a time. Of an event's copies, the one logged in most detail comes first.
func (c *collector) add(to *spill.Sorter, next item, micros int64) error {
	identity := recent.Identity(next.event).Bytes()
	c.key = append(append(binary.BigEndian.AppendUint64(c.key[:0], uint64(micros)), identity[:]...), ^byte(next.event.Request.GetLevel()))
	c.value = append(binary.AppendUvarint(binary.AppendUvarint(c.value[:0], uint64(next.origin.Index)), uint64(len(next.whole))), next.whole...)
	start, size := len(c.value), next.event.SizeVT()
	c.value = slices.Grow(c.value, size)[:start+size]
	if _, err := next.event.MarshalToSizedBufferVT(c.value[start:]); err != nil {
		return err
	}
	return to.Add(c.key, c.value)
}

func (c *collector) decodeItem(value []byte) (item, error) {
	index, width := binary.Uvarint(value)
	value = value[width:]
	length, width := binary.Uvarint(value)
	value = value[width:]
	next, encoded := item{c.census.Origins[index], new(auditsiftv1.Event), value[:length]}, value[length:]
	// One copy serves all its strings, unless keeping one of those would keep a body too.
	const small = 1 << 10
	if len(encoded) <= small {
		return next, next.event.UnmarshalVTUnsafe(bytes.Clone(encoded))
	}
	return next, next.event.UnmarshalVT(encoded)
}

// drain visits each cluster's distinct events in order. The origins must have
// their clusters.
func (c *collector) drain(visit func(identity []byte, next item) error) error {
	// Copies are neighbours, so only the clusters of the latest identity are remembered.
	var latest [identityBytes]byte
	var visited []*fleet.Cluster
	return c.dated.Drain(func(key, value []byte) error {
		next, err := c.decodeItem(value)
		if err != nil {
			return err
		}
		cluster := next.origin.Cluster
		if identity := [identityBytes]byte(key); identity != latest {
			latest, visited = identity, visited[:0]
		}
		if !slices.Contains(visited, cluster) {
			visited = append(visited, cluster)
			return visit(key[:identityBytes], next)
		}
		countSkip(cluster.Input, duplicate, 1)
		c.note(duplicate, next.origin.Source, next.event.Line)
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

func (c *collector) dateYearless() error {
	// A line lands nearest to the bulk of the dated events. With none it is the
	// latest date up to tomorrow, which allows for time zones.
	latest, isGuess := time.Now().UTC().AddDate(0, 0, 1), len(c.eventsByMonth) == 0
	if !isGuess {
		busiest := slices.MaxFunc(slices.Sorted(maps.Keys(c.eventsByMonth)), func(a, b int64) int { return c.eventsByMonth[a] - c.eventsByMonth[b] })
		latest = time.UnixMicro(busiest*monthMicros).UTC().AddDate(0, 6, 15)
	}
	return c.yearless.Drain(func(_, value []byte) error {
		next, err := c.decodeItem(value)
		if err != nil {
			return err
		}
		yearless := time.UnixMicro(next.event.TimeMicros).UTC()
		at := yearless.AddDate(latest.Year(), 0, 0)
		if at.After(latest) {
			at = yearless.AddDate(latest.Year()-1, 0, 0)
		}
		next.event.TimeMicros, next.event.Log.YearIsGuessed = max(0, at.UnixMicro()), isGuess
		return c.add(c.dated, next, next.event.TimeMicros)
	})
}

func (c *collector) close() {
	c.dated.Close()
	c.yearless.Close()
}
