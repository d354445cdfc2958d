package query

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/text"
)

// rowPrinter is a printer that prints each record as it comes.
type rowPrinter func(record) error

func (write rowPrinter) add(r record) error { return write(r) }
func (rowPrinter) finish() error            { return nil }

func newRowPrinter(out io.Writer, output string) rowPrinter {
	switch output {
	case "json":
		return jsonRows(out)
	case "csv":
		return csvRows(out)
	}
	return textRows(out, output == "wide")
}

func textRows(out io.Writer, showsAuditID bool) rowPrinter {
	return func(r record) error {
		id := ""
		if showsAuditID {
			id = "(" + r.AuditId + ") "
		}
		return printLine(out, fmt.Sprintf("%s %s[%6s][%12s] [%3d] %s [%s]",
			r.Received().Format(time.TimeOnly), id, strings.ToUpper(r.Verb), r.Latency(), r.Code, r.Uri, r.Username))
	}
}

// printLine prints a line that holds log text, with control characters spelled out.
func printLine(out io.Writer, line string) error {
	_, err := io.WriteString(out, text.SafeLine(line)+"\n")
	return err
}

// jsonRows writes a plain audit log, whatever form the input had.
func jsonRows(out io.Writer) rowPrinter {
	var line bytes.Buffer
	return func(r record) error {
		line.Reset()
		if err := json.Compact(&line, r.Whole); err != nil {
			return fmt.Errorf("%s:%d: %w", r.Event.Source, r.Event.Line, err)
		}
		// The items of an EventList leave out their kind and apiVersion.
		content := line.Bytes()
		if !bytes.Contains(content, []byte(`"apiVersion":"audit.k8s.io/`)) {
			content = append([]byte(`{"kind":"Event","apiVersion":"audit.k8s.io/v1",`), content[1:]...)
		}
		_, err := out.Write(append(content, '\n'))
		return err
	}
}

func csvRows(out io.Writer) rowPrinter {
	table := newCSVTable(out,
		"time", "auditID", "stage", "verb", "code", "latency_ms",
		"user", "component", "userAgent", "sourceIP",
		"apiGroup", "resource", "subresource", "namespace", "name", "requestURI")
	return func(r record) error {
		return table.writeRow(
			r.Received().Format("2006-01-02T15:04:05.000000Z"), r.AuditId, r.stage(), r.Verb, statusCode(r), milliseconds(r.Latency()),
			r.Username, r.Component, r.UserAgent, r.SourceIp,
			r.ApiGroup, r.Resource, r.Subresource, r.Namespace, r.Name, r.Uri)
	}
}

// csvTable writes CSV in which a spreadsheet takes no cell for a formula.
type csvTable struct{ writer *csv.Writer }

func newCSVTable(out io.Writer, header ...string) csvTable {
	table := csvTable{csv.NewWriter(out)}
	_ = table.writeRow(header...) // The buffered writer underneath returns the error again on the next row or the flush.
	return table
}

func (t csvTable) writeRow(cells ...string) error {
	for i, cell := range cells {
		cells[i] = text.SafeLine(cell)
		looksLikeFormula := strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0
		if looksLikeFormula {
			cells[i] = "'" + cells[i]
		}
	}
	defer t.writer.Flush()
	return t.writer.Write(cells)
}

func milliseconds(d time.Duration) string {
	return strconv.FormatFloat(float64(max(0, d))/float64(time.Millisecond), 'f', 3, 64)
}
