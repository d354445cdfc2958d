package podlog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	maxSampleBytes = 2 << 10
	maxObjects     = 16
)

// counter is the stored form of a [Message].
type counter struct {
	Key
	activity
	Count     int64           `json:"count"`
	Histogram loops.Histogram `json:"timeline"`
	Instances loops.Sketch    `json:"instances,omitempty"`
	// Objects holds the activity of the maxObjects objects that are likeliest to be stuck.
	Objects map[string]*activity `json:"objects,omitempty"`
	First   *sample              `json:"first"`
	Last    *sample              `json:"last"`
	// Covered is kept only under a driver that can pass a line twice.
	Covered coverage `json:"covered,omitempty"`
	// Undercounted is set if earlier lines may have been dropped to bound memory.
	Undercounted bool `json:"lossy,omitempty"`
}

func (c *counter) message() Message { return Message{Key: c.Key, counted: c} }

// add counts a line. object is the Object of the line's key.
func (c *counter) add(line Line, object string) {
	at := line.Event.TimeMicros
	c.Count++
	c.activity.add(at)
	c.Histogram.Add(loops.Bucket{First: at, Last: at, Count: 1})
	c.Instances = c.Instances.With(line.Instance())
	switch {
	case c.First == nil:
		c.First = sampleOf(line)
		c.Last = c.First
	case c.First.compare(line) > 0:
		c.First = sampleOf(line)
	case c.Last.compare(line) < 0:
		c.Last = sampleOf(line)
	}
	if object != "" {
		c.activityOf(object, at).add(at)
	}
}

// activityOf returns an object's activity. For a new object it starts one, and drops another if there are too many.
func (c *counter) activityOf(object string, now int64) *activity {
	if known := c.Objects[object]; known != nil {
		return known
	}
	if c.Objects == nil {
		c.Objects = map[string]*activity{}
	}
	if len(c.Objects) == maxObjects {
		// An object that has been silent for long is worth less than any that has just failed.
		worth := func(name string) int64 {
			run := c.Objects[name].lastRun()
			if now-run.Last > longestPause.Microseconds() {
				return 0
			}
			return run.Count
		}
		least := slices.MinFunc(c.objectNames(), func(a, b string) int { return cmp.Compare(worth(a), worth(b)) })
		delete(c.Objects, least)
	}
	started := new(activity)
	c.Objects[strings.Clone(object)] = started
	return started
}

func (c *counter) objectNames() []string { return slices.Sorted(maps.Keys(c.Objects)) }

// sample is the stored form of one line.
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

func sampleOf(line Line) *sample {
	return &sample{
		Time:      line.Event.TimeMicros,
		Source:    line.Event.Source,
		Line:      line.Event.Line,
		Text:      strings.Clone(text.Clip(line.Message, maxSampleBytes)),
		Template:  line.Template,
		Level:     line.Level,
		Component: line.Component,
		Account:   line.Account,
		Pod:       line.Pod,
	}
}

func (s *sample) line() Line {
	line := NewLine(&auditsiftv1.LogLine{
		Message: s.Text, Template: s.Template, Level: s.Level, Component: s.Component, Account: s.Account, Pod: s.Pod,
	})
	line.Event.TimeMicros = s.Time
	return line
}

// compare orders a sample and a line by time. It breaks ties so that the order does not depend on which arrived first.
func (s *sample) compare(line Line) int {
	if s.Time != line.Event.TimeMicros {
		return cmp.Compare(s.Time, line.Event.TimeMicros)
	}
	return cmp.Or(
		cmp.Compare(s.Source, line.Event.Source),
		cmp.Compare(s.Line, line.Event.Line),
		cmp.Compare(s.Text, text.Clip(line.Message, maxSampleBytes)),
	)
}
