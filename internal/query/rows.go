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

// rows prints each record as it comes.
type rows func(record) error

func (write rows) add(r record) error { return write(r) }
func (rows) finish() error            { return nil }

func newRows(out io.Writer, output string) printer {
	switch output {
	case "json":
		return jsonRows(out)
	case "csv":
		return csvRows(out)
	}
	return rows(func(r record) error {
		id := ""
		if output == "wide" {
			id = "(" + r.AuditId + ") "
		}
		return printLine(out, fmt.Sprintf("%s %s[%6s][%12s] [%3d] %s [%s]", r.Received().Format(time.TimeOnly), id, strings.ToUpper(r.Verb), r.Latency(), r.Code, r.Uri, r.Username))
	})
}

func printLine(out io.Writer, line string) error {
	_, err := io.WriteString(out, text.Line(line)+"\n")
	return err
}

// jsonRows writes a plain audit log, whatever form was read.
func jsonRows(out io.Writer) rows {
	var line bytes.Buffer
	return func(r record) error {
		line.Reset()
		if err := json.Compact(&line, r.Whole); err != nil {
			return fmt.Errorf("%s:%d: %w", r.Event.Source, r.Event.Line, err)
		}
		// An EventList's items leave these out.
		content := line.Bytes()
		if !bytes.Contains(content, []byte(`"apiVersion":"audit.k8s.io/`)) {
			content = append([]byte(`{"kind":"Event","apiVersion":"audit.k8s.io/v1",`), content[1:]...)
		}
		_, err := out.Write(append(content, '\n'))
		return err
	}
}

// table writes CSV in which no cell is a formula.
type table struct{ *csv.Writer }

func newTable(out io.Writer, header ...string) table {
	t := table{csv.NewWriter(out)}
	_ = t.row(header...) // The buffer under it keeps the error for the next row, or the flush.
	return t
}

func (t table) row(cells ...string) error {
	for i, cell := range cells {
		if cells[i] = text.Line(cell); strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
			cells[i] = "'" + cells[i]
		}
	}
	defer t.Flush()
	return t.Write(cells)
}

func milliseconds(d time.Duration) string {
	return strconv.FormatFloat(float64(max(0, d))/float64(time.Millisecond), 'f', 3, 64)
}

func csvRows(out io.Writer) rows {
	t := newTable(out, "time", "auditID", "stage", "verb", "code", "latency_ms", "user", "component", "userAgent", "sourceIP",
		"apiGroup", "resource", "subresource", "namespace", "name", "requestURI")
	return func(r record) error {
		return t.row(r.Received().Format("2006-01-02T15:04:05.000000Z"), r.AuditId, r.stage(), r.Verb, strconv.Itoa(int(r.Code)), milliseconds(r.Latency()),
			r.Username, r.Component, r.UserAgent, r.SourceIp, r.ApiGroup, r.Resource, r.Subresource, r.Namespace, r.Name, r.Uri)
	}
}
