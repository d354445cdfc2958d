package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/order"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/prose"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Reasons for skipping, beside the decoder's.
const (
	duplicate      = "duplicate"
	unreadableFile = "unreadable-file"
)

var errNoEvents = errors.New("no Kubernetes audit events or log lines in the input")

// collector takes the decoder's output: it sorts the events and counts the rest.
type collector struct {
	dated, yearless *order.Sorter
	// eventsByMonth tells which year the yearless lines belong to.
	eventsByMonth map[int64]int
	auditRecords  int64
	logLines      int64
	// supersededSum identifies an input that has nothing else in it.
	supersededSum uint64
	skipped       map[string]int64
	firstSkip     map[string]string
	damage        []string
}

func newCollector(sortBudget int) *collector {
	return &collector{
		dated: order.NewSorter(sortBudget), yearless: order.NewSorter(sortBudget / 4),
		eventsByMonth: map[int64]int{}, skipped: map[string]int64{}, firstSkip: map[string]string{},
	}
}

const monthMicros = int64(30 * 24 * time.Hour / time.Microsecond)

func (c *collector) Event(event *auditsiftv1.Event) error {
	if event.Request != nil {
		c.auditRecords++
	} else {
		c.logLines++
	}
	sorter := c.dated
	if event.TimeMicros < 0 {
		sorter = c.yearless
	} else if event.TimeMicros > 0 {
		c.eventsByMonth[event.TimeMicros/monthMicros]++
	}
	if err := sorter.Add(event); err != nil {
		return source.Fatal{Cause: err}
	}
	return nil
}

func (c *collector) Superseded(hash uint64) {
	c.auditRecords++
	c.supersededSum += hash
}

func (c *collector) Skip(reason, source string, line int64) {
	if c.skipped[reason]++; c.skipped[reason] > 1 {
		return
	}
	switch {
	case line == 0:
		c.firstSkip[reason] = source
	case source == "":
		c.firstSkip[reason] = fmt.Sprintf("line %d", line)
	default:
		c.firstSkip[reason] = fmt.Sprintf("%s:%d", source, line)
	}
}

func (c *collector) damaged(name string, cause error) {
	const mostNamed = 20
	if c.skipped[unreadableFile]++; len(c.damage) < mostNamed {
		c.damage = append(c.damage, fmt.Sprintf("cannot read all of %s: %v", name, cause))
	}
}

// finish dates the yearless lines, and refuses an input with no events.
func (c *collector) finish() error {
	if c.auditRecords+c.logLines == 0 {
		if notes := c.notes(); len(notes) > 0 {
			return fmt.Errorf("%w: %s", errNoEvents, strings.Join(notes[:min(3, len(notes))], "; "))
		}
		return fmt.Errorf("%w: it is empty", errNoEvents)
	}
	latest := c.latestPlausible()
	copies, err := c.yearless.Drain(func(event *auditsiftv1.Event) error {
		event.TimeMicros = lastOccurrence(time.UnixMicro(event.TimeMicros).UTC(), latest).UnixMicro()
		return c.dated.Add(event)
	})
	c.countCopies(copies)
	return err
}

// latestPlausible is half a year after the bulk of the dated events, so that a
// yearless line lands nearest to them. With none it is tomorrow, which allows
// for time zones.
func (c *collector) latestPlausible() time.Time {
	if len(c.eventsByMonth) == 0 {
		return time.Now().UTC().AddDate(0, 0, 1)
	}
	busiest := slices.MaxFunc(slices.Sorted(maps.Keys(c.eventsByMonth)), func(a, b int64) int {
		return c.eventsByMonth[a] - c.eventsByMonth[b]
	})
	return time.UnixMicro(busiest*monthMicros).UTC().AddDate(0, 6, 15)
}

func lastOccurrence(yearless, latest time.Time) time.Time {
	at := yearless.AddDate(latest.Year(), 0, 0)
	if at.After(latest) {
		return yearless.AddDate(latest.Year()-1, 0, 0)
	}
	return at
}

func (c *collector) countCopies(copies int64) {
	if copies > 0 {
		c.skipped[duplicate] += copies
	}
}

// notes words what was skipped, a line for each damaged file and each reason.
func (c *collector) notes() []string {
	notes := slices.Clone(c.damage)
	for _, reason := range slices.Sorted(maps.Keys(c.skipped)) {
		count := c.skipped[reason]
		if reason == unreadableFile && count == int64(len(c.damage)) {
			continue
		}
		wording := skipWordings[reason]
		note := fmt.Sprintf("skipped %s (%s: %s)", prose.Count(count, wording.noun), reason, wording.why)
		if first := c.firstSkip[reason]; first != "" {
			note += ", first at " + first
		}
		notes = append(notes, note)
	}
	return notes
}

var skipWordings = map[string]struct{ noun, why string }{
	decode.Malformed:    {"line", "cut or invalid JSON or XML"},
	decode.Unrecognized: {"line", "neither an audit event nor a known log format"},
	decode.NoTimestamp:  {"audit record", "no valid time"},
	decode.TooLong:      {"line", fmt.Sprintf("over the limit of %d MiB", decode.MaxRecordBytes>>20)},
	decode.BinaryFile:   {"file", "not text"},
	duplicate:           {"record", "a copy of another"},
	unreadableFile:      {"file", "damaged or not permitted"},
}

func (c *collector) close() {
	// Nothing is lost if a temporary file fails to close.
	_ = c.dated.Close()
	_ = c.yearless.Close()
}
