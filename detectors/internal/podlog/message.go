package podlog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/audit/logline"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Key says what a line is counted as.
type Key struct {
	// Component is who is at fault, and with Template makes one finding.
	Component string `json:"component"`
	Template  string `json:"template,omitempty"`
	// Variant tells apart messages that are judged separately, and reported together.
	Variant string `json:"variant,omitempty"`
	// Object, if set, gives the line's object a [Course] of its own. It is not stored.
	Object string `json:"-"`
}

// Message is the lines that have one [Key].
type Message struct {
	Key
	Course
	Count     int64           `json:"count"`
	Timeline  loops.Histogram `json:"timeline"`
	Instances loops.Sketch    `json:"instances,omitempty"`
	// Objects holds the few that are likeliest to be stuck.
	Objects map[string]*Course `json:"objects,omitempty"`
	First   *sample            `json:"first"`
	Last    *sample            `json:"last"`
	// Covered is kept only where a line can arrive twice.
	Covered coverage `json:"covered,omitempty"`
	// Lossy is set if earlier lines may have been let go.
	Lossy bool `json:"lossy,omitempty"`
}

// sample is one line.
type sample struct {
	Time      int64                `json:"time"`
	Source    string               `json:"source,omitempty"`
	Line      int64                `json:"line,omitempty"`
	Text      string               `json:"text"`
	Template  string               `json:"template"`
	Level     auditsiftv1.LogLevel `json:"level,omitempty"`
	Component string               `json:"component"`
	Account   string               `json:"account,omitempty"`
	Pod       string               `json:"pod,omitempty"`
}

const maxSampleBytes, maxObjects = 2 << 10, 16

func sampleOf(line Line) *sample {
	return &sample{
		Time: line.Event.TimeMicros, Source: line.Event.Source, Line: line.Event.Line,
		Text: strings.Clone(text.Clip(line.Message, maxSampleBytes)), Template: line.Template, Level: line.Level,
		Component: line.Component, Account: line.Account, Pod: line.Pod,
	}
}

// compare orders a line and a sample the same way whichever arrives first.
func (s *sample) compare(line Line) int {
	if s.Time != line.Event.TimeMicros {
		return cmp.Compare(s.Time, line.Event.TimeMicros)
	}
	return cmp.Or(cmp.Compare(s.Source, line.Event.Source), cmp.Compare(s.Line, line.Event.Line), cmp.Compare(s.Text, text.Clip(line.Message, maxSampleBytes)))
}

func (m *Message) add(line Line, object string) {
	at := line.Event.TimeMicros
	m.Count++
	m.Course.add(at)
	m.Timeline.Add(loops.Bucket{First: at, Last: at, Count: 1})
	m.Instances = m.Instances.With(line.Instance())
	switch {
	case m.First == nil:
		m.First = sampleOf(line)
		m.Last = m.First
	case m.First.compare(line) > 0:
		m.First = sampleOf(line)
	case m.Last.compare(line) < 0:
		m.Last = sampleOf(line)
	}
	if object != "" {
		m.courseOf(object, at).add(at)
	}
}

func (m *Message) courseOf(object string, now int64) *Course {
	if course := m.Objects[object]; course != nil {
		return course
	}
	if m.Objects == nil {
		m.Objects = map[string]*Course{}
	}
	if len(m.Objects) == maxObjects {
		// An object that has been silent for long is worth less than any that has just failed.
		worth := func(name string) int64 {
			run := m.Objects[name].lastRun()
			if now-run.Last > longestPause.Microseconds() {
				return 0
			}
			return run.Count
		}
		delete(m.Objects, slices.MinFunc(m.ObjectNames(), func(a, b string) int { return cmp.Compare(worth(a), worth(b)) }))
	}
	course := new(Course)
	m.Objects[strings.Clone(object)] = course
	return course
}

// ObjectNames are those of Objects, in order.
func (m *Message) ObjectNames() []string { return slices.Sorted(maps.Keys(m.Objects)) }

// Busiest returns the names of Objects, the one with the most lines in its last run first.
func (m *Message) Busiest() []string {
	names := m.ObjectNames()
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(m.Objects[b].lastRun().Count, m.Objects[a].lastRun().Count) })
	return names
}

// Latest is its last line.
func (m *Message) Latest() Line {
	s := m.Last
	log := &auditsiftv1.LogLine{Message: s.Text, Template: s.Template, Level: s.Level, Component: s.Component, Account: s.Account, Pod: s.Pod}
	return Line{LogLine: log, Event: &detectors.Event{TimeMicros: s.Time, Log: log}, Signs: logline.SignsOf(log)}
}

// Replicas is how many pods or nodes wrote it: exactly up to 32, and roughly beyond.
func (m *Message) Replicas() int { return int(min(m.Instances.Estimate(), float64(m.Count))) }

// InStepWith reports whether two messages of a component come and go together, as when one failure is logged twice.
func (m *Message) InStepWith(other *Message) bool {
	const near = 2e6
	distance := func(a, b int64) int64 { return max(a-b, b-a) }
	return m.Component == other.Component && distance(m.Count, other.Count) <= 1+m.Count/50 &&
		distance(m.First.Time, other.First.Time) < near && distance(m.Last.Time, other.Last.Time) < near
}
