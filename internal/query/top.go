package query

import (
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// headline is the line that top and stats open with.
type headline struct {
	count int64
	// first and last are when requests were received, in microseconds.
	first, last int64
}

func (h *headline) note(received int64) {
	if h.count++; h.count == 1 {
		h.first, h.last = received, received
	}
	h.first, h.last = min(h.first, received), max(h.last, received)
}

func (h *headline) String() string {
	if h.count == 0 {
		return "count: 0"
	}
	first, last := time.UnixMicro(h.first).UTC(), time.UnixMicro(h.last).UTC()
	return fmt.Sprintf("count: %d, first: %s, last: %s, duration: %s", h.count, first.Format(time.RFC3339), last.Format(time.RFC3339), last.Sub(first))
}

// counter puts records in groups, and prints those at the end.
type counter struct {
	headline
	key         func(record) groupKey
	groups      *groups
	sectionHits map[string]int64
	finish      func() error
}

func (c *counter) summarize(out []byte, r record) []byte {
	out = binary.LittleEndian.AppendUint64(out, uint64(r.Event.TimeMicros-r.LatencyMicros))
	out = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(out, uint64(r.Latency())), uint32(r.Code))
	return c.key(r).append(out)
}

func (c *counter) add(summary []byte) error {
	c.note(int64(binary.LittleEndian.Uint64(summary)))
	latency, code := time.Duration(binary.LittleEndian.Uint64(summary[8:])), int32(binary.LittleEndian.Uint32(summary[16:]))
	g, err := c.groups.of(summary[20:])
	if err != nil {
		return err
	}
	if g.add(code, 1, latency); g.Section != "" {
		c.sectionHits[g.Section]++
	}
	return nil
}

func newCounter(by grouping) *counter {
	return &counter{groups: newGroups(), sectionHits: map[string]int64{}, key: func(r record) groupKey { return groupKey{Label: by.value(r)} }}
}

// newTop ranks the values of a grouping, or the requests under each.
func newTop(out io.Writer, by grouping, rows int) *counter {
	c := newCounter(by)
	if by.heading != nil {
		c.key = func(r record) groupKey { return groupKey{by.value(r), requestPath(r) + " [" + r.Username + "]"} }
	}
	c.finish = func() error { return c.printTop(out, by, rows) }
	return c
}

func (c *counter) printTop(out io.Writer, by grouping, rows int) error {
	if err := printLine(out, c.String()); err != nil {
		return err
	}
	var section string
	var rank, width int
	return c.groups.ranked(func(g *group) error {
		if g.Section != section {
			section, rank, width = g.Section, 0, len(strconv.FormatInt(g.Count, 10))
			if _, err := fmt.Fprintf(out, "\nTop %d %s (of %d total hits):\n", rows, by.heading(section), c.sectionHits[section]); err != nil {
				return err
			}
		}
		switch rank++; {
		case rank > rows:
			return nil
		case by.heading == nil:
			return printLine(out, fmt.Sprintf("%-20s %s", fmt.Sprint(g.Count, "x"), g.Label))
		}
		var codes []string
		for _, each := range g.Codes {
			codes = append(codes, fmt.Sprintf("%d-%d", each.Code, each.Count))
		}
		return printLine(out, fmt.Sprintf("%*dx [%12s] [%s] %s", width, g.Count, g.Latency/time.Duration(g.Count), strings.Join(codes, ","), g.Label))
	})
}

// newGroupedCSV has a row for every value of a grouping.
func newGroupedCSV(out io.Writer, by grouping, name string) *counter {
	c, rows := newCounter(by), newTable(out, name, "count", "mean_latency_ms")
	c.finish = func() error {
		return c.groups.ranked(func(g *group) error {
			return rows.row(g.Label, strconv.FormatInt(g.Count, 10), milliseconds(g.Latency/time.Duration(g.Count)))
		})
	}
	return c
}
