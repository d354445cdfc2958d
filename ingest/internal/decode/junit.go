package decode

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

var junitOpening = regexp.MustCompile(`(?s)^\s*(?:(?:<\?.*?\?>|<!.*?>)\s*)*<testsuite`)

func isJUnit(head []byte) bool {
	return junitOpening.Match(head)
}

// junit gives an event for each entry in the output of a test case, and one for
// a case that printed nothing, so that a passing run is not an empty input.
func (d *Decoder) junit(in *window) {
	firstLine := in.line
	// Test output is full of colour codes, which XML forbids.
	legal := runes.Map(func(r rune) rune {
		if r < ' ' && !strings.ContainsRune(jsonSpace, r) {
			return ' '
		}
		return r
	})
	limited := &io.LimitedReader{R: transform.NewReader(in, legal)}
	content := bufio.NewReader(limited)
	parser := lenientParser(content)
	var test junitCase
	for d.err == nil {
		limited.N = MaxRecordBytes
		position, _ := parser.InputPos()
		line := firstLine + int64(position) - 1
		token, err := parser.RawToken()
		if limited.N == 0 {
			d.skip(TooLong, line)
			return
		}
		if err != nil {
			if errors.Is(err, io.EOF) || parser.InputOffset() == 0 {
				return
			}
			// A parser cannot go on from an error, but a new one can start there.
			d.skip(Malformed, line)
			position, _ = parser.InputPos()
			firstLine, parser = firstLine+int64(position)-1, lenientParser(content)
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch token.Name.Local {
			case "testsuite":
				test.at = logTime{micros: parseMicros(attribute(token, "timestamp"))}
			case "testcase":
				test.name, test.printed = clean(attribute(token, "name"), maxNameBytes), false
			case "failure", "error":
				d.testOutput(&test, attribute(token, "message"), line)
			}
		case xml.CharData:
			d.testOutput(&test, string(token), line)
		case xml.EndElement:
			if token.Name.Local == "testcase" {
				if !test.printed {
					d.testOutput(&test, "no output", line)
				}
				test.name = ""
			}
		}
	}
}

func lenientParser(content *bufio.Reader) *xml.Decoder {
	parser := xml.NewDecoder(content)
	parser.Strict = false
	parser.CharsetReader = func(_ string, content io.Reader) (io.Reader, error) { return content, nil }
	return parser
}

type junitCase struct {
	name string
	// at is when the suite started, if it says.
	at      logTime
	printed bool
}

// testOutput starts an entry at each line that has a log header. Other lines
// belong to the entry before them.
func (d *Decoder) testOutput(test *junitCase, output string, number int64) {
	for line := range strings.SplitSeq(output, "\n") {
		if line = strings.TrimSpace(line); line != "" {
			stamped := parseRuntimeLine([]byte(line))
			parsed, headed := parseHeader(string(stamped.content))
			open := d.openEntry()
			if headed || stamped.at.micros != 0 || open == nil || !open.addLine(line) {
				at := stamped.at
				if at.micros == 0 && parsed.at.micros == 0 {
					at = test.at
				}
				d.startEntry(parsed, number, at)
				d.openEntry().log.Test, test.printed = test.name, true
			}
		}
		number++
	}
	d.finishEntry()
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
