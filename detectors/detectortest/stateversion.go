package detectortest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/finding"
)

// updateVariable is the environment variable that makes CheckStateVersion write its file.
const updateVariable = "AUDITSIFT_TEST_UPDATE_STATE"

// golden is the content of the file that CheckStateVersion keeps.
type golden struct {
	StateVersion int    `json:"stateVersion"`
	Definition   string `json:"definition,omitempty"`
	// Findings are the summaries of what State reported when the file was written.
	Findings []string `json:"findings"`
	// State is what the detect service would have stored for the cluster.
	State json.RawMessage `json:"state"`
}

// CheckStateVersion fails the test if a state that an earlier build stored no longer
// means the same, although [detectors.Detector.StateVersion] has not gone up.
//
// It keeps the detector's state after logs in the golden file testdata/NAME.state.json,
// together with the findings. That state must still load, give the same findings, and
// recognize the events of logs as ones that it has counted. The wording of a finding is
// free to change. The logs must give at least one finding.
//
// To write or refresh the file, run the test with the environment variable
// AUDITSIFT_TEST_UPDATE_STATE=1, and commit the file.
func CheckStateVersion(t testing.TB, detector *detectors.Detector, logs fs.FS) {
	t.Helper()
	f := newFixture(t, detector, logs)
	path := filepath.Join("testdata", detector.Name+".state.json")
	if os.Getenv(updateVariable) != "" {
		f.writeGolden(path)
	}
	const rerun = "run this test with " + updateVariable + "=1"
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s does not exist. To write it, %s.", path, rerun)
		return
	}
	must(t, err)
	var stored golden
	if err := json.Unmarshal(content, &stored); err != nil {
		t.Errorf("%s is damaged: %v. Restore it, or %s.", path, err, rerun)
		return
	}
	if stored.StateVersion != detector.StateVersion || stored.Definition != detector.Definition {
		t.Errorf("%s is of another StateVersion or Definition than the detector. To refresh it, %s.", path, rerun)
		return
	}
	if err := f.resume(stored); err != nil {
		t.Errorf("the state in %s %v\nIf stored states no longer mean the same, raise the detector's StateVersion to %d and refresh the file. "+
			"If they do, and only the logs or the judging have changed, just refresh the file. To refresh it, %s.",
			path, err, detector.StateVersion+1, rerun)
	}
}

// resume loads a stored state as the detect service would. Its error completes "the state …".
func (f *fixture) resume(stored golden) error {
	f.t.Helper()
	state := f.newState()
	decoder := json.NewDecoder(bytes.NewReader(stored.State))
	// The service would silently lose a field that has been renamed.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(state); err != nil {
		return fmt.Errorf("no longer loads: %w", err)
	}
	if diff := difference(stored.Findings, f.summarize(state)); diff != "" {
		return fmt.Errorf("gives other findings (-when stored, +now):\n%s", diff)
	}
	// If the way that events are filed has changed, these copies are counted a second time.
	const mostResent = 10_000
	f.observe(state, f.events[max(0, len(f.events)-mostResent):])
	if diff := difference(stored.Findings, f.summarize(state)); diff != "" {
		return fmt.Errorf("no longer recognizes the events that it has counted (-when stored, +after a resend):\n%s", diff)
	}
	return nil
}

func (f *fixture) writeGolden(path string) {
	f.t.Helper()
	state := f.newState()
	f.observe(state, f.events)
	findings := f.summarize(state)
	if len(findings) == 0 {
		f.t.Fatal("the logs give no finding, so a state stored from them would prove nothing")
	}
	saved, err := json.Marshal(state)
	must(f.t, err)
	detector := f.engine.Detectors[0]
	content, err := json.MarshalIndent(golden{detector.StateVersion, detector.Definition, findings, saved}, "", "\t")
	must(f.t, err)
	must(f.t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(f.t, os.WriteFile(path, append(content, '\n'), 0o600))
}

// summarize returns a line for each of a state's findings, with its facts and none of its wording.
func (f *fixture) summarize(state *engine.DetectorState) (summaries []string) {
	f.t.Helper()
	for _, found := range f.finish(state).Findings {
		var targets []string
		for _, target := range found.Targets {
			targets = append(targets, fmt.Sprintf("%s %s: %d", target.Verb, finding.Object(target), target.Count))
		}
		summaries = append(summaries, fmt.Sprintf("component=%s template=%s count=%d first=%s last=%s evidence=%d targets=%v",
			found.Component, found.Template, found.Count,
			found.FirstSeen.AsTime().Format(time.RFC3339), found.LastSeen.AsTime().Format(time.RFC3339), len(found.Evidence), targets))
	}
	return summaries
}
