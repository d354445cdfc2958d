package query

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/cel"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Options are the flags of `auditsift query`.
type Options struct {
	Filter
	// Output is "", wide, json, csv, top, top=N or stats.
	Output string
	// By is a key of groupings, or empty.
	By             string
	FoldNamespaces []string
}

// A printer takes the matching records, in order.
type printer interface {
	add(record) error
	// finish writes whatever had to wait for the last record.
	finish() error
}

// Query is given records by Keep and Where, then by Add or, if it Counts, by Summarize and
// AddSummary, and is then told to Finish. Keep, Where and Summarize change nothing in it.
type Query struct {
	// NeedsWhole is set if Add uses a record's own JSON, and IgnoresWhole if nothing does.
	NeedsWhole, IgnoresWhole bool
	// Streams is set if Add prints at once.
	Streams bool

	conditions []condition
	where      *cel.Expression
	folder     audit.NamespaceFolder
	// Only one of printer and counter is set.
	printer printer
	counter *counter
	out     *bufio.Writer
	notes   []string
}

// New fails on a flag that makes no sense.
func New(options Options, out io.Writer) (q *Query, err error) {
	q = &Query{folder: audit.NewNamespaceFolder(options.FoldNamespaces), out: bufio.NewWriter(out)}
	if q.conditions, err = options.conditions(); err != nil {
		return nil, err
	}
	if options.Where != "" {
		if q.where, err = cel.Condition(options.Where, cel.WholeRecord); err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	err = q.choosePrinter(options)
	q.IgnoresWhole = !q.NeedsWhole && q.where == nil && options.PodSecurity == ""
	return q, err
}

func (q *Query) choosePrinter(options Options) error {
	const defaultRows = 10
	by, known := groupings[cmp.Or(options.By, "user")]
	if !known {
		return fmt.Errorf("--by must be one of %s, not %q", strings.Join(slices.Sorted(maps.Keys(groupings)), ", "), options.By)
	}
	output, count, hasCount := strings.Cut(options.Output, "=")
	rows, err := strconv.Atoi(count)
	switch {
	case output == "top" && !hasCount:
		q.counter = newTop(q.out, by, defaultRows)
	case output == "top" && err == nil && rows > 0:
		q.counter = newTop(q.out, by, rows)
	case options.Output == "csv" && options.By != "":
		q.counter = newGroupedCSV(q.out, by, options.By)
	case options.Output == "stats":
		q.printer, q.NeedsWhole = newStats(q.out), true
	case options.Output == "", options.Output == "wide", options.Output == "json", options.Output == "csv":
		q.printer, q.NeedsWhole, q.Streams = newRows(q.out, output), output == "json", true
		if options.By != "" {
			q.notes = append(q.notes, "--by has no effect without -o top or -o csv")
		}
	default:
		return fmt.Errorf("-o must be wide, json, csv, top, top=N or stats, not %q", options.Output)
	}
	return nil
}

// Keep reports whether a record passes the filter.
func (q *Query) Keep(event *auditsiftv1.Event, whole []byte) bool {
	q.folder.Fold(event.Request)
	r := newRecord(event, whole)
	for _, holds := range q.conditions {
		if !holds(r) {
			return false
		}
	}
	return true
}

// Where reports whether a record passes --where.
func (q *Query) Where(event *auditsiftv1.Event, whole []byte) (bool, error) {
	if q.where == nil {
		return true, nil
	}
	return q.where.Holds(new(cel.NewRecord(event, whole)))
}

// Add takes a record that was kept.
func (q *Query) Add(event *auditsiftv1.Event, whole []byte) error {
	return q.printer.add(newRecord(event, whole))
}

// Counts reports whether the query wants only a summary of each record, in any order.
func (q *Query) Counts() bool { return q.counter != nil }

// Summarize appends the summary of a record that was kept.
func (q *Query) Summarize(out []byte, event *auditsiftv1.Event) []byte {
	return q.counter.summarize(out, newRecord(event, nil))
}

// AddSummary takes what Summarize wrote.
func (q *Query) AddSummary(summary []byte) error { return q.counter.add(summary) }

// Flush writes what has been printed so far.
func (q *Query) Flush() error { return q.out.Flush() }

// Finish prints the rest, and returns what the user should know about the result.
func (q *Query) Finish() (notes []string, err error) {
	if q.Counts() {
		err = q.counter.finish()
	} else {
		err = q.printer.finish()
	}
	if err != nil {
		return nil, err
	}
	return q.notes, q.Flush()
}
