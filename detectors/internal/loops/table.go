package loops

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Limits say how long a table remembers.
type Limits struct {
	// Minutes is how many a judge needs to see of each loop.
	Minutes int
	// MaxPause is the longest silence within a loop.
	MaxPause time.Duration
	// ForgetAfter keeps an ended loop that is no fault, in case it resumes.
	ForgetAfter time.Duration
}

// Table is one detector's loops in one cluster. Its exported fields are stored.
type Table struct {
	Loops loopsByKey `json:"loops,omitempty"`
	// Evicted counts the loops that a cap pushed out.
	Evicted int64 `json:"evicted,omitempty"`
	// RecentBreaks are when a group's object changed, kept for loops whose first
	// request arrives later.
	RecentBreaks map[uint64][]int64 `json:"recentBreaks,omitempty"`
	Ghosts       ghosts             `json:"ghosts,omitzero"`
	SweptAt      int64              `json:"sweptAt,omitempty"`
	Counted      audit.RecentRing   `json:"counted"`

	limits      Limits
	judge       Judge
	groups      map[uint64]*group
	byComponent map[string]int
	// pending are the groups whose verdict is stale, or can change with the clock. Most of
	// a cluster's are neither at any moment.
	pending []*group
	// faults holds whom each group's faults are put down to, if it has any.
	faults map[*group]map[*Loop]string
	// clock is the last one that groups were judged by.
	clock Clock
}

// NewTable returns an empty table.
func NewTable(limits Limits, judge Judge) *Table {
	return &Table{
		limits: limits, judge: judge, Loops: map[uint64]*Loop{}, groups: map[uint64]*group{},
		faults: map[*group]map[*Loop]string{}, byComponent: map[string]int{}, RecentBreaks: map[uint64][]int64{},
	}
}

func (t *Table) minutesKept() int { return t.limits.Minutes + unsettledMinutes }

// Admit reports false for a request that its loop, which can be nil, has counted
// before, and that has been sent again in another batch.
func (t *Table) Admit(loop *Loop, identity uint64, at int64) bool {
	// Nearly every request is its loop's latest, which spares the search.
	if loop != nil && at <= loop.Last() && t.Counted.Has(identity, at) {
		return false
	}
	t.Counted.Add(identity, at)
	return true
}

// Find returns nil for a key that is new.
func (t *Table) Find(key uint64) *Loop { return t.Loops[key] }

// Open starts a loop. [Table.Add] must be the table's next call.
func (t *Table) Open(subject Subject, clock Clock) *Loop {
	loop := &Loop{Subject: subject, earlier: uint8(t.Ghosts.minutes(subject.Key))}
	loop.Lossy = loop.earlier > 0 || t.Ghosts.Rotated
	loop.Breaks = slices.Clone(t.RecentBreaks[loop.Group])
	t.makeRoom(loop.Component(), clock)
	t.insert(loop)
	return loop
}

// Add counts a request. sender and content are hashes of who made it, and of what it says.
func (t *Table) Add(loop *Loop, event *auditsiftv1.Event, sender uint32, content [2]uint64, clock Clock) {
	// An excuse is never a fault, and so needs no evidence.
	if !loop.Excuses {
		loop.addSample(event)
	}
	if loop.Count == 0 || sender != loop.minutes.usual {
		loop.Instances = loop.Instances.with(sender, sketchSize)
	}
	at := event.TimeMicros
	loop.add(&Minute{Bucket{at, at, 1}, [2]uint32{uint32(content[0]), uint32(content[1])}, [minuteSketchSize]uint32{sender}, 1})
	// Every steady loop ages, healthy or not, and judging it each minute would cost more than counting it.
	const agedAtOnce = 8
	if t.touch(loop.group); int(loop.minutes.count) >= t.minutesKept()+agedAtOnce {
		t.prove(loop, clock)
		loop.age(agedAtOnce)
	}
}

// Break notes that a group's requests were not in vain at this time. With
// remember, that also holds for loops that are opened soon.
func (t *Table) Break(key uint64, at int64, remember bool) {
	if g := t.groups[key]; g != nil {
		t.touch(g)
		for _, loop := range g.loops {
			loop.addBreak(at, t.minutesKept())
		}
	}
	if remember {
		known := t.RecentBreaks[key]
		if known == nil {
			t.trimRecentBreaks()
		}
		t.RecentBreaks[key] = withBreak(known[max(0, len(known)-unsettledMinutes):], at)
	}
}

func (t *Table) insert(loop *Loop) {
	if t.groups[loop.Group] == nil {
		t.groups[loop.Group] = new(group)
	}
	loop.group = t.groups[loop.Group]
	loop.group.loops = append(loop.group.loops, loop)
	t.touch(loop.group)
	t.Loops[loop.Key] = loop
	t.byComponent[loop.Component()]++
}

func (t *Table) remove(loops []*Loop) {
	touched := map[uint64]*group{}
	for _, loop := range loops {
		delete(t.Loops, loop.Key)
		touched[loop.Group] = loop.group
		if t.byComponent[loop.Component()]--; t.byComponent[loop.Component()] == 0 {
			delete(t.byComponent, loop.Component())
		}
	}
	for key, g := range touched {
		if g.loops = slices.DeleteFunc(g.loops, func(loop *Loop) bool { return t.Loops[loop.Key] == nil }); len(g.loops) > 0 {
			t.touch(g)
			continue
		}
		delete(t.groups, key)
		delete(t.faults, g)
	}
	t.pending = slices.DeleteFunc(t.pending, func(g *group) bool { return len(g.loops) == 0 })
}

// UnmarshalJSON loads into a table from [NewTable]. There is no MarshalJSON to
// match, as encoding/json would read all that it wrote a second time.
func (t *Table) UnmarshalJSON(data []byte) error {
	type stored Table
	if err := json.Unmarshal(data, (*stored)(t)); err != nil {
		return err
	}
	for _, loop := range t.Loops {
		t.insert(loop)
	}
	return nil
}
