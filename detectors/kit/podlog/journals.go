package podlog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
)

// Journals keeps a [detectors.Journal] of records for each of a bounded number of keys, and
// follows the cluster's [Timeline]. F is what a record means to the detector, and is stored as JSON.
//
// A State embeds Journals, sets OnLine to a function that calls [Journals.Add] for the lines
// that matter, and has a Report of its own. Journals provides its Observe and its Reads, and
// takes the JSON keys scene, stories and dropped.
type Journals[F comparable] struct {
	storedJournals[F]

	// OnLine is given every log line, and every object of a manifest. It must be set.
	OnLine func(Line) `json:"-"`
	// OnRequest, if set, is given each request of the kinds in RequestKinds once it is
	// complete. It can be given other requests too.
	OnRequest    func(*detectors.Event) `json:"-"`
	RequestKinds detectors.EventKinds   `json:"-"`
}

// storedJournals is the part of Journals that is saved. Its fields are exported only for encoding/json.
type storedJournals[F comparable] struct {
	StoredHistory clusterHistory         `json:"scene,omitzero"`
	StoredByKey   map[string]*Journal[F] `json:"stories,omitempty"`
	StoredEvicted int64                  `json:"dropped,omitempty"`
}

// Journal is the records that have one key. It always has at least one.
type Journal[F comparable] struct {
	Key
	detectors.Journal[F]
}

// Last returns the journal's latest record.
func (j *Journal[F]) Last() detectors.Entry[F] { return j.Entries[len(j.Entries)-1] }

const maxJournals = 512

// Reads returns log lines and RequestKinds, so that the driver can skip the other requests.
func (j *Journals[F]) Reads() detectors.EventKinds { return detectors.LogLines | j.RequestKinds }

// Observe hands an event to OnLine or OnRequest.
func (j *Journals[F]) Observe(pass *detectors.Pass, event *detectors.Event) {
	if event.Log != nil {
		line := observedLine(pass, event)
		j.StoredHistory.observe(line)
		j.OnLine(line)
	} else if j.OnRequest != nil && event.Request.Counted {
		j.OnRequest(event)
	}
}

func (k Key) mapKey() string { return k.Component + "\n" + k.Template + "\n" + k.Variant }

// Add keeps a record in the journal of a key, whose Object is ignored. If there are too
// many journals, those that ended longest ago are dropped.
func (j *Journals[F]) Add(key Key, event *detectors.Event, note detectors.Note[F]) {
	if j.StoredByKey == nil {
		j.StoredByKey = map[string]*Journal[F]{}
	}
	name := key.mapKey()
	if j.StoredByKey[name] == nil {
		if len(j.StoredByKey) >= maxJournals {
			j.evictOldest()
		}
		j.StoredByKey[name] = &Journal[F]{Key: key.clone()}
	}
	j.StoredByKey[name].Add(event, note)
}

// evictOldest drops an eighth of the journals at once, since finding the oldest is slow.
func (j *Journals[F]) evictOldest() {
	all := j.All()
	slices.SortStableFunc(all, func(a, b *Journal[F]) int { return cmp.Compare(a.Last().TimeMicros, b.Last().TimeMicros) })
	for _, journal := range all[:maxJournals/8] {
		delete(j.StoredByKey, journal.mapKey())
		j.StoredEvicted++
	}
}

// Evicted returns how many journals have been dropped to bound memory. Report passes it to the Pass's Overflowed.
func (j *Journals[F]) Evicted() int64 { return j.StoredEvicted }

// Get returns the journal of a key, or nil if there is none.
func (j *Journals[F]) Get(key Key) *Journal[F] { return j.StoredByKey[key.mapKey()] }

// All returns a new slice of all the journals, sorted by their keys.
func (j *Journals[F]) All() (all []*Journal[F]) {
	for _, name := range slices.Sorted(maps.Keys(j.StoredByKey)) {
		all = append(all, j.StoredByKey[name])
	}
	return all
}

// Timeline returns the cluster's timeline, as all the lines so far show it.
func (j *Journals[F]) Timeline(pass *detectors.Pass) Timeline { return j.StoredHistory.timeline(pass) }

// KnowsCollectionTime reports whether a log or a must-gather shows when the input was
// collected. Manifests alone do not, so they cannot show how long something has lasted.
func (j *Journals[F]) KnowsCollectionTime() bool {
	return j.StoredHistory.Latest != 0 || j.StoredHistory.Collected != 0
}

// AddConditionChange tells the timeline of a change in an operator's condition that a
// request has shown. Many such changes at once are a disruption. changed is the time of the
// change, and seen is the time of the request. Changes in log lines are noted without this call.
func (j *Journals[F]) AddConditionChange(component string, changed, seen time.Time) {
	history := &j.StoredHistory
	history.Latest = max(history.Latest, seen.UnixMicro())
	history.addUnsettled(changed.UnixMicro()/minute, uint32(xxh3.HashString(component)))
}

// NewNote returns a vital note that quotes a line, with the words by which a reproduce command finds the line again.
func NewNote[F comparable](line Line, fact F) detectors.Note[F] {
	const maxWords = 2
	words := TemplateLiterals(line.Template)
	return detectors.Note[F]{Fact: fact, Vital: true, Text: line.Message, Words: words[:min(len(words), maxWords)]}
}
