package report

import (
	"regexp"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/auditsift/auditsift/internal/text"
)

var numberPattern = regexp.MustCompile(`^[\d,]+$`)

// Align lays rows out in columns, and returns a line for each row. The first row is
// the header. A column of numbers is aligned to the right.
func Align(rows [][]string) []string {
	if len(rows) == 0 {
		return nil
	}
	lines := make([]string, len(rows))
	for column := range rows[0] {
		width := 0
		numeric := len(rows) > 1
		for i, row := range rows {
			width = max(width, uniseg.StringWidth(text.SafeLine(row[column])))
			numeric = numeric && (i == 0 || numberPattern.MatchString(row[column]))
		}
		for i, row := range rows {
			cell := text.SafeLine(row[column])
			padding := strings.Repeat(" ", width-uniseg.StringWidth(cell))
			if numeric {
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
