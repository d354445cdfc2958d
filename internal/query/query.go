// Package query filters, counts and ranks audit records, with the flags and outputs of `oc dev_tool audit`.
//
// Start with [Query]. filter.go chooses the records. rows.go, stats.go and top.go are the outputs,
// and groups.go does the counting behind -o top.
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
	// Output is wide, json, csv, top, top=N or stats. If it is empty, each record is printed as one short line.
	Output string
	// By is what -o top and -o csv group the records by, and is a key of groupings. The default for top is "user".
	By string
	// FoldNamespaces are the patterns for [audit.NewNamespaceFolder].
	FoldNamespaces []string
}

// A printer takes the matching records, in order.
type printer interface {
	add(record) error
	// finish writes whatever had to wait for the last record.
	finish() error
}

// Query is one run of `auditsift query`. The caller uses it in three steps:
//
//  1. It asks Keep and then Where whether each record matches.
//  2. It passes each match to Add or, if Counts is true, to Summarize and then AddSummary.
//  3. It calls Finish.
//
// Keep, Where and Summarize change nothing in the Query, so several goroutines can call them at once.
type Query struct {
	// NeedsWhole is set if Add uses a record's own JSON.
	NeedsWhole bool
	// IgnoresWhole is set if no method uses a record's own JSON.
	IgnoresWhole bool
	// Streams is set if Add prints each record at once, and does not wait for Finish.
	Streams bool

	conditions      []condition
	where           *cel.Expression
	namespaceFolder audit.NamespaceFolder
	// Exactly one of printer and counter is set.
	printer printer
	counter *counter
	out     *bufio.Writer
	notes   []string
}

// New returns a Query that prints to out. It fails on a flag whose value is not valid.
func New(options Options, out io.Writer) (*Query, error) {
	conditions, err := options.conditions()
	if err != nil {
		return nil, err
	}
	q := &Query{
		conditions:      conditions,
		namespaceFolder: audit.NewNamespaceFolder(options.FoldNamespaces),
		out:             bufio.NewWriter(out),
	}
	if options.Where != "" {
		q.where, err = cel.Condition(options.Where, cel.WholeRecord)
		if err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	if err := q.chooseOutput(options); err != nil {
		return nil, err
	}
	q.IgnoresWhole = !q.NeedsWhole && q.where == nil && options.PodSecurity == ""
	return q, nil
}

func (q *Query) chooseOutput(options Options) error {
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
		q.printer = newStats(q.out)
		q.NeedsWhole = true
	case options.Output == "", options.Output == "wide", options.Output == "json", options.Output == "csv":
		q.printer = newRowPrinter(q.out, output)
		q.NeedsWhole = output == "json"
		q.Streams = true
		if options.By != "" {
			q.notes = append(q.notes, "--by has no effect without -o top or -o csv")
		}
	default:
		return fmt.Errorf("-o must be wide, json, csv, top, top=N or stats, not %q", options.Output)
	}
	return nil
}

// Keep reports whether a record passes every flag of the filter except --where.
// It first folds the event's namespace, and so can change the event.
func (q *Query) Keep(event *auditsiftv1.Event, whole []byte) bool {
	q.namespaceFolder.Fold(event.Request)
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

// Add takes a record that matched. It must not be called if Counts is true.
func (q *Query) Add(event *auditsiftv1.Event, whole []byte) error {
	return q.printer.add(newRecord(event, whole))
}

// Counts reports whether the query wants only a summary of each record, in any order.
func (q *Query) Counts() bool { return q.counter != nil }

// Summarize appends the summary of a record that matched. It must be called only if Counts is true.
func (q *Query) Summarize(out []byte, event *auditsiftv1.Event) []byte {
	return q.counter.summarize(out, newRecord(event, nil))
}

// AddSummary counts a summary that Summarize wrote.
func (q *Query) AddSummary(summary []byte) error { return q.counter.add(summary) }

// Flush writes out what has been printed so far.
func (q *Query) Flush() error { return q.out.Flush() }

// Finish prints the rest of the output, and returns notes that the user should see with the result.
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
