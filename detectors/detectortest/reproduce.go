package detectortest

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/finding"
)

// checkReproduce runs a finding's reproduce command on the logs, and compares the
// number of lines that it prints with the finding's count. A finding need not have a command.
func checkReproduce(t testing.TB, f *detectors.Finding, logs fs.FS) {
	t.Helper()
	if f.Reproduce == "" || finding.RestsOnManifests(f) {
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
	input := concatenate(t, logs)
	script, needsAuditsift := strings.CutPrefix(f.Reproduce, "auditsift query -f - -o json --stage= |")
	if needsAuditsift {
		input = auditRecords(t, input)
	}
	command := exec.CommandContext(t.Context(), "sh", "-c", script)
	command.Stdin = input
	command.Stderr = &complaints
	output, err := command.Output()
	lines := int64(bytes.Count(output, []byte("\n")))
	if err != nil || lines != f.Count || complaints.Len() > 0 {
		t.Errorf("the finding counts %d, but its command prints %d lines (%v; %s):\n%s", f.Count, lines, err, &complaints, f.Reproduce)
	}
}

// auditRecords does what auditsift query does at the start of a command, so that a test needs no binary.
func auditRecords(t testing.TB, logs io.Reader) io.Reader {
	t.Helper()
	var records bytes.Buffer
	_, err := ingest.Select(t.Context(), []string{"-"}, ingest.Options{Stdin: logs}, &ingest.Selection{
		NeedsWhole: true,
		Keep:       func(*detectors.Event, []byte) bool { return true },
		Visit: func(_ *detectors.Event, whole []byte) error {
			if err := json.Compact(&records, whole); err != nil {
				return err
			}
			return records.WriteByte('\n')
		},
	})
	must(t, err)
	return &records
}

// concatenate returns the content of all the files, unzipped, with a line break after each.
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
