// Package text formats numbers, times and log text for people to read, and reads the text files that people write.
//
// Any text that comes from a log must go through [SafeLine] before it is shown. [ReadFile] reads a config, rule or token file.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Number writes 3898 as "3,898".
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count writes "1 request" or "3,898 requests".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Duration writes a duration in its two largest units, as in "33 h 31 min".
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 100*time.Second:
		return fmt.Sprintf("%d s", d.Round(time.Second)/time.Second)
	case d < time.Hour:
		return twoUnits(d, time.Minute, "min", time.Second, "s")
	case d < 48*time.Hour:
		return twoUnits(d, time.Hour, "h", time.Minute, "min")
	}
	return twoUnits(d, 24*time.Hour, "days", time.Hour, "h")
}

// twoUnits writes d as a number of large units and, unless that is exact, a number of small units.
func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	written := fmt.Sprintf("%d %s", d/large, largeName)
	if rest := d % large / small; rest > 0 {
		written += fmt.Sprintf(" %d %s", rest, smallName)
	}
	return written
}

// Time writes a time in UTC, to the second.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// List writes "a, b and c". If there are more than maxItems, it counts the rest, as in "a, b, c and 4 more".
func List(items []string, maxItems int) string {
	if len(items) > maxItems {
		// The capped slice makes append copy, so that the caller's items stay as they are.
		items = append(items[:maxItems:maxItems], Number(len(items)-maxItems)+" more")
	}
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// Clip cuts text to at most limit bytes, on a character boundary, and marks the cut with an ellipsis.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := max(0, limit-len("…"))
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

// SafeLine makes text safe to show as one line: line breaks, escape sequences and
// direction overrides are spelled out instead of obeyed.
func SafeLine(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// SafeLines splits text at its line breaks, and makes each line safe with [SafeLine].
func SafeLines(text string) []string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = SafeLine(line)
	}
	return lines
}

// Wrap does what [SafeLines] does, and also breaks each line between words at about width columns.
// An indented line is taken to be code, and stays whole.
func Wrap(text string, width int) []string {
	var wrapped []string
	for _, line := range SafeLines(text) {
		if strings.HasPrefix(line, " ") {
			wrapped = append(wrapped, line)
			continue
		}
		row := ""
		for word := range strings.FieldsSeq(line) {
			switch {
			case row == "":
				row = word
			case utf8.RuneCountInString(row+word) < width:
				row += " " + word
			default:
				wrapped = append(wrapped, row)
				row = word
			}
		}
		wrapped = append(wrapped, row)
	}
	return wrapped
}
