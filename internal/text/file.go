package text

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// EncodingHint ends the message about a file that cannot be parsed at all. Nothing guesses at a
// file's encoding, so UTF-16 with no byte order mark shows only as such a failure.
const EncodingHint = "if the file looks right, its encoding is the likely cause: save it as UTF-8"

// ReadFile returns a file's text as UTF-8. The file can be UTF-8, or UTF-16 with a byte order mark.
// A file in any other encoding is returned as it is, and will fail to parse: see [EncodingHint].
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
}

// ReadFirstLine returns a file's first line that is not blank, without the space around it.
// It fails if the file has no such line.
func ReadFirstLine(path string) (string, error) {
	content, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	lines := bytes.FieldsFunc(bytes.TrimSpace(content), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return "", fmt.Errorf("%s is empty", path)
	}
	return string(bytes.TrimSpace(lines[0])), nil
}
