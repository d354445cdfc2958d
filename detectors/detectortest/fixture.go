package detectortest

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// fixture is one detector, and the events that a test's logs hold.
type fixture struct {
	t      testing.TB
	engine *engine.Engine
	events []*detectors.Event
	// labels, inferredLabels and forms describe the logs, and go with every batch.
	labels, inferredLabels map[string]string
	forms                  []auditsiftv1.Form
}

func newFixture(t testing.TB, detector *detectors.Detector, logs fs.FS) *fixture {
	t.Helper()
	configured, err := engine.New([]*detectors.Detector{detector}, config.Config{})
	must(t, err)
	f := &fixture{t: t, engine: configured, labels: map[string]string{}, inferredLabels: map[string]string{}}

	folder := t.TempDir()
	must(t, os.CopyFS(folder, logs))
	recording, err := ingest.Read(t.Context(), []string{folder}, ingest.Options{})
	must(t, err)
	defer recording.Close()
	must(t, recording.Batches(func(_ string, batch *auditsiftv1.Batch) error {
		f.events = append(f.events, batch.Events...)
		f.forms = append(f.forms, batch.Forms...)
		maps.Copy(f.labels, batch.Labels)
		maps.Copy(f.inferredLabels, batch.InferredLabels)
		return nil
	}))
	for _, event := range f.events {
		event.Source = strings.TrimPrefix(filepath.ToSlash(event.Source), filepath.ToSlash(folder)+"/")
	}
	return f
}

func (f *fixture) newState() *engine.DetectorState {
	return f.engine.Detectors[0].NewDetectorState("test")
}

// observe gives the detector one batch.
func (f *fixture) observe(state *engine.DetectorState, events []*detectors.Event) {
	batch := &auditsiftv1.Batch{Events: events, Labels: f.labels, InferredLabels: f.inferredLabels, Forms: f.forms}
	state.Observe(f.engine.Prepare(batch, false))
}

// restart saves a state, and loads it into a new one.
func (f *fixture) restart(state *engine.DetectorState) *engine.DetectorState {
	f.t.Helper()
	saved, err := json.Marshal(state)
	must(f.t, err)
	loaded := f.newState()
	must(f.t, json.Unmarshal(saved, loaded))
	return loaded
}

// finish declares the input complete, and returns the detector's verdict.
func (f *fixture) finish(state *engine.DetectorState) Result {
	f.t.Helper()
	state.Settle()
	verdict := state.Judge()
	if state.Panics > 0 || verdict.Incomplete {
		f.t.Errorf("the detector panicked: %v", verdict.BlindSpots)
	}
	return Result{verdict.Findings, verdict.BlindSpots}
}
