package podlog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

// Stories keeps a journal for each of a bounded number of keys, and the scene. A State embeds
// it, and adds its own Report. F is what a record means to the detector.
type Stories[F comparable] struct {
	Scene Scene                `json:"scene,omitzero"`
	ByKey map[string]*Story[F] `json:"stories,omitempty"`
	// Dropped counts the stories that were let go.
	Dropped int64 `json:"dropped,omitempty"`

	// Take is given every log line and object.
	Take func(Line) `json:"-"`
	// TakeRequest, if set, is given the requests of the classes in Requests, and maybe others.
	TakeRequest func(*detectors.Event) `json:"-"`
	Requests    detectors.EventKinds   `json:"-"`
}

// Story is the records that have one key.
type Story[F comparable] struct {
	Key
	detectors.Journal[F]
}

const maxStories = 512

// Reads lets the driver skip the other requests.
func (s *Stories[F]) Reads() detectors.EventKinds { return detectors.LogLines | s.Requests }

// Observe hands an event to Take or TakeRequest.
func (s *Stories[F]) Observe(pass *detectors.Pass, event *detectors.Event) {
	if event.Log != nil {
		line := LineOf(pass, event)
		s.Scene.Observe(line)
		s.Take(line)
	} else if s.TakeRequest != nil && event.Request.Counted {
		s.TakeRequest(event)
	}
}

func (k Key) text() string { return k.Component + "\n" + k.Template + "\n" + k.Variant }

// Get returns nil if no record has had the key.
func (s *Stories[F]) Get(key Key) *Story[F] { return s.ByKey[key.text()] }

// Add keeps a record. If there are too many stories, the one that ended longest ago is let go.
func (s *Stories[F]) Add(key Key, event *detectors.Event, note detectors.Note[F]) {
	if s.ByKey == nil {
		s.ByKey = map[string]*Story[F]{}
	}
	name := key.text()
	if s.ByKey[name] == nil {
		if len(s.ByKey) >= maxStories {
			s.dropOldest()
		}
		s.ByKey[name] = &Story[F]{Key: Key{
			Component: strings.Clone(key.Component),
			Template:  strings.Clone(key.Template),
			Variant:   strings.Clone(key.Variant),
		}}
	}
	s.ByKey[name].Add(event, note)
}

// dropOldest takes an eighth at once, since finding them is slow.
func (s *Stories[F]) dropOldest() {
	all := s.InOrder()
	slices.SortStableFunc(all, func(a, b *Story[F]) int { return cmp.Compare(a.Last().TimeMicros, b.Last().TimeMicros) })
	for _, story := range all[:maxStories/8] {
		delete(s.ByKey, story.text())
		s.Dropped++
	}
}

// InOrder returns the stories by their keys.
func (s *Stories[F]) InOrder() (all []*Story[F]) {
	for _, name := range slices.Sorted(maps.Keys(s.ByKey)) {
		all = append(all, s.ByKey[name])
	}
	return all
}

// Last is the story's latest record.
func (s *Story[F]) Last() detectors.Entry[F] { return s.Entries[len(s.Entries)-1] }

// NoteOf returns a note that quotes a line, with the words that find it again.
func NoteOf[F comparable](line Line, fact F) detectors.Note[F] {
	words := logline.Literals(line.Template)
	return detectors.Note[F]{Fact: fact, Vital: true, Text: line.Message, Words: words[:min(len(words), 2)]}
}
