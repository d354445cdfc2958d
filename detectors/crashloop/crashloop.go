// Package crashloop provides the detector crash-loop, which finds containers that keep
// exiting. The rule is in explain.txt.
//
// observeLine records three kinds of evidence for each container: its Pod's status, its
// exits and its starts. Start reading at state.Report, which looks for a loop in each.
// lasterror.go finds the error that a container exits with, and describe.go words the finding.
package crashloop

import (
	_ "embed"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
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
			return podlog.IsProgramOutput(event.Log) || event.Log.GetObject().GetKind() == "Pod"
		},
	},
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("minExits", 3, "exits of one container, each soon after the last"),
		detectors.DurationThreshold("maxPause", 30*time.Minute, "a container that runs for longer is not in a loop"),
	},
	NewState: newState,
}

func newState(settings detectors.Settings) detectors.State {
	s := &state{LastErrors: lastErrors{}, minExits: settings.Count("minExits"), maxPause: settings.Duration("maxPause")}
	s.OnLine = s.observeLine
	return s
}

// state has a journal for each kind of record of each container. A key's Template is the
// container's name, and its Variant is the kind of record.
type state struct {
	podlog.Journals[record]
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

// record is an exit or a start in a log, or a Pod's status.
type record struct {
	// Instance is the pod or node, and Account is its service account.
	Instance string `json:"instance,omitempty"`
	Account  string `json:"account,omitempty"`
	// Template is the template of an exit's or an error's line, or the text of a start's.
	Template string `json:"template,omitempty"`
	Status   status `json:"status,omitzero"`
	// NoTimestamp is set for a line that has no time of its own.
	NoTimestamp bool `json:"bare,omitempty"`
}

// status is what a Pod's manifest says about one container.
type status struct {
	Restarts   int64  `json:"restarts"`
	BackingOff bool   `json:"backingOff,omitempty"`
	ExitCode   int32  `json:"exitCode,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty"`
	// Started and Finished are the times, in microseconds, of the last run that ended.
	Started  int64 `json:"started,omitempty"`
	Finished int64 `json:"finished,omitempty"`
	// Running is set if the container has started again since.
	Running bool `json:"running,omitempty"`
}

type entry = detectors.Entry[record]

func (s *state) observeLine(line podlog.Line) {
	fact := record{Instance: line.Instance(), Account: line.Account}
	for _, c := range line.Object.GetRestarts() {
		fact.Status = status{
			Restarts:   c.Count,
			BackingOff: c.BackingOff,
			ExitCode:   c.ExitCode,
			Reason:     c.Reason,
			Message:    podlog.Excerpt(c.Message),
			Started:    c.StartedMicros,
			Finished:   c.FinishedMicros,
			Running:    c.RunningSinceMicros != 0,
		}
		if c.Count >= int64(s.minExits) {
			s.Add(podlog.Key{Component: line.Component, Template: c.Container, Variant: statuses}, line.Event, podlog.NewNote(line, fact))
		}
	}
	if !podlog.IsProgramOutput(line.LogLine) {
		return
	}
	key := podlog.Key{Component: line.Component, Template: line.Container}
	if line.IsWarningOrWorse() {
		s.LastErrors.remember(key, line)
	}
	if line.Is(podlog.InformerFailure | podlog.APINotServed) {
		s.LastErrors.remember(informerKey(key), line)
	}
	switch {
	case line.Event.TimeMicros == 0:
		return
	case line.Is(podlog.Exit):
		key.Variant = exits
		fact.Template = line.Template
	case line.Is(podlog.Start):
		// One start is logged in several ways, and a process can ask for several leases,
		// so only lines with the very same text are counted together.
		key.Variant = starts
		fact.Template = podlog.Excerpt(line.Message)
	default:
		return
	}
	s.Add(key, line.Event, podlog.NewNote(line, fact))
}

// crashLoop is the evidence that one container keeps exiting. Any of its lists can be empty.
type crashLoop struct {
	container podlog.Key
	statuses  []entry
	exits     []entry
	starts    []entry
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Evicted())
	timeline := s.Timeline(pass)
	judged := map[podlog.Key]bool{}
	reported := map[podlog.Key]bool{}
	for _, journal := range s.All() {
		container := podlog.Key{Component: journal.Component, Template: journal.Template}
		if judged[container] {
			continue
		}
		judged[container] = true
		found := crashLoop{
			container: container,
			statuses:  s.loopingPods(s.entries(container, statuses), timeline),
			exits:     s.longestLoop(container, exits, timeline),
			starts:    s.longestLoop(container, starts, timeline),
		}
		if len(found.statuses) == 0 && len(found.exits) == 0 && len(found.starts) == 0 {
			continue
		}
		// Two containers of a component that exit for the same reason make one finding.
		f := s.describe(found)
		findingKey := podlog.Key{Component: f.Component, Template: f.Template}
		if !reported[findingKey] {
			reported[findingKey] = true
			pass.Report(f)
		}
	}
}

// entries returns a container's records of one kind.
func (s *state) entries(container podlog.Key, kind string) []entry {
	container.Variant = kind
	if journal := s.Get(container); journal != nil {
		return journal.Entries
	}
	return nil
}

// loopingPods returns the latest status of each pod, if the container was still in its loop at that time.
func (s *state) loopingPods(all []entry, timeline podlog.Timeline) (looping []entry) {
	for i, each := range all {
		hasLaterStatus := slices.ContainsFunc(all[i+1:], func(later entry) bool { return later.Fact.Instance == each.Fact.Instance })
		if hasLaterStatus {
			continue
		}
		status := each.Fact.Status
		// A disruption of the cluster excuses an exit, unless the container ran out of memory.
		isExcused := status.Reason != "OOMKilled" && timeline.IsDisrupted(time.UnixMicro(status.Finished))
		if !isExcused && (status.BackingOff || s.isBetweenExits(status, each.Time())) {
			looping = append(looping, each)
		}
	}
	return looping
}

// isBetweenExits reports whether a container had exited so recently, at the time of its status, that it is likely to again.
func (s *state) isBetweenExits(status status, at time.Time) bool {
	// The kubelet takes a container that has run for this long to be well again.
	const recovered = 10 * time.Minute
	// Manifests alone do not say how long a running container has lasted.
	if status.Finished == 0 || status.Running && !s.KnowsCollectionTime() {
		return false
	}
	finished := time.UnixMicro(status.Finished)
	lastRun := finished.Sub(time.UnixMicro(status.Started))
	// A container that has since run for much longer than its last run has got past what stopped it.
	nextExitWithin := min(2*lastRun+maxBackoff, max(recovered, lastRun))
	return lastRun < s.maxPause && at.Sub(finished) < nextExitWithin
}

// maxBackoff is the kubelet's longest wait before a restart.
const maxBackoff = 5 * time.Minute

// longestLoop returns a container's exits or starts in the pod that has most, if they make a loop.
func (s *state) longestLoop(container podlog.Key, kind string, timeline podlog.Timeline) (longest []entry) {
	for _, run := range s.latestRuns(container, kind, timeline) {
		if len(run) > len(longest) && s.isLoop(run, kind, timeline) {
			longest = run
		}
	}
	return longest
}

// latestRuns returns each pod's exits or starts since its last long pause. It leaves out
// those during a disruption of the cluster.
func (s *state) latestRuns(container podlog.Key, kind string, timeline podlog.Timeline) (runs [][]entry) {
	// Lines this close together are about the same exit or start.
	const sameOccasion = 5 * time.Second
	type series struct{ instance, text string }
	indexOf := map[series]int{}
	for _, each := range s.entries(container, kind) {
		key := series{instance: each.Fact.Instance}
		if kind == starts {
			key.text = each.Fact.Template
		}
		if _, isKnown := indexOf[key]; !isKnown {
			indexOf[key] = len(runs)
			runs = append(runs, nil)
		}
		if timeline.IsDisrupted(each.Time()) {
			continue
		}
		run := runs[indexOf[key]]
		if len(run) > 0 {
			pause := each.Time().Sub(run[len(run)-1].Time())
			if pause < sameOccasion {
				continue
			}
			if pause > s.maxPause {
				run = nil
			}
		}
		runs[indexOf[key]] = append(run, each)
	}
	return runs
}

// isLoop reports whether a run of exits or starts is long enough to be a loop, and either goes on or has lasted for hours.
func (s *state) isLoop(run []entry, kind string, timeline podlog.Timeline) bool {
	const shortestLoop = 4 * time.Minute
	if len(run) < 2 {
		return false
	}
	first, previous, last := run[0], run[len(run)-2], run[len(run)-1]
	pause := last.Time().Sub(previous.Time())
	lasted := last.Time().Sub(first.Time())

	exitCount := len(run)
	if kind == starts {
		exitCount-- // The first start follows no exit.
	}
	isLongEnough := exitCount >= s.minExits && lasted >= shortestLoop
	// A must-gather holds only a container's last two runs. The longest backoff between them comes only after six exits.
	isAtLongestBackoff := kind == exits && previous.Fact == last.Fact && pause >= maxBackoff && pause < maxBackoff+time.Minute
	if !isLongEnough && !isAtLongestBackoff {
		return false
	}
	return timeline.IsOngoing(last.Time(), pause) || lasted >= podlog.DefaultPersistence().Lasting
}
