package decode

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// csvHeader describes a CSV export.
type csvHeader struct {
	separator rune
	// isSpaced is set if a space follows each separator. Otherwise a leading space belongs to its cell, as in a stack trace.
	isSpaced bool
	// columns are spelled as in the file.
	columns []string
	// rowsOffset is the offset in the stream of the line after the header.
	rowsOffset int
}

// csvSniffBytes returns how far to look for a header, given a stream's first bytes. A table can have hundreds of
// columns, but a pipe may have no more to give yet, so the search goes further only if the first lines are long.
func csvSniffBytes(head []byte) int {
	if len(head) == sniffBytes && bytes.Count(head, []byte("\n")) < 3 {
		return readBytes
	}
	return len(head)
}

// findCSVHeader looks for a header among a stream's first lines, since people put a title above it.
func findCSVHeader(head []byte) (csvHeader, bool) {
	const maxTitleLines = 10
	offset := 0
	for number, line := range slices.Collect(bytes.Lines(head)) {
		if number == maxTitleLines || bytes.ContainsRune(line, '{') {
			break
		}
		offset += len(line)
		for _, separator := range ",;\t|" {
			reader := csv.NewReader(bytes.NewReader(line))
			reader.Comma = separator
			reader.TrimLeadingSpace = separator != '\t' && bytes.Contains(line, []byte(string(separator)+" "))
			columns, err := reader.Read()
			if err == nil && isCSVHeader(columns) {
				return csvHeader{separator: separator, isSpaced: reader.TrimLeadingSpace, columns: columns, rowsOffset: offset}, true
			}
		}
	}
	return csvHeader{}, false
}

// isCSVHeader reports whether cells name the columns of a table of log lines or of audit records.
func isCSVHeader(columns []string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(columns, func(column string) bool { return slices.Contains(names, columnKey(column)) })
	}
	// A word such as "message" could as well be the end of a sentence, so it counts only beside a column of times.
	return has("@message", "log_s") || has(recordColumns...) && has(timeColumns...) || has("verb") && has("auditid", "requesturi")
}

// decodeCSV decodes each row of an export as [Decoder.decodeRow] does a row of the same export in JSON.
func (d *Decoder) decodeCSV(in *window, header csvHeader) {
	in.advance(header.rowsOffset)
	firstLine := in.line - 1
	limited := &io.LimitedReader{R: in}
	reader := csv.NewReader(limited)
	reader.Comma = header.separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.ReuseRecord = true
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
		text := strings.Join(cells, "")
		switch {
		case limited.N == 0:
			d.skip(TooLong, number)
			return
		case strings.TrimSpace(text) == "":
		case !strings.Contains(text, "{") && isCSVHeader(cells):
			// Another export has been appended.
			header.columns = slices.Clone(cells)
		default:
			d.decodeRow(rowOf(header.columns, cells), number)
		}
	}
}

// rowOf pairs cells with their columns, and leaves out the empty cells.
func rowOf(columns, cells []string) row {
	cellsByColumn := row{}
	for i, cell := range cells[:min(len(cells), len(columns))] {
		if cell != "" {
			cellsByColumn[columnKey(columns[i])] = cell
		}
	}
	return cellsByColumn
}
