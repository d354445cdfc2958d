package podlog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit"
)

// Rule counts log lines, and reports one finding for each component and template,
// with its count, times, evidence, reproduce command and possible causes.
type Rule struct {
	// Take says what a line is counted as. It returns no component for one that is not counted.
	Take func(Line) Key
	// Judge reports whether a message is a fault.
	Judge func(*Message, View) bool
	// Words, if set, returns texts that all of a message's lines hold. The default is what its template leaves unmasked.
	Words func(*Message) []string
	// Describe adds the words.
	Describe func(*detectors.Finding, Verdict)
	// Detector is the name of the detector, which must not be listed among its own findings' causes.
	Detector string
}

// Verdict is what one finding rests on.
type Verdict struct {
	// Faults are busiest first.
	Faults []*Message
	// Others are the faults of the rule's other findings.
	Others []*Message
	View   View
}

// Messages is the State of a [Rule].
type Messages struct {
	Scene Scene `json:"scene,omitzero"`
	// ByKey is by a hash of the key.
	ByKey   map[uint64]*Message `json:"messages,omitempty"`
	Recent  *audit.RecentRing   `json:"recent,omitempty"`
	Evicted int64               `json:"evicted,omitempty"`

	rule  Rule
	flood flood
}

// NewState returns an empty State.
func (r Rule) NewState() *Messages { return &Messages{rule: r} }

// Reads lets the driver skip requests.
func (*Messages) Reads() detectors.EventKinds { return detectors.LogLines }

// Observe counts a line.
func (s *Messages) Observe(pass *detectors.Pass, event *detectors.Event) {
	if event.Log == nil {
		return
	}
	line := LineOf(pass, event)
	s.Scene.Observe(line)
	if !IsWritten(event.Log) || event.TimeMicros == 0 {
		return
	}
	key := s.rule.Take(line)
	if key.Component == "" {
		return
	}
	hash := xxh3.HashStringSeed(key.Variant, xxh3.HashStringSeed(key.Template, xxh3.HashString(key.Component)))
	message := s.ByKey[hash]
	if message == nil {
		message = s.open(hash, key, pass)
	} else if !pass.NoCopies && (message.Covered.has(line) || s.Recent != nil && s.Recent.Has(pass.Identity(event), event.TimeMicros)) {
		return
	}
	if message == nil {
		return
	}
	if !pass.NoCopies {
		s.Recent = cmp.Or(s.Recent, new(audit.RecentRing))
		s.Recent.Add(pass.Identity(event), event.TimeMicros)
		message.Covered.add(line)
	}
	message.add(line, key.Object)
}

// open returns nil if the line is not worth the memory yet.
func (s *Messages) open(hash uint64, key Key, pass *detectors.Pass) *Message {
	if len(s.ByKey) >= maxMessages {
		s.makeRoom(pass)
	}
	isFlooded := s.flood.lasts(s.Scene.Latest)
	if isFlooded && !s.flood.hasSeen(hash) {
		s.Evicted++
		return nil
	}
	if s.ByKey == nil {
		s.ByKey = map[uint64]*Message{}
	}
	key = Key{Component: strings.Clone(key.Component), Template: strings.Clone(key.Template), Variant: strings.Clone(key.Variant)}
	s.ByKey[hash] = &Message{Key: key, Lossy: isFlooded}
	return s.ByKey[hash]
}

// Report gives the findings.
func (s *Messages) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Evicted)
	for _, f := range s.Findings(pass) {
		pass.Report(f)
	}
}

// Findings returns what Report would give.
func (s *Messages) Findings(pass *detectors.Pass) (findings []*detectors.Finding) {
	if len(s.ByKey) == 0 {
		return nil
	}
	view := s.Scene.View(pass)
	var faults []*Message
	for _, message := range s.ByKey {
		if s.rule.Judge(message, view) && !isExempt(message, pass) {
			faults = append(faults, message)
		}
	}
	slices.SortFunc(faults, func(a, b *Message) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Template, b.Template), cmp.Compare(a.Variant, b.Variant))
	})
	reported := map[Key]bool{}
	for _, busiest := range faults {
		own := Key{Component: busiest.Component, Template: busiest.Template}
		if reported[own] {
			continue
		}
		reported[own] = true
		verdict := Verdict{View: view}
		for _, fault := range faults {
			if fault.Component == own.Component && fault.Template == own.Template {
				verdict.Faults = append(verdict.Faults, fault)
			} else {
				verdict.Others = append(verdict.Others, fault)
			}
		}
		findings = append(findings, s.rule.finding(verdict, s.ByKey))
	}
	return findings
}

func isExempt(m *Message, pass *detectors.Pass) bool {
	target := m.Latest().Target()
	return target != nil && pass.Exempt != nil && pass.Exempt(m.Component, target)
}
