// Package detectortest runs a detector over log files, and holds it to the rules
// that every detector must keep.
package detectortest

import (
	"encoding/json"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Result is what a detector made of some logs.
type Result struct {
	// Findings are worst first. Their evidence names files as the fs.FS does.
	Findings   []*detectors.Finding
	BlindSpots []*auditsiftv1.BlindSpot
}

// Run scans every file of logs as one cluster's, with the labels that they give and
// the detector's default thresholds. It fails the test unless
//
//   - the findings are the same when events come late, and the state is saved and
//     loaded between batches;
//   - each finding has its title, actual, expected, fix and evidence;
//   - each finding's reproduce command prints as many lines as it counts.
//
// The last check needs jq. Without jq it is left out, unless the environment
// variable AUDITSIFT_TEST_NEEDS_JQ is set, which makes that a failure.
func Run(t testing.TB, detector *detectors.Detector, logs fs.FS) Result {
	t.Helper()
	configured, err := engine.New([]*detectors.Detector{detector}, config.Config{})
	must(t, err)
	events, about := read(t, logs)
	want := judge(t, configured, about, [][]*detectors.Event{events})
	for seed := range uint64(3) {
		if diff := cmp.Diff(want, judge(t, configured, about, disorder(events, seed)), protocmp.Transform()); diff != "" {
			t.Errorf("late events and restarts changed the result (-in order, +seed %d):\n%s", seed, diff)
			break
		}
	}
	for _, f := range want.Findings {
		if slices.Contains([]string{f.Component, f.Title, f.Actual, f.Expected, f.Fix}, "") || len(f.Evidence) == 0 {
			t.Errorf("a finding lacks its component, title, actual, expected, fix or evidence: %v", f)
		}
		checkReproduce(t, f, logs)
	}
	return want
}

// One fails the test unless there is exactly one finding, and returns it.
func (r Result) One(t testing.TB) *detectors.Finding {
	t.Helper()
	if len(r.Findings) != 1 {
		t.Fatalf("got %d findings, want 1: %v", len(r.Findings), r.Findings)
	}
	return r.Findings[0]
}

// Quiet fails the test if there is any finding.
func (r Result) Quiet(t testing.TB) {
	t.Helper()
	for _, f := range r.Findings {
		t.Errorf("false alarm: %s", f.Actual)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read returns the events, and a batch with none that has the input's labels and forms.
func read(t testing.TB, logs fs.FS) (events []*detectors.Event, about *auditsiftv1.Batch) {
	t.Helper()
	about = &auditsiftv1.Batch{Labels: map[string]string{}, InferredLabels: map[string]string{}}
	folder := t.TempDir()
	must(t, os.CopyFS(folder, logs))
	recording, err := ingest.Read(t.Context(), []string{folder}, ingest.Options{})
	must(t, err)
	defer recording.Close()
	must(t, recording.Batches(func(_ string, batch *auditsiftv1.Batch) error {
		events = append(events, batch.Events...)
		about.Forms = append(about.Forms, batch.Forms...)
		maps.Copy(about.Labels, batch.Labels)
		maps.Copy(about.InferredLabels, batch.InferredLabels)
		return nil
	}))
	for _, event := range events {
		event.Source = strings.TrimPrefix(filepath.ToSlash(event.Source), filepath.ToSlash(folder)+"/")
	}
	return events, about
}

// disorder delays each event by up to the limit, and cuts the result into batches.
func disorder(events []*detectors.Event, seed uint64) [][]*detectors.Event {
	const batches = 20
	random := rand.New(rand.NewPCG(seed, 0))
	arrival := map[*detectors.Event]int64{}
	for _, event := range events {
		arrival[event] = event.TimeMicros + random.Int64N(detectors.Disorder.Microseconds())
	}
	late := slices.SortedFunc(slices.Values(events), func(a, b *detectors.Event) int { return int(arrival[a] - arrival[b]) })
	return slices.Collect(slices.Chunk(late, 1+len(late)/batches))
}

func judge(t testing.TB, configured *engine.Engine, about *auditsiftv1.Batch, batches [][]*detectors.Event) Result {
	t.Helper()
	detector := configured.Detectors[0]
	unit := detector.NewUnit("test")
	for i, events := range batches {
		if i > 0 {
			unit.Judge()
			saved, err := json.Marshal(unit)
			must(t, err)
			unit = detector.NewUnit("test")
			must(t, json.Unmarshal(saved, unit))
		}
		batch := &auditsiftv1.Batch{Events: events, Labels: about.Labels, InferredLabels: about.InferredLabels, Forms: about.Forms}
		unit.Observe(configured.Prepare(batch, false))
	}
	unit.Settle()
	verdict := unit.Judge()
	if unit.Panics > 0 || verdict.Incomplete {
		t.Errorf("the detector panicked: %v", verdict.BlindSpots)
	}
	return Result{verdict.Findings, verdict.BlindSpots}
}
