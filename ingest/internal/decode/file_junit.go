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

// junitCase is the test case that is being read.
type junitCase struct {
	name string
	// at is when the suite started, if the report says so.
	at        logTime
	hasOutput bool
}

// decodeJUnit gives an event for each log entry in the output of a test case. It also gives one for
// a case that printed nothing, so that a passing run is not an empty input.
func (d *Decoder) decodeJUnit(in *window) {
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
	parser := lenientXMLParser(content)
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
			firstLine += int64(position) - 1
			parser = lenientXMLParser(content)
		}
		d.decodeJUnitToken(&test, token, line)
	}
}

func (d *Decoder) decodeJUnitToken(test *junitCase, token xml.Token, line int64) {
	switch token := token.(type) {
	case xml.StartElement:
		switch token.Name.Local {
		case "testsuite":
			test.at = logTime{micros: parseMicros(xmlAttribute(token, "timestamp"))}
		case "testcase":
			test.name = copyText(xmlAttribute(token, "name"), maxNameBytes)
			test.hasOutput = false
		case "failure", "error":
			d.decodeTestOutput(test, xmlAttribute(token, "message"), line)
		}
	case xml.CharData:
		d.decodeTestOutput(test, string(token), line)
	case xml.EndElement:
		if token.Name.Local != "testcase" {
			return
		}
		if !test.hasOutput {
			d.decodeTestOutput(test, "no output", line)
		}
		test.name = ""
	}
}

// decodeTestOutput decodes what a test printed, which starts on line number of the report.
func (d *Decoder) decodeTestOutput(test *junitCase, output string, number int64) {
	for line := range strings.SplitSeq(output, "\n") {
		line = strings.TrimSpace(line)
		if line != "" {
			d.decodeTestLine(test, line, number)
		}
		number++
	}
	d.finishEntry()
}

// decodeTestLine starts an entry at a line that has a header or a time. Any other line continues the entry before it.
func (d *Decoder) decodeTestLine(test *junitCase, line string, number int64) {
	stamped := parseRuntimeLine([]byte(line))
	parsed, hasHeader := parseHeader(string(stamped.content))
	at := stamped.at
	if open := d.openEntry(); open != nil && !hasHeader && at.micros == 0 {
		fits := open.addLine(line)
		if fits {
			return
		}
	}
	if at.micros == 0 && parsed.at.micros == 0 {
		at = test.at
	}
	d.startEntry(parsed, number, at)
	d.openEntry().log.Test = test.name
	test.hasOutput = true
}

// lenientXMLParser returns a parser that tolerates sloppy XML, and ignores the encoding that the report declares.
func lenientXMLParser(content *bufio.Reader) *xml.Decoder {
	parser := xml.NewDecoder(content)
	parser.Strict = false
	parser.CharsetReader = func(_ string, content io.Reader) (io.Reader, error) { return content, nil }
	return parser
}

func xmlAttribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
