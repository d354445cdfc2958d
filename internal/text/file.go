package text

import (
	"bytes"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = [][]byte{[]byte("\r\n"), []byte("\r")}

// ReadFile returns a file's text with \n for line ends. It takes UTF-8, and UTF-16
// with a byte order mark.
func ReadFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if bytes.IndexByte(content, 0) >= 0 {
		return nil, fmt.Errorf("%s is not text, or is UTF-16 with no byte order mark; save it as UTF-8", path)
	}
	for _, end := range lineEnds {
		content = bytes.ReplaceAll(content, end, []byte("\n"))
	}
	for i, line := range bytes.Split(content, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("%s: line %d is not UTF-8; save the file as UTF-8", path, i+1)
		}
	}
	return content, nil
}

// ReadFirstLine returns the first line that is not blank, without the space around it.
func ReadFirstLine(path string) (string, error) {
	content, err := ReadFile(path)
	line, _, _ := bytes.Cut(bytes.TrimSpace(content), []byte("\n"))
	if err == nil && len(line) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return string(bytes.TrimSpace(line)), err
}
