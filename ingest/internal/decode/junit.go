package decode

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

func isJUnit(head []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(head, jsonSpace), []byte("<")) && bytes.Contains(head, []byte("<testsuite"))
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
	parser := xml.NewDecoder(limited)
	parser.Strict = false
	parser.CharsetReader = func(_ string, content io.Reader) (io.Reader, error) { return content, nil }

	var test junitCase
	for d.err == nil {
		limited.N = MaxRecordBytes
		position, _ := parser.InputPos()
		line := firstLine + int64(position) - 1
		token, err := parser.Token()
		if err != nil {
			if limited.N == 0 {
				d.skip(TooLong, line)
			} else if !errors.Is(err, io.EOF) {
				d.skip(Malformed, line)
			}
			return
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch token.Name.Local {
			case "testsuite":
				stamp := attribute(token, "timestamp")
				test.at = logTime{micros: cmp.Or(parseMicros(stamp), parseMicros(stamp+"Z"))}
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
			message, ownAt, headed := parseHeader(string(stamped.content))
			if headed || stamped.at.micros != 0 || !d.extendEntry(line) {
				d.startEntry(message, number, cmp.Or(stamped.at.or(ownAt), test.at))
				d.entry.Log.Test, test.printed = test.name, true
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
