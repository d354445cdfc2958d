package text_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/text"
)

func TestEncodings(t *testing.T) {
	read := func(content string) (string, error) {
		path := filepath.Join(t.TempDir(), "file")
		expect.OK(t, os.WriteFile(path, []byte(content), 0o600))
		phrase, err := text.ReadFile(path)
		return string(phrase), err
	}
	for _, content := range []string{"é\n", "é\r", "\xef\xbb\xbfé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		phrase, err := read(content)
		expect.OK(t, err)
		expect.Equal(t, "text", phrase, "é\n")
	}
	_, err := read("{\x00}\x00")
	expect.Contains(t, err, "UTF-16 with no byte order mark")
	_, err = read("a\ncaf\xe9")
	expect.Contains(t, err, "line 2 is not UTF-8")
}
