package detectortest_test

import (
	"fmt"
	"io/fs"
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

// failuresOf returns the errors that a check of the harness reports.
func failuresOf(t *testing.T, check func(testing.TB)) []string {
	t.Helper()
	failures := &recorder{T: t}
	check(failures)
	return failures.errors
}

func loopOfGets() fs.FS {
	get := synth.Call{User: "a/b", Verb: "get", Resource: "pods", Namespace: "shop", Name: "web"}
	return new(synth.Log).Repeat(0, 10*time.Second, 50, get).FS("audit.log")
}

// tallyOfGets returns a detector that counts GETs by name, with any changes made to its Tally.
func tallyOfGets(change func(*detectors.Tally)) *detectors.Detector {
	tally := detectors.Tally{
		Patterns: []*detectors.Pattern{{Match: detectors.Verb.Is("get"), Object: []detectors.Field{detectors.Name}}},
		Rule:     detectors.Persistence{MinRequests: 10},
		Describe: func(f *detectors.Finding, _ []detectors.Loop) {
			f.Title, f.Actual, f.Expected, f.Fix = "t", "a", "e", "f"
		},
	}
	if change != nil {
		change(&tally)
	}
	return &detectors.Detector{Name: "gets", NewState: func(detectors.Settings) detectors.State { return tally.NewState() }}
}

// counter stores its count, but takes a copy of an event for a new one.
type counter struct{ Count int64 }

func (c *counter) Observe(*detectors.Pass, *detectors.Event) { c.Count++ }

func (c *counter) Report(pass *detectors.Pass) {
	pass.Report(&detectors.Finding{Component: "c", Count: c.Count})
}

func counterDetector() *detectors.Detector {
	return &detectors.Detector{Name: "gets", NewState: func(detectors.Settings) detectors.State { return new(counter) }}
}

func TestHarnessCatchesADetectorThatCountsCopies(t *testing.T) {
	failures := failuresOf(t, func(t testing.TB) { detectortest.Run(t, counterDetector(), loopOfGets()) })
	expect.Contains(t, failures, "sent again changed the findings")
	expect.Lacks(t, failures, "restarts changed the result")
}

func TestHarnessAcceptsAFindingWithNoReproduceCommand(t *testing.T) {
	detector := tallyOfGets(func(tally *detectors.Tally) {
		tally.Patterns[0].Match = detectors.Where("", func(*detectors.Request) bool { return true })
	})
	expect.Equal(t, "command", detectortest.Run(t, detector, loopOfGets()).One(t).Reproduce, "")
}

func TestHarnessCatchesAFalseClaimToBeTimeless(t *testing.T) {
	for name, isFault := range map[string]func(detectors.Group) bool{
		"waits":   func(g detectors.Group) bool { return g.Waited(g.Loops[0].First(), time.Hour) },
		"expires": func(g detectors.Group) bool { return g.Now.Sub(g.Loops[0].First()) < 24*time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			detector := func(isTimeless bool) *detectors.Detector {
				return tallyOfGets(func(tally *detectors.Tally) {
					tally.Timeless = isTimeless
					tally.Judge = func(group detectors.Group) []detectors.Loop {
						if !isFault(group) {
							return nil
						}
						return group.Loops
					}
				})
			}
			detectortest.Run(t, detector(false), loopOfGets()).One(t)
			failures := failuresOf(t, func(t testing.TB) { detectortest.Run(t, detector(true), loopOfGets()) })
			expect.Contains(t, failures, "must not be Timeless")
		})
	}
}

func TestCheckStateVersion(t *testing.T) {
	const update = "AUDITSIFT_TEST_UPDATE_STATE"
	t.Chdir(t.TempDir())
	check := func(detector *detectors.Detector) []string {
		return failuresOf(t, func(t testing.TB) { detectortest.CheckStateVersion(t, detector, loopOfGets()) })
	}
	t.Setenv(update, "")
	expect.Contains(t, check(tallyOfGets(nil)), "gets.state.json does not exist", update)
	t.Setenv(update, "1")
	expect.Equal(t, "failures while writing", check(tallyOfGets(nil)), nil)
	t.Setenv(update, "")

	reworded := tallyOfGets(func(tally *detectors.Tally) { tally.Describe = func(*detectors.Finding, []detectors.Loop) {} })
	expect.Equal(t, "failures after a change of wording", check(reworded), nil)

	const remedy = "raise the detector's StateVersion to 1"
	expect.Contains(t, check(counterDetector()), "no longer loads", `unknown field "table"`, remedy)

	byNamespace := tallyOfGets(func(tally *detectors.Tally) { tally.Patterns[0].Object[0] = detectors.Namespace })
	expect.Contains(t, check(byNamespace), "gives other findings", remedy)

	byMore := tallyOfGets(func(tally *detectors.Tally) {
		tally.Patterns[0].Object[0] = detectors.NewField("", func(r *detectors.Request) string { return r.Uri }).ShownAs(detectors.Name)
	})
	expect.Contains(t, check(byMore), "no longer recognizes the events", remedy)

	byMore.StateVersion++
	expect.Contains(t, check(byMore), "of another StateVersion", update)
}
