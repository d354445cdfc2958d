package standalone_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/standalone"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

type idle struct{}

func (idle) Observe(*detectors.Pass, *detectors.Event) {}
func (idle) Report(*detectors.Pass)                    {}

type unsavable struct {
	idle
	Updates chan int
}

func returning(state detectors.State) func(detectors.Settings) detectors.State {
	return func(detectors.Settings) detectors.State { return state }
}

func countLoops(settings detectors.Settings) detectors.State {
	return detectors.CountLoops(settings, func(*detectors.Finding) {})
}

var sound = &detectors.Detector{
	Name: "mine", Doc: "Finds my fault.\n\nIt stays quiet on the rest.\n", Severity: "critical", NewState: countLoops,
	Thresholds: detectors.Persistence{MinRequests: 17, SlowMinutes: 5}.Thresholds(),
}

// mistakes are programs that an author got wrong, by name.
var mistakes = map[string]struct {
	all       []*detectors.Detector
	complaint string
}{
	"none":       {nil, "was given no detector"},
	"nil":        {[]*detectors.Detector{sound, nil}, "a detector is nil"},
	"twice":      {[]*detectors.Detector{sound, sound}, "two detectors are named mine"},
	"bad-name":   {[]*detectors.Detector{{Name: "My.Detector", NewState: returning(new(idle))}}, `"My.Detector" must be 1 to 63 of a-z`},
	"severity":   {[]*detectors.Detector{{Name: "d", Severity: "fatal", NewState: returning(new(idle))}}, `d has the severity "fatal"`},
	"no-state":   {[]*detectors.Detector{{Name: "d"}}, "d has no NewState"},
	"nil-state":  {[]*detectors.Detector{{Name: "d", NewState: returning(nil)}}, "d must return a pointer"},
	"value":      {[]*detectors.Detector{{Name: "d", NewState: returning(idle{})}}, "d must return a pointer"},
	"unsavable":  {[]*detectors.Detector{{Name: "d", NewState: returning(new(unsavable))}}, "d has a state that cannot be saved"},
	"undeclared": {[]*detectors.Detector{{Name: "d", NewState: countLoops}}, "the threshold minRequests is not declared"},
}

// TestMain puts each program on PATH, so that tests run real processes.
func TestMain(m *testing.M) {
	programs := map[string]func(){"sound": func() { standalone.Main(sound) }}
	for name, mistake := range mistakes {
		programs[name] = func() { standalone.Main(mistake.all...) }
	}
	testscript.Main(m, programs)
}

// refusal runs a program that must exit with status 2 and one line.
func refusal(t *testing.T, name string, args ...string) string {
	t.Helper()
	var complaint bytes.Buffer
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stderr = &complaint
	// Should it get past the mistake, this address stops it from running on.
	command.Env = append(os.Environ(), "AUDITSIFT_NATS=nats://[")
	printed, _ := command.Output() // The status says more.
	expect.Equal(t, "status", command.ProcessState.ExitCode(), 2)
	expect.Equal(t, "output", string(printed), "")
	expect.Equal(t, "lines of error", strings.Count(complaint.String(), "\n"), 1)
	expect.Contains(t, complaint.String(), name+": ")
	return complaint.String()
}

func TestAnAuthorsMistakeIsNamed(t *testing.T) {
	for name, mistake := range mistakes {
		t.Run(name, func(t *testing.T) { expect.Contains(t, refusal(t, name), mistake.complaint) })
	}
}

func TestBadCommandLine(t *testing.T) {
	expect.Contains(t, refusal(t, "sound", "--cluster=a"), "unknown flag: --cluster; see sound --help")
	expect.Contains(t, refusal(t, "sound", "mine"), `unexpected argument "mine"`)
	expect.Contains(t, refusal(t, "sound", "--config", "absent.yaml"), "cannot read the config")
}

func TestOnlyItsOwnThresholdsAreChecked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	t.Setenv("AUDITSIFT_CONFIG", path)
	for own, complaint := range map[string]string{
		"minRequests: 3":    "the NATS address is not a URL",
		"minRequests: many": `line 3: minRequests must be a whole number from 1, not "many"`,
		"fewest: 3":         `line 3: mine has no threshold "fewest"; --help lists`,
	} {
		expect.OK(t, os.WriteFile(path, []byte("detectors:\n  theirs: {anything: at-all}\n  mine: {"+own+"}\n"), 0o600))
		expect.Contains(t, refusal(t, "sound"), complaint)
	}
}

func TestHelp(t *testing.T) {
	printed, err := exec.CommandContext(t.Context(), "sound", "--help").Output()
	expect.OK(t, err)
	expect.Contains(t, strings.Join(strings.Fields(string(printed)), " "),
		"mine (critical) Finds my fault. It stays quiet on the rest.", "minRequests 17 requests", "maxPause 20m", "--nats URL", "--listen ADDRESS", "--config FILE")
}
