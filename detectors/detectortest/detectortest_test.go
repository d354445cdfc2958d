package detectortest_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

type recorder struct {
	*testing.T
	errors []string
}

func (r *recorder) Errorf(format string, values ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, values...))
}

// careless keeps its count where a snapshot cannot see it.
type careless struct{ count int64 }

func (c *careless) Observe(*detectors.Pass, *detectors.Event) { c.count++ }

func (c *careless) Report(pass *detectors.Pass) {
	pass.Report(&detectors.Finding{Component: "c", Count: c.count, Reproduce: "head -n 3"})
}

func TestHarnessCatchesACarelessDetector(t *testing.T) {
	detector := &detectors.Detector{Name: "careless", NewState: func(detectors.Settings) detectors.State { return new(careless) }}
	failures := &recorder{T: t}
	detectortest.Run(failures, detector, new(synth.Log).Repeat(0, time.Second, 50, synth.Call{Verb: "get", Path: "/"}).FS("audit.log"))
	expect.Contains(t, failures.errors, "restarts changed the result", "lacks its component, title")
	if _, err := exec.LookPath("jq"); err == nil {
		expect.Contains(t, failures.errors, "counts 50, but its command prints 3 lines")
	}
}
