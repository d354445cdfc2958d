package detectors

import (
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
)

// Group is the loops that a [Tally] judges together.
type Group struct {
	// Loops are busiest first.
	Loops []Loop
	// Now and Settled are those of the [Pass].
	Now, Settled time.Time
}

// Of returns the loops of some patterns.
func (g Group) Of(patterns ...*Pattern) (loops []Loop) {
	for _, loop := range g.Loops {
		if slices.Contains(patterns, loop.Pattern) {
			loops = append(loops, loop)
		}
	}
	return loops
}

// Waited reports whether a verdict on what did not follow a moment can be given:
// the input is complete that far, or the cluster's clock is wait past it.
func (g Group) Waited(moment time.Time, wait time.Duration) bool {
	return !moment.After(g.Settled) || g.Now.Sub(moment) >= wait
}

// Loop is one component's repeats of one request. It is valid only during the
// call that it is given to.
type Loop struct {
	Pattern *Pattern
	// Component is who is at fault: the caller, or what the pattern blames. A Judge
	// can return the loop with another.
	Component string

	loop *loops.Loop
	// until is the last minute to judge.
	until int64
}

// Get returns the value of Verb, or of one of the pattern's Object fields. It
// is "" for any other.
func (l Loop) Get(field Field) string {
	if index := slices.Index(l.Pattern.Object, field); index >= 0 || field == Verb {
		return l.loop.Value(index + 1)
	}
	return ""
}

// Caller is the component that the loop was counted for, whoever is blamed.
func (l Loop) Caller() string { return l.loop.Component() }

// Count is all its requests.
func (l Loop) Count() int64 { return l.loop.Count }

// Total is all the requests of some loops.
func Total(loops []Loop) (count int64) {
	for _, loop := range loops {
		count += loop.Count()
	}
	return count
}

// First is the time of its first request.
func (l Loop) First() time.Time { return time.UnixMicro(l.loop.First()) }

// Since counts its requests from a moment on. It can take in some earlier ones.
func (l Loop) Since(moment time.Time) int64 { return l.loop.Since(moment.UnixMicro()) }

// Instances is how many pods or addresses sent them: exactly up to 32, and to
// within about a fifth beyond.
func (l Loop) Instances() int { return int(min(l.loop.Instances.Estimate(), float64(l.loop.Count))) }

// Variants is how many values the pattern's Variant had, as exactly as Instances.
func (l Loop) Variants() int {
	return int(min(l.loop.Notes().Variants.Estimate(), float64(l.loop.Count)))
}

// Proved reports whether the loop was a fault in minutes that are no longer kept.
// It then stays one, whatever a Judge says.
func (l Loop) Proved() bool { return l.loop.Notes().Proved != "" }

// Latest is its last request, with only its verb, URI, username, code, message and latency.
func (l Loop) Latest() *Request {
	samples := l.loop.Samples()
	s := samples[len(samples)-1]
	return &Request{Verb: s.Verb, Uri: s.URI, Username: s.User, Code: s.Code, Message: s.Message, LatencyMicros: s.Latency}
}

// Details are the last three that the pattern's Detail gave.
func (l Loop) Details() (details []string) {
	for _, detail := range l.loop.Notes().Details {
		details = append(details, detail.Text)
	}
	return details
}

// Target is what the loop is about.
func (l Loop) Target() *Target {
	target := &Target{Count: l.loop.Count, Code: l.loop.Samples()[0].Code}
	for i, field := range l.Pattern.fields() {
		if field.show != nil && l.loop.Value(i) != "" {
			field.show(target, l.loop.Value(i))
		}
	}
	return target
}

// Minute is the requests in one minute of the clock.
type Minute struct {
	// First and Last are the times of two of them.
	First, Last time.Time
	Count       int64
	// Instances is how many pods or addresses sent them. Past seven it is the loop's.
	Instances int

	content [2]uint32
}

// Repeats reports whether all the requests of two minutes said the same, by one
// of the readings of the pattern's Content.
func (m Minute) Repeats(other Minute) bool {
	return m.content[0] != 0 && m.content[0] == other.content[0] || m.content[1] != 0 && m.content[1] == other.content[1]
}

// Minutes are the latest that had requests, in order: enough to fill the window
// of the Tally's rule.
func (l Loop) Minutes() []Minute { return Sum([]Loop{l}) }

// Sum adds up the minutes of some loops.
func Sum(members []Loop) []Minute {
	const usualMinutes = 48
	merged, instances := make([]loops.Minute, 0, usualMinutes), 0
	for _, l := range members {
		merged, instances = l.loop.AddMinutes(merged, l.until), max(instances, l.Instances())
	}
	minutes := make([]Minute, len(merged))
	for i := range merged {
		m := &merged[i]
		minutes[i] = Minute{time.UnixMicro(m.First), time.UnixMicro(m.Last), m.Count, m.InstancesOr(instances), m.Content}
	}
	return minutes
}
