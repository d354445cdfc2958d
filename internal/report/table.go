package report

import (
	"regexp"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/auditsift/auditsift/internal/text"
)

var number = regexp.MustCompile(`^[\d,]+$`)

// Align lays rows out in columns, with numbers to the right. The first row is
// the header.
func Align(rows [][]string) []string {
	if len(rows) == 0 {
		return nil
	}
	lines := make([]string, len(rows))
	for column := range rows[0] {
		width, numeric := 0, len(rows) > 1
		for i, row := range rows {
			width = max(width, uniseg.StringWidth(text.Line(row[column])))
			numeric = numeric && (i == 0 || number.MatchString(row[column]))
		}
		for i, row := range rows {
			cell := text.Line(row[column])
			if padding := strings.Repeat(" ", width-uniseg.StringWidth(cell)); numeric {
				lines[i] += padding + cell + "  "
			} else {
				lines[i] += cell + padding + "  "
			}
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return lines
}
