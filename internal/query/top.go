package query

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// summary is the line that top and stats open with. Its records come in order.
type summary struct {
	count       int64
	first, last time.Time
}

func (s *summary) note(r *record) {
	if s.count++; s.count == 1 {
		s.first = r.Received()
	}
	s.last = r.Received()
}

func (s *summary) String() string {
	if s.count == 0 {
		return "count: 0"
	}
	return fmt.Sprintf("count: %d, first: %s, last: %s, duration: %s", s.count, s.first.Format(time.RFC3339), s.last.Format(time.RFC3339), s.last.Sub(s.first))
}

// top ranks the values of a grouping, or the requests under each.
type top struct {
	summary
	out         io.Writer
	by          grouping
	rows        int
	groups      *groups
	sectionHits map[string]int64
}

func newTop(out io.Writer, by grouping, rows int) *top {
	return &top{out: out, by: by, rows: rows, groups: newGroups(), sectionHits: map[string]int64{}}
}

func (t *top) add(r *record) error {
	t.note(r)
	key := groupKey{Label: t.by.value(r)}
	if t.by.heading != nil {
		key = groupKey{key.Label, requestPath(r) + " [" + r.Username + "]"}
		t.sectionHits[key.Section]++
	}
	return t.groups.add(key, r)
}

func (t *top) finish() error {
	if err := printLine(t.out, t.String()); err != nil {
		return err
	}
	var section string
	var rank, width int
	return t.groups.ranked(func(g *group) error {
		if g.Section != section {
			section, rank, width = g.Section, 0, len(strconv.FormatInt(g.Count, 10))
			if _, err := fmt.Fprintf(t.out, "\nTop %d %s (of %d total hits):\n", t.rows, t.by.heading(section), t.sectionHits[section]); err != nil {
				return err
			}
		}
		switch rank++; {
		case rank > t.rows:
			return nil
		case t.by.heading == nil:
			return printLine(t.out, fmt.Sprintf("%-20s %s", fmt.Sprint(g.Count, "x"), g.Label))
		}
		var codes []string
		for _, code := range slices.Sorted(maps.Keys(g.Codes)) {
			codes = append(codes, fmt.Sprintf("%d-%d", code, g.Codes[code]))
		}
		return printLine(t.out, fmt.Sprintf("%*dx [%12s] [%s] %s", width, g.Count, g.Latency/time.Duration(g.Count), strings.Join(codes, ","), g.Label))
	})
}

// groupedCSV has a row for every value of a grouping.
type groupedCSV struct {
	table  table
	by     grouping
	groups *groups
}

func newGroupedCSV(out io.Writer, by grouping, name string) groupedCSV {
	return groupedCSV{newTable(out, name, "count", "mean_latency_ms"), by, newGroups()}
}

func (c groupedCSV) add(r *record) error { return c.groups.add(groupKey{Label: c.by.value(r)}, r) }

func (c groupedCSV) finish() error {
	return c.groups.ranked(func(g *group) error {
		return c.table.row(g.Label, strconv.FormatInt(g.Count, 10), milliseconds(g.Latency/time.Duration(g.Count)))
	})
}
