// Package panics provides the detector panic, which finds Go panics and fatal errors in pod
// logs. The rule is in explain.txt.
//
// Start reading at observeLine, which keeps each panic under its message and its place in the
// code. trace.go reads those two from a log entry.
package panics

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is panic.
var Detector = &detectors.Detector{
	Name:     "panic",
	Doc:      doc,
	Need:     podlog.Need(),
	NewState: newState,
}

func newState(detectors.Settings) detectors.State {
	s := new(state)
	s.OnLine = s.observeLine
	return s
}

// state has a journal for each different panic of each component. A key's Template is the
// panic's message and function.
type state struct{ podlog.Journals[crash] }

// crash is what one log entry says about a panic.
type crash struct {
	Message string `json:"message"`
	Frame   frame  `json:"frame,omitzero"`
	// Fatal is set if the process died of the panic.
	Fatal bool `json:"fatal,omitempty"`
	// Disconnected is set if the program panicked on purpose because a call to the API server failed.
	Disconnected bool `json:"disconnected,omitempty"`
	// Restarts comes from a Pod's status. It is set only in a backingOff journal, where no other field is.
	Restarts int64 `json:"restarts,omitempty"`
}

// backingOff is the Variant of a component's journal of Pods whose restart the kubelet delays after a panic.
const backingOff = "backing off"

func (s *state) observeLine(line podlog.Line) {
	// Go's runtime exits with this code after a panic.
	const panicExitCode = 2
	for _, container := range line.Object.GetRestarts() {
		if container.BackingOff && container.ExitCode == panicExitCode {
			note := podlog.NewNote(line, crash{Restarts: container.Count})
			s.Add(podlog.Key{Component: line.Component, Variant: backingOff}, line.Event, note)
		}
	}
	if !line.Is(podlog.Panic) || !podlog.IsProgramOutput(line.LogLine) {
		return
	}
	// The stack trace can name a connection or a lease too, so only the first line shows why the program panicked.
	firstLine := podlog.NewLine(&auditsiftv1.LogLine{Message: podlog.Excerpt(line.Message)})
	found := crash{
		Message:      messageOf(line),
		Frame:        firstOwnFrame(line.Message),
		Fatal:        line.Level == auditsiftv1.LogLevel_LOG_LEVEL_FATAL,
		Disconnected: firstLine.Is(podlog.ConnectionFailure | podlog.LeaseLost),
	}
	if found.Message == "" && found.Frame.Function == "" {
		return
	}
	template := podlog.Template(found.Message)
	if found.Frame.Function != "" {
		template += " in " + found.Frame.Function
	}
	s.Add(podlog.Key{Component: line.Component, Template: template}, line.Event, podlog.NewNote(line, found))
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Evicted())
	timeline := s.Timeline(pass)
	journals := s.All()
	for _, journal := range journals {
		crashes := slices.DeleteFunc(slices.Clone(journal.Entries), func(e detectors.Entry[crash]) bool {
			return e.Fact.Disconnected && timeline.IsDisrupted(e.Time())
		})
		// A shipper can separate an entry from its trace. The same panic then has a second journal, with no function.
		isKnownWithFunction := slices.ContainsFunc(journals, func(other *podlog.Journal[crash]) bool {
			return other.Component == journal.Component && strings.HasPrefix(other.Template, journal.Template+" in ")
		})
		if len(crashes) > 0 && !isKnownWithFunction && journal.Variant != backingOff {
			pass.Report(describe(journal, crashes, s.restartsOf(journal.Component)))
		}
	}
}

// restartsOf returns how often a component has restarted. It is 0 unless a manifest shows the component in a crash loop.
func (s *state) restartsOf(name string) int64 {
	if journal := s.Get(podlog.Key{Component: name, Variant: backingOff}); journal != nil {
		return journal.Last().Fact.Restarts
	}
	return 0
}

func describe(journal *podlog.Journal[crash], crashes []detectors.Entry[crash], restarts int64) *detectors.Finding {
	f := &detectors.Finding{Component: journal.Component, Template: journal.Template, Undercounted: journal.Dropped > 0}
	detectors.FillFromEntries(f, crashes, nil)
	f.Unit = wording.LogLineUnit
	last := crashes[len(crashes)-1].Fact
	deaths := 0
	for _, each := range crashes {
		if each.Fact.Fatal {
			deaths++
		}
	}
	template := podlog.Template(strings.TrimPrefix(last.Message, "runtime error: "))
	f.Title = fmt.Sprintf("%s panics: %s", wording.ShortComponent(f.Component), podlog.ShortTemplate(template))
	f.Actual = fmt.Sprintf("%s panics with %q", f.Component, last.Message)
	f.Fix = "The log has no stack trace. Read the container's previous log for it, and mend the code at its first frame."
	if last.Frame.Function != "" {
		f.Actual += " in " + last.Frame.String()
		f.Fix = "Mend " + last.Frame.String() + ". " + remedy(last.Message)
	}
	f.Actual += ". The logs show it " + times(len(crashes))
	if deaths > 0 {
		f.Actual += ", and the process died of it " + times(deaths)
	}
	f.Actual += "."
	isLooping := deaths > 0 && restarts > 1
	if isLooping {
		f.Actual += " Its Pod is in a crash loop, with " + wording.Count(restarts, "restart") + "."
	}
	if deaths > 1 || isLooping {
		f.Severity = auditsiftv1.SeverityCritical
	}
	f.Expected = "No input makes a component panic. It returns an error, and goes on with its other work."
	return f
}

func times(count int) string {
	if count == 1 {
		return "once"
	}
	return wording.Count(count, "time")
}

func remedy(message string) string {
	switch {
	case strings.Contains(message, "nil pointer"), strings.Contains(message, "nil map"):
		return "Check the value for nil first: an optional field, or the result of a call that failed."
	case strings.Contains(message, "out of range"):
		return "Check the length first."
	case strings.Contains(message, "concurrent map"):
		return "Guard the map with a lock, and copy an object from an informer's cache before changing it."
	case strings.Contains(message, "interface conversion"):
		return "Check the type assertion. A delete handler can be given a DeletedFinalStateUnknown."
	}
	return "Return an error there instead."
}
