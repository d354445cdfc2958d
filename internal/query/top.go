package query

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"
)

// A grouping is a value of --by.
type grouping struct {
	// value returns what a record is grouped by.
	value func(record) string
	// heading, if set, makes each value a section of -o top that ranks its own requests, and returns
	// the section's name. If heading is nil, -o top ranks the values themselves.
	heading func(value string) string
}

var groupings = map[string]grouping{
	"user":      {value: func(r record) string { return cmp.Or(r.Username, "(unauthenticated)") }},
	"agent":     {value: func(r record) string { return cmp.Or(r.UserAgent, "(none)") }},
	"component": {value: record.GetComponent},
	"namespace": {value: func(r record) string { return cmp.Or(r.Namespace, "(none)") }},
	"resource": {value: func(r record) string {
		return cmp.Or(path.Join(r.ApiGroup, r.ApiVersion, r.Resource), "(non-resource)")
	}},
	"verb": {
		value:   func(r record) string { return strings.ToUpper(r.Verb) },
		heading: strconv.Quote,
	},
	"httpstatus": {
		value:   statusCode,
		heading: func(code string) string { return code },
	},
}

// requestPath returns a request's URI without its parameters, except for the selectors, which tell one list from another.
func requestPath(r record) string {
	address, _, _ := strings.Cut(r.Uri, "?")
	var selectors []string
	for _, name := range []string{"fieldSelector", "labelSelector"} {
		if selector := r.parameter(name); selector != "" {
			selectors = append(selectors, name+"="+selector)
		}
	}
	return strings.TrimSuffix(address+"?"+strings.Join(selectors, "&"), "?")
}

// headline is the first line of -o top and -o stats: how many records matched, and over what time.
type headline struct {
	count int64
	// firstMicros and lastMicros are when the earliest and the latest request were received.
	firstMicros, lastMicros int64
}

func (h *headline) add(receivedMicros int64) {
	if h.count == 0 {
		h.firstMicros, h.lastMicros = receivedMicros, receivedMicros
	}
	h.count++
	h.firstMicros = min(h.firstMicros, receivedMicros)
	h.lastMicros = max(h.lastMicros, receivedMicros)
}

func (h *headline) String() string {
	if h.count == 0 {
		return "count: 0"
	}
	first := time.UnixMicro(h.firstMicros).UTC()
	last := time.UnixMicro(h.lastMicros).UTC()
	return fmt.Sprintf("count: %d, first: %s, last: %s, duration: %s",
		h.count, first.Format(time.RFC3339), last.Format(time.RFC3339), last.Sub(first))
}

// counter counts records in groups, and prints the groups at the end.
type counter struct {
	headline headline
	key      func(record) groupKey
	groups   *groupTable
	// sectionHits counts the records in each section.
	sectionHits map[string]int64
	// finish prints the result.
	finish func() error
}

func newCounter(by grouping) *counter {
	return &counter{
		key:         func(r record) groupKey { return groupKey{Label: by.value(r)} },
		groups:      newGroupTable(),
		sectionHits: map[string]int64{},
	}
}

// A record's summary is the time at which the request was received, and then these fields at these offsets.
const (
	summaryLatencyOffset = 8
	summaryCodeOffset    = 16
	summaryKeyOffset     = 20
)

func (c *counter) summarize(out []byte, r record) []byte {
	out = binary.LittleEndian.AppendUint64(out, uint64(r.Event.TimeMicros-r.LatencyMicros))
	out = binary.LittleEndian.AppendUint64(out, uint64(r.Latency()))
	out = binary.LittleEndian.AppendUint32(out, uint32(r.Code))
	return c.key(r).appendTo(out)
}

func (c *counter) add(summary []byte) error {
	receivedMicros := int64(binary.LittleEndian.Uint64(summary))
	latency := time.Duration(binary.LittleEndian.Uint64(summary[summaryLatencyOffset:]))
	code := int32(binary.LittleEndian.Uint32(summary[summaryCodeOffset:]))
	c.headline.add(receivedMicros)
	g, err := c.groups.get(summary[summaryKeyOffset:])
	if err != nil {
		return err
	}
	g.add(code, 1, latency)
	if g.Section != "" {
		c.sectionHits[g.Section]++
	}
	return nil
}

// newTop returns the counter for -o top. It ranks the values of a grouping or, if the grouping
// has headings, the requests under each value.
func newTop(out io.Writer, by grouping, rows int) *counter {
	c := newCounter(by)
	if by.heading != nil {
		c.key = func(r record) groupKey {
			return groupKey{Section: by.value(r), Label: requestPath(r) + " [" + r.Username + "]"}
		}
	}
	c.finish = func() error { return c.printTop(out, by, rows) }
	return c
}

func (c *counter) printTop(out io.Writer, by grouping, rows int) error {
	if err := printLine(out, c.headline.String()); err != nil {
		return err
	}
	var section string
	var rank, countWidth int
	return c.groups.visitRanked(func(g *group) error {
		if g.Section != section {
			section = g.Section
			rank = 0
			// A section's first count is its largest.
			countWidth = len(strconv.FormatInt(g.Count, 10))
			_, err := fmt.Fprintf(out, "\nTop %d %s (of %d total hits):\n", rows, by.heading(section), c.sectionHits[section])
			if err != nil {
				return err
			}
		}
		rank++
		if rank > rows {
			return nil
		}
		if by.heading == nil {
			return printLine(out, fmt.Sprintf("%-20s %s", fmt.Sprint(g.Count, "x"), g.Label))
		}
		return printLine(out, fmt.Sprintf("%*dx [%12s] [%s] %s", countWidth, g.Count, g.meanLatency(), formatCodes(g.Codes), g.Label))
	})
}

// formatCodes writes each status code with its count, as in "200-14,404-2".
func formatCodes(codes []codeCount) string {
	var pairs []string
	for _, each := range codes {
		pairs = append(pairs, fmt.Sprintf("%d-%d", each.Code, each.Count))
	}
	return strings.Join(pairs, ",")
}

// newGroupedCSV returns the counter for -o csv with --by. It prints a row for every value of the grouping.
func newGroupedCSV(out io.Writer, by grouping, column string) *counter {
	c := newCounter(by)
	table := newCSVTable(out, column, "count", "mean_latency_ms")
	c.finish = func() error {
		return c.groups.visitRanked(func(g *group) error {
			return table.writeRow(g.Label, strconv.FormatInt(g.Count, 10), milliseconds(g.meanLatency()))
		})
	}
	return c
}
