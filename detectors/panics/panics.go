// Package panics finds Go panics and fatal errors.
package panics

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is panic.
var Detector = &detectors.Detector{
	Name: "panic",
	Doc:  doc,
	Need: podlog.Need(),
	NewState: func(detectors.Settings) detectors.State {
		s := new(state)
		s.Take = s.take
		return s
	},
}

type state struct{ podlog.Stories[crash] }

// crash is what one entry says of a panic.
type crash struct {
	Message string `json:"message"`
	Frame   frame  `json:"frame,omitzero"`
	// Fatal is set if the process died of it.
	Fatal bool `json:"fatal,omitempty"`
	// Disconnected is set if the program panicked on purpose because a call to the API server failed.
	Disconnected bool `json:"disconnected,omitempty"`
	// Restarts is set alone, from a Pod's status.
	Restarts int64 `json:"restarts,omitempty"`
}

// backingOff marks the story of a component's Pods that the kubelet holds back after a panic.
const backingOff = "backing off"

func (s *state) take(line podlog.Line) {
	// This is the exit code that Go's runtime gives a panic.
	const panicked = 2
	for _, container := range line.Object.GetRestarts() {
		if container.BackingOff && container.ExitCode == panicked {
			s.Add(podlog.Key{
				Component: line.Component,
				Variant:   backingOff,
			}, line.Event, podlog.NoteOf(line, crash{Restarts: container.Count}))
		}
	}
	if !line.Signs.Any(logline.Panic) || !podlog.IsWritten(line.LogLine) {
		return
	}
	firstLine := podlog.Quote(line.Message)
	found := crash{
		Message: messageOf(line), Frame: firstOwnFrame(line.Message), Fatal: line.Level == auditsiftv1.LogLevel_LOG_LEVEL_FATAL,
		Disconnected: logline.SignsOf(&auditsiftv1.LogLine{Message: firstLine}).Any(logline.ConnectionFailure | logline.LeaseLost),
	}
	if found.Message == "" && found.Frame.Function == "" {
		return
	}
	template := logline.Template(found.Message, "")
	if found.Frame.Function != "" {
		template += " in " + found.Frame.Function
	}
	s.Add(podlog.Key{Component: line.Component, Template: template}, line.Event, podlog.NoteOf(line, found))
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	view, stories := s.Scene.View(pass), s.InOrder()
	for _, story := range stories {
		crashes := slices.DeleteFunc(slices.Clone(story.Entries), func(e detectors.Entry[crash]) bool { return e.Fact.Disconnected && view.InUnrest(e.TimeMicros) })
		// A shipper can part an entry from its trace, and the same panic then has no frame.
		hasFramedTwin := slices.ContainsFunc(stories, func(other *podlog.Story[crash]) bool {
			return other.Component == story.Component && strings.HasPrefix(other.Template, story.Template+" in ")
		})
		if len(crashes) > 0 && !hasFramedTwin && story.Variant != backingOff {
			pass.Report(describe(story, crashes, s.restartsOf(story.Component)))
		}
	}
}

// restartsOf is 0 unless a manifest shows the component in a crash loop.
func (s *state) restartsOf(name string) int64 {
	if story := s.Get(podlog.Key{Component: name, Variant: backingOff}); story != nil {
		return story.Last().Fact.Restarts
	}
	return 0
}

func describe(story *podlog.Story[crash], crashes []detectors.Entry[crash], restarts int64) *detectors.Finding {
	f := &detectors.Finding{Component: story.Component, Template: story.Template, Undercounted: story.Dropped > 0}
	detectors.FillFromEntries(f, crashes, nil)
	f.Unit = wording.LogLineUnit
	last, deaths := crashes[len(crashes)-1].Fact, 0
	for _, each := range crashes {
		if each.Fact.Fatal {
			deaths++
		}
	}
	f.Title = fmt.Sprintf("%s panics: %s",
		wording.ShortComponent(f.Component), podlog.Gist(logline.Template(strings.TrimPrefix(last.Message, "runtime error: "), "")))
	f.Actual = fmt.Sprintf("%s panics with %q", f.Component, last.Message)
	f.Fix = "The log has no stack trace. Read the container's previous log for it, and mend the code at its first frame."
	if last.Frame.Function != "" {
		f.Actual += " in " + last.Frame.String()
		f.Fix = "Mend " + last.Frame.String() + ". " + advice(last.Message)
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

func advice(message string) string {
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
