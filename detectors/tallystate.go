package detectors

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/internal/shape"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// TallyState is the State of a [Tally]. A State that adds to a Tally can keep one in
// an exported field, or embed one to be stored as the same JSON object with more keys.
// A State that embeds a TallyState and observes other events must have its own Reads.
type TallyState struct {
	storedTally

	tally Tally
	// shapes holds, for each pattern, the shapes of request that its Match or Unless can select.
	shapes []shape.Set
	// keyBuffer is reused to build the keys of loops and groups.
	keyBuffer []byte
}

// storedTally is the part of a TallyState that is saved.
type storedTally struct {
	Table *loops.Table `json:"table"`
}

func newTallyState(t Tally) *TallyState {
	state := &TallyState{tally: t}
	for _, pattern := range t.Patterns {
		state.shapes = append(state.shapes, pattern.Match.shapes()|pattern.Unless.shapes())
	}
	limits := loops.Limits{
		Minutes:  max(t.Rule.SlowMinutes, int(t.Rule.window()/time.Minute)+1),
		MaxPause: t.Rule.maxPause(), ForgetAfter: 6 * time.Hour,
	}
	if t.Ordinary {
		limits.ForgetAfter = 0
	}
	state.Table = loops.NewTable(limits, state.judge)
	return state
}

// Reads returns the kinds of request that the patterns can match.
func (s *TallyState) Reads() (kinds EventKinds) {
	for _, shapes := range s.shapes {
		kinds |= EventKinds(shapes)
	}
	return kinds
}

// Observe counts a request for the patterns that match it, and ignores any other event.
func (s *TallyState) Observe(pass *Pass, event *Event) {
	request := event.Request
	if request == nil {
		return
	}
	facts := shape.FactsOf(pass.Facts, event, pass.NoCopies)
	isOpening := request.Stage == auditsiftv1.Stage_STAGE_RESPONSE_STARTED
	mayBeCopy := !pass.NoCopies
	for index, pattern := range s.tally.Patterns {
		if s.shapes[index]&facts.Shape == 0 {
			continue
		}
		if pattern.Opening && !isOpening || !pattern.Opening && !request.Counted {
			continue
		}
		if pattern.matches(request) {
			isCounted := s.count(pass, event, &facts, index, mayBeCopy)
			if !isCounted || !pattern.Also {
				return
			}
			// The table now knows the request, and would take it for a copy of itself.
			mayBeCopy = false
		} else if pattern.Unless.Matches(request) {
			s.breakLoops(event, index)
		}
	}
}

// breakLoops notes that a request which the pattern's Unless selects has broken its group's loops.
func (s *TallyState) breakLoops(event *Event, patternIndex int) {
	request, pattern := event.Request, s.tally.Patterns[patternIndex]
	// A break is remembered for loops whose requests arrive late, but reads are too many for that.
	remember := request.Code == http.StatusCreated || request.Verb == "delete" || slices.Contains(pattern.Group, Caller)
	s.Table.Break(s.groupKey(patternIndex, request), event.TimeMicros, remember)
}

// count adds a request to its loop. It returns false if the request is a copy of one that was counted before.
func (s *TallyState) count(pass *Pass, event *Event, facts *shape.Facts, patternIndex int, mayBeCopy bool) bool {
	request, pattern := event.Request, s.tally.Patterns[patternIndex]
	component, kind := request.Component, request.ComponentKind
	if pattern.hasBlame() {
		component, kind = pattern.Blame.read(request), auditsiftv1.ComponentKind_COMPONENT_KIND_UNSPECIFIED
	}
	key := s.loopKey(patternIndex, request, component, kind)
	loop := s.Table.Find(key)
	if mayBeCopy {
		isNew := s.Table.ShouldCount(loop, facts.Identity, event.TimeMicros)
		if !isNew {
			return false
		}
	}
	if loop == nil {
		const usualFields = 12
		values := append(make([]string, 0, usualFields), request.Verb)
		for _, field := range pattern.Object {
			values = append(values, field.read(request))
		}
		subject := loops.Subject{
			Key: key, Group: s.groupKey(patternIndex, request), Pattern: uint16(patternIndex), Kind: kind, Excuses: pattern.Excuses,
		}
		subject.Name(component, values)
		loop = s.Table.Open(subject, clockOf(pass))
	}
	if pattern.hasBlame() {
		loop.AddCaller(request.Component)
	}
	var content [2]uint64
	if pattern.Content != nil {
		content = pattern.Content(request)
	}
	if pattern.Variant != nil {
		loop.AddVariant(pattern.Variant(request))
	}
	if pattern.Detail != nil && loop.WantsDetail(event.TimeMicros) {
		loop.AddDetail(event.TimeMicros, pattern.Detail(request))
	}
	s.Table.Add(loop, event, facts.Sender, content, clockOf(pass))
	return true
}

// loopKey returns the hash that identifies a request's loop. Keys are stored, so the recipe must not change.
func (s *TallyState) loopKey(patternIndex int, request *Request, component string, kind auditsiftv1.ComponentKind) uint64 {
	s.startKey(byte(patternIndex), s.tally.Patterns[patternIndex].Object, request)
	s.keyBuffer = append(s.keyBuffer, request.Verb...)
	s.keyBuffer = append(s.keyBuffer, 0)
	s.keyBuffer = append(s.keyBuffer, component...)
	s.keyBuffer = append(s.keyBuffer, byte(kind))
	return xxh3.Hash(s.keyBuffer)
}

// groupKey returns the hash that identifies the group of a request's loop. It is stored too.
func (s *TallyState) groupKey(patternIndex int, request *Request) uint64 {
	const anyPattern = 255
	if pattern := s.tally.Patterns[patternIndex]; pattern.Group != nil {
		s.startKey(anyPattern, pattern.Group, request)
	} else {
		s.startKey(byte(patternIndex), pattern.Object, request)
	}
	return xxh3.Hash(s.keyBuffer)
}

// startKey fills keyBuffer with a prefix and the values of some fields.
func (s *TallyState) startKey(prefix byte, fields []Field, request *Request) {
	s.keyBuffer = append(s.keyBuffer[:0], prefix)
	for _, field := range fields {
		s.keyBuffer = append(s.keyBuffer, field.read(request)...)
		s.keyBuffer = append(s.keyBuffer, 0)
	}
}

// judge gives the Tally's Judge one group's loops, with their minutes up to until.
// isLasting says that the verdict holds at any later time, as long as the group does not change.
func (s *TallyState) judge(stored []*loops.Loop, clock loops.Clock, until int64) (faults []loops.Fault, isLasting bool) {
	if s.tally.Wait > 0 {
		waitedUntil := max(clock.Settled, clock.Now-s.tally.Wait.Microseconds())
		until = min(until, waitedUntil/time.Minute.Microseconds())
	}
	group := Group{Loops: make([]Loop, len(stored)), Now: time.UnixMicro(clock.Now), Settled: time.UnixMicro(clock.Settled)}
	hidesMinutes := false
	for i, loop := range stored {
		group.Loops[i] = s.publicLoop(loop, until)
		hidesMinutes = hidesMinutes || loop.Last()/time.Minute.Microseconds() > until
	}
	for _, fault := range s.tally.Judge(group) {
		faults = append(faults, loops.Fault{Loop: fault.loop, Blamed: fault.Component})
	}
	return faults, s.tally.Timeless && !hidesMinutes
}

// publicLoop returns a stored loop as a detector sees it, with its minutes up to until.
func (s *TallyState) publicLoop(loop *loops.Loop, until int64) Loop {
	blamed := cmp.Or(loop.Notes().Proved, loop.Component())
	return Loop{Pattern: s.tally.Patterns[loop.Pattern], Component: blamed, loop: loop, until: until}
}

func clockOf(pass *Pass) loops.Clock {
	return loops.Clock{Now: pass.Now.UnixMicro(), Settled: pass.Settled.UnixMicro()}
}
