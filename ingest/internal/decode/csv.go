package decode

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// recordColumns hold a whole log line, in CloudWatch Logs and in Log Analytics' tables.
var recordColumns = []string{"@message", "message", "log_s", "logmessage", "logentry"}

// table is the header of a CSV export.
type table struct {
	separator rune
	// isSpaced is set if a space follows each separator. Otherwise one belongs to its cell, as in a stack trace.
	isSpaced bool
	// columns are spelled as in the file.
	columns []string
	// offset is where the rows start.
	offset int
}

// findTable looks for a header among the first lines, since people put a title above it.
func findTable(head []byte) (found table, ok bool) {
	const mostTitleLines = 10
	for number, line := range slices.Collect(bytes.Lines(head)) {
		if number == mostTitleLines || bytes.ContainsRune(line, '{') {
			break
		}
		found.offset += len(line)
		for _, separator := range ",;\t|" {
			reader := csv.NewReader(bytes.NewReader(line))
			reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t' && bytes.Contains(line, []byte(string(separator)+" "))
			columns, err := reader.Read()
			if err == nil && isHeader(columns) {
				found.separator, found.isSpaced, found.columns = separator, reader.TrimLeadingSpace, columns
				return found, true
			}
		}
	}
	return table{}, false
}

func isHeader(columns []string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(columns, func(column string) bool { return slices.Contains(names, columnKey(column)) })
	}
	// A word such as "message" could as well be the end of a sentence.
	return has("@message", "log_s") || has(recordColumns...) && has(timeColumns...) || has("verb") && has("auditid", "requesturi")
}

// csvRows reads each row as the JSON object that the same export would have given.
func (d *Decoder) csvRows(in *window, header table) {
	in.advance(header.offset)
	firstLine := in.line - 1
	limited := &io.LimitedReader{R: in}
	reader := csv.NewReader(limited)
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = header.separator, -1, true, true
	reader.TrimLeadingSpace = header.isSpaced
	d.noteForm(auditsiftv1.Form_FORM_CSV)
	for d.err == nil {
		limited.N = MaxRecordBytes
		cells, err := reader.Read()
		// With lazy quotes and any number of fields, only the stream itself can fail.
		if err != nil {
			return
		}
		line, _ := reader.FieldPos(0)
		number := firstLine + int64(line)
		switch text := strings.Join(cells, ""); {
		case limited.N == 0:
			d.skip(TooLong, number)
			return
		case strings.TrimSpace(text) == "":
		case !strings.Contains(text, "{") && isHeader(cells):
			// Another export has been appended.
			header.columns = slices.Clone(cells)
		default:
			d.row(rowOf(header.columns, cells), number)
		}
	}
}

func rowOf(columns, cells []string) row {
	cellsByColumn := row{}
	for i, cell := range cells[:min(len(cells), len(columns))] {
		if cell != "" {
			cellsByColumn[columnKey(columns[i])] = cell
		}
	}
	return cellsByColumn
}
