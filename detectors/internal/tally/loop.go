package tally

import (
	"cmp"
	"slices"

	"github.com/auditsift/auditsift/internal/prose"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Loop is one component's repeats of one request.
type Loop struct {
	Subject
	Series
	Instances Sketch `json:"instances"`
	Variants  Sketch `json:"variants,omitempty"`
	// Samples are the first two requests and the last two.
	Samples []Sample `json:"samples"`
	Details []Detail `json:"details,omitempty"`
	// Callers are a few of the components that sent them, where another is blamed.
	Callers []string `json:"callers,omitempty"`
	// Proved is the component blamed, once minutes that made a fault have moved to Older.
	Proved string `json:"blamed,omitempty"`
	// Earlier is how many minutes the loop had had requests in when the table last evicted it.
	Earlier int `json:"earlier,omitempty"`
	// Lossy is set if an eviction cannot be ruled out.
	Lossy bool `json:"lossy,omitempty"`

	group *group
}

// Subject says what a loop is of.
type Subject struct {
	Key uint64 `json:"-"`
	// Group is the key of the loops that are judged together.
	Group     uint64                    `json:"group"`
	Pattern   int                       `json:"pattern"`
	Component string                    `json:"component"`
	Kind      auditsiftv1.ComponentKind `json:"kind"`
	// Values are those of the pattern's fields.
	Values []string `json:"values"`
	// Excuses is set if the rest of the group would look worse without this loop.
	Excuses bool `json:"excuses,omitempty"`
}

// CompareBusiest puts the loop with the most requests first.
func CompareBusiest(a, b *Loop) int {
	if a.Count != b.Count {
		return cmp.Compare(b.Count, a.Count)
	}
	return cmp.Or(slices.Compare(a.Values, b.Values), cmp.Compare(a.Key, b.Key))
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
	Latency int64  `json:"latency"`
}

// CompareSamples orders by time.
func CompareSamples(a, b Sample) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.AuditID, b.AuditID), cmp.Compare(a.URI, b.URI))
}

func (l *Loop) addSample(event *auditsiftv1.Event) {
	const eachEnd, longestURI, longestMessage = 2, 400, 700
	r := event.Request
	sample := Sample{
		event.TimeMicros, event.Source, event.Line, r.AuditId, r.Verb,
		prose.Clip(r.Uri, longestURI), r.Username, r.Code, prose.Clip(r.Message, longestMessage), r.LatencyMicros,
	}
	if len(l.Samples) == 2*eachEnd && sample.Time > l.Samples[2*eachEnd-1].Time {
		l.Samples[eachEnd], l.Samples[eachEnd+1] = l.Samples[eachEnd+1], sample
		return
	}
	switch index, _ := slices.BinarySearchFunc(l.Samples, sample, CompareSamples); {
	case len(l.Samples) < 2*eachEnd:
		l.Samples = slices.Insert(l.Samples, index, sample)
	case index < eachEnd:
		l.Samples = slices.Insert(slices.Delete(l.Samples, eachEnd-1, eachEnd), index, sample)
	case index > eachEnd:
		l.Samples = slices.Insert(slices.Delete(l.Samples, eachEnd, eachEnd+1), index-1, sample)
	}
}

// AddCaller keeps the first few by name, whatever order they come in.
func (l *Loop) AddCaller(component string) {
	const most = 32
	if index, found := slices.BinarySearch(l.Callers, component); !found && index < most {
		l.Callers = slices.Insert(l.Callers[:min(len(l.Callers), most-1)], index, component)
	}
}

// Detail is what a detector made of one request.
type Detail struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
}

const maxDetails = 3

// WantsDetail reports whether the loop has company, and too few details or none
// from a minute this late.
func (l *Loop) WantsDetail(at int64) bool {
	if len(l.group.loops) == 1 {
		return false
	}
	return len(l.Details) < maxDetails || at > l.Details[0].Time &&
		!slices.ContainsFunc(l.Details, func(d Detail) bool { return d.Time/minuteMicros == at/minuteMicros })
}

// AddDetail keeps the latest details.
func (l *Loop) AddDetail(at int64, text string) {
	index, _ := slices.BinarySearchFunc(l.Details, at, func(d Detail, at int64) int { return cmp.Compare(d.Time, at) })
	l.Details = slices.Insert(l.Details, index, Detail{at, text})
	l.Details = slices.Delete(l.Details, 0, max(0, len(l.Details)-maxDetails))
}
