package detectors

import (
	"net/http"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors/internal/tally"
)

// Pattern is a request that is a fault when one component keeps repeating it.
type Pattern struct {
	// Match selects the requests to count.
	Match Selector
	// Object lists the fields that make two of them about the same thing. Each
	// verb on each object is judged on its own, and becomes one target.
	Object []Field
	// Unless selects requests, by any component, which show that the requests on
	// their object were not in vain after all. A loop does not run across one.
	Unless Selector
}

// Persistence holds the defaults for when repetition is a fault. A target is
// reported if its requests reach MinRequests, MinDuration and MinMinutes within
// a quarter of an hour, or if they keep on for SlowMinutes at any pace.
type Persistence struct {
	// MinRequests is the fewest requests that make a loop.
	MinRequests int
	// MinDuration is the least time from the first of them to the last.
	MinDuration time.Duration
	// MinMinutes is how many different minutes they fall in, which tells a rhythm
	// from two bursts. The default is 1.
	MinMinutes int
	// SlowMinutes is how many different minutes make a loop, however far apart.
	SlowMinutes int
	// MinPerInstance is how many requests each pod or address must make on
	// average, which tells a loop from many starts. It is at least 3.
	MinPerInstance int
}

// Thresholds declares what [CountLoops] reads.
func (p Persistence) Thresholds() []Threshold {
	return []Threshold{
		CountThreshold("minRequests", p.MinRequests, "requests on one target within 15 minutes (or 1.5 times minDuration)"),
		DurationThreshold("minDuration", p.MinDuration, "time from the first of them to the last"),
		CountThreshold("minMinutes", max(1, p.MinMinutes), "different minutes that they fall in"),
		CountThreshold("slowMinutes", p.SlowMinutes, "different minutes after which a slower loop is reported"),
		// controller-runtime's backoff tops out at 1,000 s.
		DurationThreshold("maxPause", 20*time.Minute, "a longer silence ends a loop"),
		CountThreshold("minPerInstance", max(3, p.MinPerInstance), "requests for each pod or address, on average; fewer is once per start"),
	}
}

// CountLoops returns a State that counts the patterns, by the thresholds of a
// [Persistence]. It reports one finding for each component, with its count,
// targets, times, evidence and reproduce command; describe adds the words.
//
// Stored loops refer to patterns and fields by position, so changing their order
// takes a new [Detector.StateVersion].
func CountLoops(settings Settings, describe func(*Finding), patterns ...Pattern) State {
	return &loops{
		patterns: patterns, describe: describe,
		Table: tally.NewTable(tally.Rule{
			MinRequests:    settings.Count("minRequests"),
			MinDuration:    settings.Duration("minDuration"),
			MinMinutes:     settings.Count("minMinutes"),
			SlowMinutes:    settings.Count("slowMinutes"),
			MaxPause:       settings.Duration("maxPause"),
			MinPerInstance: settings.Count("minPerInstance"),
		}),
	}
}

type loops struct {
	Table    *tally.Table `json:"table"`
	patterns []Pattern
	describe func(*Finding)
	key      []byte
}

func (l *loops) Observe(pass *Pass, event *Event) {
	request := event.Request
	if !request.GetCounted() {
		return
	}
	for index, pattern := range l.patterns {
		if pattern.Match.Matches(request) {
			l.count(pass, event, index)
			return
		}
		if pattern.Unless.Matches(request) {
			isChange := request.Code == http.StatusCreated || request.Verb == "delete"
			l.Table.Break(l.objectKey(index, request), event.TimeMicros, isChange)
		}
	}
}

func (l *loops) count(pass *Pass, event *Event, pattern int) {
	request := event.Request
	object := l.objectKey(pattern, request)
	l.key = append(append(append(append(l.key, request.Verb...), 0), request.Component...), byte(request.ComponentKind))
	key := xxh3.Hash(l.key)
	l.Table.Add(key, event, pass.Now.UnixMicro(), func() tally.Subject {
		subject := tally.Subject{Key: key, Object: object, Pattern: pattern, Component: request.Component, Kind: request.ComponentKind}
		for _, field := range l.patterns[pattern].fields() {
			subject.Values = append(subject.Values, field.read(request))
		}
		return subject
	})
}

func (p Pattern) fields() []Field { return append([]Field{Verb}, p.Object...) }

// objectKey leaves what it hashed in l.key.
func (l *loops) objectKey(pattern int, request *Request) uint64 {
	l.key = append(l.key[:0], byte(pattern))
	for _, field := range l.patterns[pattern].Object {
		l.key = append(append(l.key, field.read(request)...), 0)
	}
	return xxh3.Hash(l.key)
}
