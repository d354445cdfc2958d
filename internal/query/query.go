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

	"github.com/auditsift/auditsift/internal/auditcel"
	"github.com/auditsift/auditsift/internal/component"
	"github.com/auditsift/auditsift/internal/prose"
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
	add(*record) error
	// finish writes whatever had to wait for the last record.
	finish() error
}

// Query is given records by Keep and Add, and then told to Finish.
type Query struct {
	// NeedsWhole is set if Add uses a record's own JSON, and Streams if it prints at once.
	NeedsWhole, Streams bool

	conditions []condition
	where      *where
	folder     component.Folder
	printer    printer
	out        *bufio.Writer
	notes      []string
}

// New fails on a flag that makes no sense.
func New(options Options, out io.Writer) (q *Query, err error) {
	q = &Query{folder: component.NewFolder(options.FoldNamespaces), out: bufio.NewWriter(out)}
	if q.conditions, err = options.conditions(); err != nil {
		return nil, err
	}
	if options.Where != "" {
		q.where = new(where)
		if q.where.condition, err = auditcel.Condition(options.Where, auditcel.WholeRecord); err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
		q.conditions = append(q.conditions, q.where.holds)
	}
	return q, q.choosePrinter(options)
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
		q.printer = newTop(q.out, by, defaultRows)
	case output == "top" && err == nil && rows > 0:
		q.printer = newTop(q.out, by, rows)
	case options.Output == "csv" && options.By != "":
		q.printer = newGroupedCSV(q.out, by, options.By)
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
	return !slices.ContainsFunc(q.conditions, func(holds condition) bool { return !holds(r) })
}

// Add takes a record that was kept.
func (q *Query) Add(event *auditsiftv1.Event, whole []byte) error {
	return q.printer.add(newRecord(event, whole))
}

// Flush writes what has been printed so far.
func (q *Query) Flush() error { return q.out.Flush() }

// Finish prints the rest, and returns what the user should know about the result.
func (q *Query) Finish() (notes []string, err error) {
	if q.where != nil && q.where.failures > 0 {
		q.notes = append(q.notes, fmt.Sprintf("--where failed on %s, which did not match; the first error: %v", prose.Count(q.where.failures, "record"), q.where.firstError))
	}
	if err := q.printer.finish(); err != nil {
		return nil, err
	}
	return q.notes, q.Flush()
}
