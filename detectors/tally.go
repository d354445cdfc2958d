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

// CountLoops returns a State that reports the patterns' loops, each judged alone
// by the thresholds of a [Persistence]. It is the simplest [Tally].
func CountLoops(settings Settings, describe func(*Finding), patterns ...Pattern) State {
	simple := Tally{Rule: settings.Persistence(), Describe: func(f *Finding, _ []Loop) { describe(f) }}
	for i := range patterns {
		simple.Patterns = append(simple.Patterns, &patterns[i])
	}
	return simple.NewState()
}

// Tally counts requests by the minute, and reports one finding for each
// component, with its count, targets, times, evidence and reproduce command.
type Tally struct {
	// Patterns are tried in order. Stored loops refer to them and their fields by
	// position, so changing those takes a new [Detector.StateVersion].
	Patterns []*Pattern
	// Rule is the default judge, and decides how many minutes are kept for any other.
	Rule Persistence
	// Judge returns the loops of a group that are faults. It must depend on nothing
	// but the group. The default is Rule.Each.
	Judge func(Group) []Loop
	// Describe adds the words. The loops are those listed, busiest first.
	Describe func(*Finding, []Loop)
	// Explains names detectors whose findings on the same callers and objects are
	// effects of this one's.
	Explains []string
	// Wait keeps the newest minutes from the Judge until they are this old or
	// settled: for a verdict that rests on what did not happen, or that another
	// detector's may yet explain.
	Wait time.Duration
	// Ordinary says that the patterns match healthy traffic too. Idle loops are
	// then forgotten as soon as they have ended, and not after six hours.
	Ordinary bool
	// Timeless says that the Judge goes by neither a group's Now nor its Settled. A group
	// is then judged only when it has changed, which matters where there are thousands.
	Timeless bool
}

// NewState returns an empty State, which is a *[TallyState].
func (t Tally) NewState() State {
	if t.Judge == nil {
		t.Judge, t.Timeless = func(group Group) []Loop { return t.Rule.Each(group.Loops) }, true
	}
	state := &TallyState{spec: t}
	for _, pattern := range t.Patterns {
		state.wanted = append(state.wanted, pattern.Match.classes()|pattern.Unless.classes())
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

// TallyState is the State of a [Tally]. A State that adds to a Tally can keep one in
// an exported field, or embed one to be stored as the same JSON object with more keys.
// A State that embeds a TallyState and observes other events must have its own Reads.
type TallyState struct {
	storedTally

	spec Tally
	// wanted holds, for each pattern, the classes of request that concern it.
	wanted []shape.Set
	key    []byte
}

// storedTally is the part of a TallyState that is saved.
type storedTally struct {
	Table *loops.Table `json:"table"`
}

// Reads returns the kinds of request that the patterns can match.
func (l *TallyState) Reads() (kinds EventKinds) {
	for _, classes := range l.wanted {
		kinds |= EventKinds(classes)
	}
	return kinds
}

func (l *TallyState) view(loop *loops.Loop, until int64) Loop {
	return Loop{Pattern: l.spec.Patterns[loop.Pattern], Component: cmp.Or(loop.Notes().Proved, loop.Component()), loop: loop, until: until}
}

func (l *TallyState) judge(members []*loops.Loop, clock loops.Clock, until int64) (faults []loops.Fault, isLasting bool) {
	group := Group{Loops: make([]Loop, len(members)), Now: time.UnixMicro(clock.Now), Settled: time.UnixMicro(clock.Settled)}
	if l.spec.Wait > 0 {
		until = min(until, max(clock.Settled, clock.Now-l.spec.Wait.Microseconds())/time.Minute.Microseconds())
	}
	isLasting = l.spec.Timeless
	for i, loop := range members {
		group.Loops[i], isLasting = l.view(loop, until), isLasting && loop.Last()/time.Minute.Microseconds() <= until
	}
	for _, fault := range l.spec.Judge(group) {
		faults = append(faults, loops.Fault{Loop: fault.loop, Blamed: fault.Component})
	}
	return faults, isLasting
}

func clockOf(pass *Pass) loops.Clock {
	return loops.Clock{Now: pass.Now.UnixMicro(), Settled: pass.Settled.UnixMicro()}
}

// Observe counts a request for the patterns that match it.
func (l *TallyState) Observe(pass *Pass, event *Event) {
	request := event.Request
	if request == nil {
		return
	}
	facts := shape.FactsOf(pass.Facts, event, pass.NoCopies)
	opens, admitted := request.Stage == auditsiftv1.Stage_STAGE_RESPONSE_STARTED, pass.NoCopies
	for index, pattern := range l.spec.Patterns {
		switch {
		case l.wanted[index]&facts.Shape == 0, pattern.Opening && !opens, !pattern.Opening && !request.Counted:
		case pattern.takes(request):
			if admitted = l.count(pass, event, &facts, index, admitted); !admitted || !pattern.Also {
				return
			}
		case pattern.Unless.Matches(request):
			// Reads are too many to remember for loops that have yet to arrive.
			remember := request.Code == http.StatusCreated || request.Verb == "delete" || slices.Contains(pattern.Group, Caller)
			l.Table.Break(l.groupKey(index, request), event.TimeMicros, remember)
		}
	}
}

// count reports false for a copy. With admitted, the event is known to be none.
func (l *TallyState) count(pass *Pass, event *Event, facts *shape.Facts, index int, admitted bool) bool {
	request, pattern := event.Request, l.spec.Patterns[index]
	component, kind := request.Component, request.ComponentKind
	if pattern.blamesOther() {
		component, kind = pattern.Blame.read(request), auditsiftv1.ComponentKind_COMPONENT_KIND_UNSPECIFIED
	}
	l.writeKey(byte(index), pattern.Object, request)
	l.key = append(append(append(append(l.key, request.Verb...), 0), component...), byte(kind))
	key := xxh3.Hash(l.key)

	loop := l.Table.Find(key)
	if !admitted && !l.Table.Admit(loop, facts.Identity, event.TimeMicros) {
		return false
	}
	if loop == nil {
		const usualFields = 12
		values := append(make([]string, 0, usualFields), request.Verb)
		for _, field := range pattern.Object {
			values = append(values, field.read(request))
		}
		subject := loops.Subject{Key: key, Group: l.groupKey(index, request), Pattern: uint16(index), Kind: kind, Excuses: pattern.Excuses}
		subject.Name(component, values)
		loop = l.Table.Open(subject, clockOf(pass))
	}
	if pattern.blamesOther() {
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
	l.Table.Add(loop, event, facts.Sender, content, clockOf(pass))
	return true
}

func (l *TallyState) groupKey(index int, request *Request) uint64 {
	const anyPattern = 255
	if pattern := l.spec.Patterns[index]; pattern.Group != nil {
		l.writeKey(anyPattern, pattern.Group, request)
	} else {
		l.writeKey(byte(index), pattern.Object, request)
	}
	return xxh3.Hash(l.key)
}

func (l *TallyState) writeKey(prefix byte, fields []Field, request *Request) {
	l.key = append(l.key[:0], prefix)
	for _, field := range fields {
		l.key = append(append(l.key, field.read(request)...), 0)
	}
}
