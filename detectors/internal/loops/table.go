package loops

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Limits say how much a table remembers.
type Limits struct {
	// Minutes is how many of each loop's latest minutes the judge needs to see.
	Minutes int
	// MaxPause is the longest silence within a loop. After a longer one, the loop has ended.
	MaxPause time.Duration
	// ForgetAfter is how long an ended loop that is no fault is kept, in case it resumes.
	// With 0, it is forgotten as soon as it has ended.
	ForgetAfter time.Duration
}

// Table is one detector's loops in one cluster. Its exported fields are stored.
//
// To count a request, call [Table.Find], then [Table.ShouldCount], then [Table.Open] if the
// loop is new, and then [Table.Add].
type Table struct {
	Loops loopsByKey `json:"loops,omitempty"`
	// Evicted counts the loops that were pushed out because the table was full.
	Evicted int64 `json:"evicted,omitempty"`
	// RecentBreaks holds the latest breaks by group key. A loop whose first request
	// arrives after a break gets the break from here.
	RecentBreaks map[uint64][]int64 `json:"recentBreaks,omitempty"`
	EvictedKeys  evictedKeys        `json:"ghosts,omitzero"`
	// SweptAt is when the table last looked for idle loops to forget.
	SweptAt int64 `json:"sweptAt,omitempty"`
	// Counted holds the identities of recent requests, by which a resent one is recognised.
	Counted audit.RecentRing `json:"counted"`

	limits           Limits
	judge            Judge
	groups           map[uint64]*group
	loopsByComponent map[string]int
	// pending are the groups whose verdict is stale, or can change with the clock. At any
	// moment, most of a cluster's groups are neither.
	pending []*group
	// faults caches the verdict of each group that has a fault: the component blamed for each faulty loop.
	faults map[*group]map[*Loop]string
	// lastClock is the clock that groups were last judged by.
	lastClock Clock
}

// NewTable returns an empty table.
func NewTable(limits Limits, judge Judge) *Table {
	return &Table{
		Loops:            loopsByKey{},
		RecentBreaks:     map[uint64][]int64{},
		limits:           limits,
		judge:            judge,
		groups:           map[uint64]*group{},
		loopsByComponent: map[string]int{},
		faults:           map[*group]map[*Loop]string{},
	}
}

// minutesKept is how many minutes a loop keeps: those that the judge needs, and those
// that late requests can still change.
func (t *Table) minutesKept() int { return t.limits.Minutes + unsettledMinutes }

// Find returns the loop with a key, or nil if there is none.
func (t *Table) Find(key uint64) *Loop { return t.Loops[key] }

// ShouldCount reports whether a request should be counted. It reports false for a request that
// has been counted before, and has been sent again in another batch. loop is the request's
// loop, or nil if it has none yet.
func (t *Table) ShouldCount(loop *Loop, identity uint64, at int64) bool {
	// Nearly every request is later than its loop's last, and so needs no search.
	if loop != nil && at <= loop.Last() && t.Counted.Has(identity, at) {
		return false
	}
	t.Counted.Add(identity, at)
	return true
}

// Open starts a loop, and may evict others to make room. The table's next call must be
// [Table.Add] for the new loop, because a loop with no request cannot be judged.
func (t *Table) Open(subject Subject, clock Clock) *Loop {
	loop := &Loop{Subject: subject, minutesBeforeEviction: uint8(t.EvictedKeys.minutesSeen(subject.Key))}
	loop.Lossy = loop.minutesBeforeEviction > 0 || t.EvictedKeys.Rotated
	loop.Breaks = slices.Clone(t.RecentBreaks[loop.Group])
	t.makeRoom(loop.Component(), clock)
	t.insert(loop)
	return loop
}

// Add counts a request in a loop. sender is a hash of the instance that made the
// request, and content holds hashes of what the request says.
func (t *Table) Add(loop *Loop, event *auditsiftv1.Event, sender uint32, content [2]uint64, clock Clock) {
	// A loop that excuses others is never a fault, and so needs no evidence.
	if !loop.Excuses {
		loop.addSample(event)
	}
	if loop.Count == 0 || sender != loop.minutes.usualSender {
		loop.Instances = loop.Instances.withHash(sender, sketchSize)
	}
	loop.add(&Minute{
		Bucket:      bucketOfOne(event.TimeMicros),
		Content:     [2]uint32{uint32(content[0]), uint32(content[1])},
		senders:     [minuteSketchSize]uint32{sender},
		senderCount: 1,
	})
	t.markStale(loop.group)

	// Minutes are archived several at a time, because the group must be judged first. Every
	// steady loop gets here, healthy or not, and judging it each minute would cost more
	// than counting it.
	const archivedAtOnce = 8
	if int(loop.minutes.count) >= t.minutesKept()+archivedAtOnce {
		t.proveFaults(loop, clock)
		loop.archiveOldest(archivedAtOnce)
	}
}

// Break notes that a group's requests achieved something at a time. With remember, the
// break also applies to loops that join the group soon afterwards.
func (t *Table) Break(groupKey uint64, at int64, remember bool) {
	if g := t.groups[groupKey]; g != nil {
		t.markStale(g)
		for _, loop := range g.loops {
			loop.addBreak(at, t.minutesKept())
		}
	}
	if !remember {
		return
	}
	known := t.RecentBreaks[groupKey]
	if known == nil {
		t.trimRecentBreaks()
	}
	latest := known[max(0, len(known)-unsettledMinutes):]
	t.RecentBreaks[groupKey] = withBreak(latest, at)
}

func (t *Table) insert(loop *Loop) {
	if t.groups[loop.Group] == nil {
		t.groups[loop.Group] = new(group)
	}
	loop.group = t.groups[loop.Group]
	loop.group.loops = append(loop.group.loops, loop)
	t.markStale(loop.group)
	t.Loops[loop.Key] = loop
	t.loopsByComponent[loop.Component()]++
}

// remove takes loops out of the table, and drops the groups that this leaves empty.
func (t *Table) remove(loops []*Loop) {
	affected := map[uint64]*group{}
	for _, loop := range loops {
		delete(t.Loops, loop.Key)
		affected[loop.Group] = loop.group
		component := loop.Component()
		t.loopsByComponent[component]--
		if t.loopsByComponent[component] == 0 {
			delete(t.loopsByComponent, component)
		}
	}
	for key, g := range affected {
		g.loops = slices.DeleteFunc(g.loops, func(loop *Loop) bool { return t.Loops[loop.Key] == nil })
		if len(g.loops) > 0 {
			t.markStale(g)
			continue
		}
		delete(t.groups, key)
		delete(t.faults, g)
	}
	t.pending = slices.DeleteFunc(t.pending, func(g *group) bool { return len(g.loops) == 0 })
}

// UnmarshalJSON loads a stored table into one from [NewTable], and rebuilds its groups.
// There is no matching MarshalJSON, because encoding/json would parse all its output again.
func (t *Table) UnmarshalJSON(data []byte) error {
	type withoutMethods Table
	if err := json.Unmarshal(data, (*withoutMethods)(t)); err != nil {
		return err
	}
	for _, loop := range t.Loops {
		t.insert(loop)
	}
	return nil
}
