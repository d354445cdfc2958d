package podlog

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit"
)

// Rule is a detector of a message that keeps being logged. It counts log lines, and reports
// one finding for each Component and Template of their keys. It fills in the finding's count,
// times, targets, evidence, reproduce command and possible causes.
//
// Only SearchWords is optional.
type Rule struct {
	// Detector is the name of the detector, so that its findings are not listed as their own causes.
	Detector string
	// Key says what a line is counted as. For a line that is not to be counted, it returns
	// the zero Key. It is given every program's output that has a time, so it must be quick.
	Key func(Line) Key
	// IsFault reports whether a message is a fault. It is most often a [Persistence.IsFault].
	IsFault func(Message, Timeline) bool
	// SearchWords returns texts that all of a message's lines contain, by which the reproduce
	// command finds them. The default is the [TemplateLiterals] of the latest line. A text
	// that would need quoting is left out, and with none left there is no command.
	SearchWords func(Message) []string
	// Describe writes the finding's Title, Actual, Expected and Fix. It can change the rest too.
	Describe func(*detectors.Finding, Verdict)
}

// Verdict is what one finding of a [Rule] rests on.
type Verdict struct {
	// Faults are the finding's messages, which differ only in their Variant. There is at
	// least one, and the one with the most lines is first.
	Faults []Message
	// OtherFaults are the messages of the rule's other findings.
	OtherFaults []Message
	// Timeline is the one that the messages were judged with.
	Timeline Timeline
}

// NewState returns the state for a cluster that has sent nothing yet.
func (r Rule) NewState() detectors.State { return &ruleState{rule: r} }

// ruleState is the State of a [Rule].
type ruleState struct {
	History clusterHistory `json:"scene,omitzero"`
	// Counters holds the counter of each message, by a hash of its key.
	Counters map[uint64]*counter `json:"messages,omitempty"`
	// Recent holds the identities of the latest lines, to spot one that is sent again.
	Recent *audit.RecentRing `json:"recent,omitempty"`
	// Evicted counts the messages that were dropped to bound memory.
	Evicted int64 `json:"evicted,omitempty"`

	rule  Rule
	flood floodFilter
}

// Reads lets the driver skip requests.
func (*ruleState) Reads() detectors.EventKinds { return detectors.LogLines }

// Observe counts a line.
func (s *ruleState) Observe(pass *detectors.Pass, event *detectors.Event) {
	if event.Log == nil {
		return
	}
	line := observedLine(pass, event)
	s.History.observe(line)
	if !IsProgramOutput(event.Log) || event.TimeMicros == 0 {
		return
	}
	key := s.rule.Key(line)
	if key.Component == "" {
		return
	}
	hash := xxh3.HashStringSeed(key.Variant, xxh3.HashStringSeed(key.Template, xxh3.HashString(key.Component)))
	counted := s.Counters[hash]
	if counted != nil && !pass.NoCopies && s.isCopy(pass, counted, line) {
		return
	}
	if counted == nil {
		counted = s.startCounter(hash, key, pass)
		if counted == nil {
			return
		}
	}
	if !pass.NoCopies {
		if s.Recent == nil {
			s.Recent = new(audit.RecentRing)
		}
		s.Recent.Add(pass.Identity(event), event.TimeMicros)
		counted.Covered.add(line)
	}
	counted.add(line, key.Object)
}

// isCopy reports whether a line has been counted already, long ago or just now.
func (s *ruleState) isCopy(pass *detectors.Pass, counted *counter, line Line) bool {
	return counted.Covered.has(line) || s.Recent != nil && s.Recent.Has(pass.Identity(line.Event), line.Event.TimeMicros)
}

// startCounter adds the counter for a new message. During a flood of different messages,
// it returns nil for the first line of each.
func (s *ruleState) startCounter(hash uint64, key Key, pass *detectors.Pass) *counter {
	if len(s.Counters) >= maxMessages {
		s.makeRoom(pass)
	}
	s.flood.expire(s.History.Latest)
	if s.flood.isOn() && !s.flood.hasSeen(hash) {
		s.flood.remember(hash)
		s.Evicted++
		return nil
	}
	if s.Counters == nil {
		s.Counters = map[uint64]*counter{}
	}
	s.Counters[hash] = &counter{Key: key.clone(), Undercounted: s.flood.isOn()}
	return s.Counters[hash]
}

// Report gives one finding for each Component and Template that has a fault.
func (s *ruleState) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Evicted)
	if len(s.Counters) == 0 {
		return
	}
	timeline := s.History.timeline(pass)
	faults := s.faults(pass, timeline)
	reported := map[Key]bool{}
	for _, busiest := range faults {
		findingKey := Key{Component: busiest.Component, Template: busiest.Template}
		if reported[findingKey] {
			continue
		}
		reported[findingKey] = true
		verdict := Verdict{Timeline: timeline}
		for _, fault := range faults {
			if fault.Component == busiest.Component && fault.Template == busiest.Template {
				verdict.Faults = append(verdict.Faults, fault)
			} else {
				verdict.OtherFaults = append(verdict.OtherFaults, fault)
			}
		}
		pass.Report(s.finding(verdict))
	}
}

// faults returns the messages that are faults and that the user has not excused, the one with the most lines first.
func (s *ruleState) faults(pass *detectors.Pass, timeline Timeline) (faults []Message) {
	for _, counted := range s.Counters {
		if m := counted.message(); s.rule.IsFault(m, timeline) && !isExempt(m, pass) {
			faults = append(faults, m)
		}
	}
	slices.SortFunc(faults, func(a, b Message) int {
		return cmp.Or(
			cmp.Compare(b.Count(), a.Count()),
			cmp.Compare(a.Component, b.Component),
			cmp.Compare(a.Template, b.Template),
			cmp.Compare(a.Variant, b.Variant),
		)
	})
	return faults
}

func isExempt(m Message, pass *detectors.Pass) bool {
	target := m.Latest().Target()
	return target != nil && pass.Exempt != nil && pass.Exempt(m.Component, target)
}
