package tally

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/prose"
	"github.com/auditsift/auditsift/internal/recent"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Loop is one component's repeats of one request.
type Loop struct {
	Subject
	Series
	Instances instances `json:"instances"`
	// Samples are the first two requests and the last two.
	Samples []Sample `json:"samples"`
	// Returned is set if the table had evicted this loop before.
	Returned bool `json:"returned,omitempty"`
	// Lossy is set if that cannot be ruled out.
	Lossy bool `json:"lossy,omitempty"`
}

// Subject says what a loop is of.
type Subject struct {
	Key uint64 `json:"key"`
	// Object is the key of what the request is about, whoever asks and how.
	Object    uint64                    `json:"object"`
	Pattern   int                       `json:"pattern"`
	Component string                    `json:"component"`
	Kind      auditsiftv1.ComponentKind `json:"kind"`
	// Values are those of the pattern's fields.
	Values []string `json:"values"`
}

// Sample is a request kept as evidence.
type Sample struct {
	Time    int64  `json:"time"`
	Source  string `json:"source,omitempty"`
	Line    int64  `json:"line,omitempty"`
	AuditID string `json:"auditID"`
	Verb    string `json:"verb"`
	URI     string `json:"uri"`
	User    string `json:"user"`
	Code    int32  `json:"code"`
	Message string `json:"message,omitempty"`
}

// CompareSamples orders by time.
func CompareSamples(a, b Sample) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.AuditID, b.AuditID), cmp.Compare(a.URI, b.URI))
}

func (l *Loop) addSample(event *auditsiftv1.Event) {
	const eachEnd, longestText = 2, 400
	r := event.Request
	sample := Sample{
		event.TimeMicros, event.Source, event.Line, r.AuditId, r.Verb,
		prose.Clip(r.Uri, longestText), r.Username, r.Code, prose.Clip(r.Message, longestText),
	}
	index, _ := slices.BinarySearchFunc(l.Samples, sample, CompareSamples)
	if l.Samples = slices.Insert(l.Samples, index, sample); len(l.Samples) > 2*eachEnd {
		l.Samples = slices.Delete(l.Samples, eachEnd, eachEnd+1)
	}
}

// Table is one detector's loops in one cluster.
type Table struct {
	// Evicted counts the loops that a cap pushed out.
	Evicted int64

	rule        Rule
	loops       map[uint64]*Loop
	byObject    map[uint64][]*Loop
	byComponent map[string]int
	// recentBreaks are the minutes in which an object changed, kept for loops on
	// it whose first request arrives later.
	recentBreaks map[uint64][]int64
	ghosts       ghosts
	sweptHour    int64
	// counted keeps a request that is sent again in another batch from counting twice.
	counted recent.Set
}

// NewTable returns an empty table.
func NewTable(rule Rule) *Table {
	return &Table{
		rule: rule, loops: map[uint64]*Loop{}, byObject: map[uint64][]*Loop{},
		byComponent: map[string]int{}, recentBreaks: map[uint64][]int64{},
	}
}

// Add counts a request. subject is called only if the key is new. now is the
// cluster's clock.
func (t *Table) Add(key uint64, event *auditsiftv1.Event, now int64, subject func() Subject) {
	if !t.counted.Add(event) {
		return
	}
	loop := t.loops[key]
	if loop == nil {
		loop = &Loop{Subject: subject(), Returned: t.ghosts.has(key)}
		loop.Lossy = loop.Returned || t.ghosts.Rotated
		loop.Breaks = slices.Sorted(slices.Values(t.recentBreaks[loop.Object]))
		t.makeRoom(loop.Component, now)
		t.insert(loop)
	}
	loop.add(event.TimeMicros, t.rule)
	loop.Instances = loop.Instances.with(uint32(xxh3.HashString(instance(event.Request))))
	loop.addSample(event)
}

// instance tells one running copy of a component from another.
func instance(r *auditsiftv1.Request) string {
	if r.ComponentKind == auditsiftv1.ComponentKind_COMPONENT_KIND_KUBELET {
		return r.Username
	}
	return cmp.Or(r.Pod, r.SourceIp)
}

// Break notes that requests on an object were not in vain at this time. Changes
// are also remembered for a while; reads are too many for that.
func (t *Table) Break(object uint64, at int64, isChange bool) {
	minute := at / minuteMicros
	for _, loop := range t.byObject[object] {
		loop.addBreak(minute, t.rule)
	}
	if known := t.recentBreaks[object]; isChange && !slices.Contains(known, minute) {
		if known == nil {
			t.trimRecentBreaks()
		}
		t.recentBreaks[object] = append(known[max(0, len(known)-unsettledMinutes):], minute)
	}
}

// Faults returns the loops that meet the rule, by component, busiest first.
func (t *Table) Faults() map[string][]*Loop {
	faults := map[string][]*Loop{}
	for _, loop := range t.loops {
		if t.rule.Holds(loop) {
			faults[loop.Component] = append(faults[loop.Component], loop)
		}
	}
	for _, loops := range faults {
		slices.SortFunc(loops, func(a, b *Loop) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), slices.Compare(a.Values, b.Values), cmp.Compare(a.Key, b.Key))
		})
	}
	return faults
}

func (t *Table) insert(loop *Loop) {
	t.loops[loop.Key] = loop
	t.byObject[loop.Object] = append(t.byObject[loop.Object], loop)
	t.byComponent[loop.Component]++
}

func (t *Table) remove(loop *Loop) {
	delete(t.loops, loop.Key)
	others := slices.DeleteFunc(t.byObject[loop.Object], func(other *Loop) bool { return other == loop })
	if t.byObject[loop.Object] = others; len(others) == 0 {
		delete(t.byObject, loop.Object)
	}
	if t.byComponent[loop.Component]--; t.byComponent[loop.Component] == 0 {
		delete(t.byComponent, loop.Component)
	}
}

type storedTable struct {
	Evicted      int64              `json:"evicted,omitempty"`
	Loops        []*Loop            `json:"loops,omitempty"`
	RecentBreaks map[uint64][]int64 `json:"recentBreaks,omitempty"`
	Ghosts       ghosts             `json:"ghosts,omitzero"`
	SweptHour    int64              `json:"sweptHour,omitempty"`
	Counted      *recent.Set        `json:"counted"`
}

// MarshalJSON leaves out the rule, which is config, and the indexes.
func (t *Table) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedTable{t.Evicted, slices.Collect(maps.Values(t.loops)), t.recentBreaks, t.ghosts, t.sweptHour, &t.counted})
}

// UnmarshalJSON loads into a table from [NewTable].
func (t *Table) UnmarshalJSON(data []byte) error {
	stored := storedTable{RecentBreaks: t.recentBreaks, Counted: &t.counted}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	t.Evicted, t.ghosts, t.sweptHour = stored.Evicted, stored.Ghosts, stored.SweptHour
	for _, loop := range stored.Loops {
		t.insert(loop)
	}
	return nil
}
