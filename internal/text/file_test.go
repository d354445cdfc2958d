package text_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/text"
)

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	expect.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestByteOrderMarkChoosesTheEncoding(t *testing.T) {
	for content, want := range map[string]string{
		"é\n":                    "é\n",
		"\xef\xbb\xbfé\r\n":      "é\r\n",
		"\xff\xfe\xe9\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n": "é\n",
		"{\x00}\x00":             "{\x00}\x00",
		"a":                      "a",
		"":                       "",
	} {
		got, err := text.ReadFile(fileWith(t, content))
		expect.OK(t, err)
		expect.Equal(t, "text", string(got), want)
	}
}

func TestFirstLineTakesAnyLineEnd(t *testing.T) {
	for _, content := range []string{"token", "\n token \nmore", "token\r\nmore", "token\rmore"} {
		got, err := text.ReadFirstLine(fileWith(t, content))
		expect.OK(t, err)
		expect.Equal(t, "line", got, "token")
	}
	_, err := text.ReadFirstLine(fileWith(t, " \r\n"))
	expect.Contains(t, err, "is empty")
}
