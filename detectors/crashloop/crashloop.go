// Package crashloop finds containers that keep exiting.
package crashloop

import (
	_ "embed"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

//go:embed explain.txt
var doc string

const name = "crash-loop"

// Detector is crash-loop.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: detectors.Need{
		What:   "pod logs or Pod manifests",
		Advice: podlog.Need().Advice,
		Met: func(event *detectors.Event) bool {
			return podlog.IsWritten(event.Log) || event.Log.GetObject().GetKind() == "Pod"
		},
	},
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("minExits", 3, "exits of one container, each soon after the last"),
		detectors.DurationThreshold("maxPause", 30*time.Minute, "a container that runs for longer is not in a loop"),
	},
	NewState: func(settings detectors.Settings) detectors.State {
		s := &state{LastErrors: lastErrors{}, minExits: settings.Count("minExits"), maxPause: settings.Duration("maxPause")}
		s.Take = s.take
		return s
	},
}

// state has a story for each kind of record of each container. A key's Template is the container.
type state struct {
	podlog.Stories[moment]
	LastErrors lastErrors `json:"lastErrors"`

	minExits int
	maxPause time.Duration
}

// The kinds of record.
const (
	exits    = "exits"
	starts   = "starts"
	statuses = "statuses"
)

// moment is an exit or a start in a log, or a Pod's status.
type moment struct {
	Instance string `json:"instance,omitempty"`
	Account  string `json:"account,omitempty"`
	// Template is an exit's.
	Template string `json:"template,omitempty"`
	Status   status `json:"status,omitzero"`
	// Bare is set for a line that has no time of its own.
	Bare bool `json:"bare,omitempty"`
}

type status struct {
	Restarts   int64  `json:"restarts"`
	BackingOff bool   `json:"backingOff,omitempty"`
	ExitCode   int32  `json:"exitCode,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty"`
	// Started and Finished are those of the last run that ended.
	Started  int64 `json:"started,omitempty"`
	Finished int64 `json:"finished,omitempty"`
	Running  bool  `json:"running,omitempty"`
}

type entry = detectors.Entry[moment]

func (s *state) take(line podlog.Line) {
	fact := moment{Instance: line.Instance(), Account: line.Account}
	for _, c := range line.Object.GetRestarts() {
		fact.Status = status{c.Count, c.BackingOff, c.ExitCode, c.Reason, podlog.Quote(c.Message), c.StartedMicros, c.FinishedMicros, c.RunningSinceMicros != 0}
		if c.Count >= int64(s.minExits) {
			s.Add(podlog.Key{Component: line.Component, Template: c.Container, Variant: statuses}, line.Event, podlog.NoteOf(line, fact))
		}
	}
	if !podlog.IsWritten(line.LogLine) {
		return
	}
	key := podlog.Key{Component: line.Component, Template: line.Container}
	if logline.IsComplaint(line.LogLine) {
		s.LastErrors.note(key, line)
	}
	if line.Signs.Any(logline.InformerFailure | logline.APINotServed) {
		s.LastErrors.note(informersOf(key), line)
	}
	switch {
	case line.Event.TimeMicros == 0:
		return
	case line.Signs.Any(logline.Exit):
		key.Variant, fact.Template = exits, line.Template
	case line.Signs.Any(logline.Start):
		// Each start is worded in several ways, and a process can ask for several leases.
		key.Variant, fact.Template = starts, podlog.Quote(line.Message)
	default:
		return
	}
	s.Add(key, line.Event, podlog.NoteOf(line, fact))
}

// loop is what shows that one container keeps exiting. Any part can be empty.
type loop struct {
	container        podlog.Key
	statuses, exited []entry
	started          []entry
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	view := s.Scene.View(pass)
	judged, reported := map[podlog.Key]bool{}, map[podlog.Key]bool{}
	for _, story := range s.InOrder() {
		container := podlog.Key{Component: story.Component, Template: story.Template}
		if judged[container] {
			continue
		}
		judged[container] = true
		found := loop{
			container: container, statuses: s.loopingPods(s.entries(container, statuses), view),
			exited: s.loopingRun(s.entries(container, exits), s.minExits, view), started: s.loopingRun(s.entries(container, starts), s.minExits+1, view),
		}
		if len(found.statuses)+len(found.exited)+len(found.started) == 0 {
			continue
		}
		f := s.describe(found)
		if own := (podlog.Key{Component: f.Component, Template: f.Template}); !reported[own] {
			reported[own] = true
			pass.Report(f)
		}
	}
}

func (s *state) entries(container podlog.Key, kind string) []entry {
	container.Variant = kind
	if story := s.Get(container); story != nil {
		return story.Entries
	}
	return nil
}

// loopingPods returns the latest status of each pod that was still in its loop then.
func (s *state) loopingPods(all []entry, view podlog.View) (looping []entry) {
	// The kubelet takes a container that has run for this long to be well again.
	const recovered = 10 * time.Minute
	for i, each := range all {
		if slices.ContainsFunc(all[i+1:], func(later entry) bool { return later.Fact.Instance == each.Fact.Instance }) {
			continue
		}
		status := each.Fact.Status
		ranFor, since := micros(status.Finished-status.Started), micros(each.TimeMicros-status.Finished)
		// One that has since run for much longer than its last run has got past what stopped it.
		isBetweenExits := status.Finished != 0 && ranFor < s.maxPause && since < min(2*ranFor+maxBackoff, max(recovered, ranFor))
		// Manifests alone do not say how long a running container has lasted.
		isBetweenExits = isBetweenExits && (s.Scene.ShowsTime() || !status.Running)
		isKilled := status.Reason == "OOMKilled"
		if (status.BackingOff || isBetweenExits) && (isKilled || !view.InUnrest(status.Finished)) {
			looping = append(looping, each)
		}
	}
	return looping
}

func micros(count int64) time.Duration { return time.Duration(count) * time.Microsecond }

// maxBackoff is the kubelet's longest wait before a restart.
const maxBackoff = 5 * time.Minute

// loopingRun returns the exits or starts of the pod that has most, if they make a loop that goes on.
func (s *state) loopingRun(all []entry, enough int, view podlog.View) (longest []entry) {
	const oneExit, shortestLoop = 5 * time.Second, 4 * time.Minute
	runs := map[moment][]entry{}
	var order []moment
	for _, each := range all {
		series := moment{Instance: each.Fact.Instance}
		if enough > s.minExits {
			series.Template = each.Fact.Template
		}
		run, isKnown := runs[series]
		if !isKnown {
			order = append(order, series)
		}
		switch last := len(run) - 1; {
		case view.InUnrest(each.TimeMicros), last >= 0 && each.Time().Sub(run[last].Time()) < oneExit:
		case last >= 0 && each.Time().Sub(run[last].Time()) > s.maxPause:
			run = []entry{each}
		default:
			run = append(run, each)
		}
		runs[series] = run
	}
	for _, series := range order {
		run := runs[series]
		if len(run) < 2 || len(run) <= len(longest) {
			continue
		}
		first, before, last := run[0], run[len(run)-2], run[len(run)-1]
		pause, lasted := last.Time().Sub(before.Time()), last.Time().Sub(first.Time())
		// A must-gather holds only two runs. The longest backoff between them comes only after six exits.
		isAtLongestBackoff := enough == s.minExits && pause >= maxBackoff && pause < maxBackoff+time.Minute && before.Fact == last.Fact
		if (len(run) >= enough && lasted >= shortestLoop || isAtLongestBackoff) && (view.GoesOn(last.TimeMicros, pause) || lasted >= podlog.Retried.Lasting) {
			longest = run
		}
	}
	return longest
}
