// Package detectortest runs a detector over log files, and holds it to the rules
// that every detector must keep. It needs no broker.
//
// Start with [Run]. [CheckStateVersion] guards the state that a released detector has stored.
package detectortest

import (
	"io/fs"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Result is what a detector made of some logs.
type Result struct {
	// Findings are worst first. Their evidence names files as the fs.FS does.
	Findings []*detectors.Finding
	// BlindSpots say what the detector could not see in the logs.
	BlindSpots []*auditsiftv1.BlindSpot
}

// Run scans every file of logs as one cluster's, with the labels that they give and
// the detector's default thresholds. It fails the test unless
//
//   - the findings are the same when events come late, and the state is saved and
//     loaded between batches;
//   - the findings are the same when events are sent again, in batches of other sizes;
//   - a report does not depend on earlier reports, as it does if a [detectors.Tally]
//     says that it is Timeless and its Judge reads the clock;
//   - each finding has its component, title, actual, expected, fix and evidence;
//   - each finding's reproduce command, if it has one, prints as many lines as it counts.
//
// The last check needs jq. Without jq it is left out, unless the environment
// variable AUDITSIFT_TEST_NEEDS_JQ is set, which makes that a failure.
func Run(t testing.TB, detector *detectors.Detector, logs fs.FS) Result {
	t.Helper()
	f := newFixture(t, detector, logs)
	inOrder := f.newState()
	f.observe(inOrder, f.events)
	want := f.finish(inOrder)

	f.checkLateEvents(want)
	f.checkResends(want)
	f.checkTimeless(inOrder)
	for _, found := range want.Findings {
		required := []string{found.Component, found.Title, found.Actual, found.Expected, found.Fix}
		if slices.Contains(required, "") || len(found.Evidence) == 0 {
			t.Errorf("a finding lacks its component, title, actual, expected, fix or evidence: %v", found)
		}
		checkReproduce(t, found, logs)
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

// difference describes how two values that hold protobuf messages differ. It is empty if they are equal.
func difference[T any](want, got T, options ...cmp.Option) string {
	return cmp.Diff(want, got, append(options, protocmp.Transform())...)
}
