package detectortest

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/finding"
)

func checkReproduce(t testing.TB, f *detectors.Finding, logs fs.FS) {
	t.Helper()
	if finding.RestsOnManifests(f) {
		return
	}
	if _, err := exec.LookPath("jq"); err != nil {
		if os.Getenv("AUDITSIFT_TEST_NEEDS_JQ") != "" {
			t.Error(err)
		}
		t.Log("jq is not installed, so the reproduce command was not run")
		return
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), "sh", "-c", f.Reproduce)
	command.Stdin, command.Stderr = concatenate(t, logs), &complaints
	output, err := command.Output()
	if lines := int64(bytes.Count(output, []byte("\n"))); err != nil || lines != f.Count || complaints.Len() > 0 {
		t.Errorf("the finding counts %d, but its command prints %d lines (%v; %s):\n%s", f.Count, lines, err, &complaints, f.Reproduce)
	}
}

func concatenate(t testing.TB, logs fs.FS) io.Reader {
	t.Helper()
	var parts []io.Reader
	must(t, fs.WalkDir(logs, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(logs, name)
		part := io.Reader(bytes.NewReader(content))
		if err == nil && strings.HasSuffix(name, ".gz") {
			part, err = gzip.NewReader(part)
		}
		parts = append(parts, part, strings.NewReader("\n"))
		return err
	}))
	return io.MultiReader(parts...)
}
