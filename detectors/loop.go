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
	// Now and Settled are copied from the [Pass]. A Judge that reads them must not be Timeless.
	Now, Settled time.Time
}

// Of returns the group's loops that any of the patterns counted.
func (g Group) Of(patterns ...*Pattern) (loops []Loop) {
	for _, loop := range g.Loops {
		if slices.Contains(patterns, loop.Pattern) {
			loops = append(loops, loop)
		}
	}
	return loops
}

// Waited reports whether it is safe to conclude that something did not happen by a
// moment. That is so if the input is complete up to the moment, or if the cluster's
// clock has passed the moment by wait. Waited reads Now and Settled.
func (g Group) Waited(moment time.Time, wait time.Duration) bool {
	return !moment.After(g.Settled) || g.Now.Sub(moment) >= wait
}

// Loop is one component's repeats of one request. A Loop is valid only during
// the call of Judge or Describe that it is given to.
type Loop struct {
	// Pattern is the pattern that counted the loop.
	Pattern *Pattern
	// Component is who is at fault: the caller, or what the pattern blames. A Judge
	// can change Component in a loop that it returns, to blame another.
	Component string

	loop *loops.Loop
	// until is the last minute to judge, in minutes since the Unix epoch.
	until int64
}

// Get returns the value of Verb, or of one of the pattern's Object fields. It
// returns "" for any other field.
func (l Loop) Get(field Field) string {
	if index := slices.Index(l.Pattern.Object, field); index >= 0 || field == Verb {
		return l.loop.Value(index + 1)
	}
	return ""
}

// Caller is the component that the loop was counted for, whoever is blamed.
func (l Loop) Caller() string { return l.loop.Component() }

// Count is the number of requests in the loop.
func (l Loop) Count() int64 { return l.loop.Count }

// Total is the number of requests in all the loops together.
func Total(loops []Loop) (count int64) {
	for _, loop := range loops {
		count += loop.Count()
	}
	return count
}

// First is the time of the loop's first request.
func (l Loop) First() time.Time { return time.UnixMicro(l.loop.First()) }

// Since counts the loop's requests from a moment on. Old requests are kept in coarse
// buckets, so the count can include some earlier requests.
func (l Loop) Since(moment time.Time) int64 { return l.loop.Since(moment.UnixMicro()) }

// Instances is how many pods or addresses sent the loop's requests. It is exact
// up to 32, and right to within about a fifth beyond that.
func (l Loop) Instances() int { return int(min(l.loop.Instances.Estimate(), float64(l.loop.Count))) }

// Variants is how many different values the pattern's Variant returned. It is as exact as Instances.
func (l Loop) Variants() int {
	return int(min(l.loop.Notes().Variants.Estimate(), float64(l.loop.Count)))
}

// Proved reports whether the loop was a fault in minutes that are no longer kept.
// Such a loop stays a fault, whatever a Judge says.
func (l Loop) Proved() bool { return l.loop.Notes().Proved != "" }

// Latest returns the loop's last request, with only the verb, URI, username, code, message and latency.
func (l Loop) Latest() *Request {
	samples := l.loop.Samples()
	s := samples[len(samples)-1]
	return &Request{Verb: s.Verb, Uri: s.URI, Username: s.User, Code: s.Code, Message: s.Message, LatencyMicros: s.Latency}
}

// Details returns the last three texts that the pattern's Detail gave.
func (l Loop) Details() (details []string) {
	for _, detail := range l.loop.Notes().Details {
		details = append(details, detail.Text)
	}
	return details
}

// Target returns the object that the loop is about, with the loop's count.
func (l Loop) Target() *Target {
	target := &Target{Count: l.loop.Count, Code: l.loop.Samples()[0].Code}
	for i, field := range l.Pattern.storedFields() {
		if field.show != nil && l.loop.Value(i) != "" {
			field.show(target, l.loop.Value(i))
		}
	}
	return target
}

// Minute is the requests in one minute of the clock.
type Minute struct {
	// First and Last are the times of the minute's first and last request.
	First, Last time.Time
	// Count is the number of requests.
	Count int64
	// Instances is how many pods or addresses sent the requests. Past seven, it is
	// the number for the whole loop.
	Instances int

	content [2]uint32
}

// Repeats reports whether all the requests of two minutes said the same, by either
// of the hashes that the pattern's Content returns.
func (m Minute) Repeats(other Minute) bool {
	return m.content[0] != 0 && m.content[0] == other.content[0] || m.content[1] != 0 && m.content[1] == other.content[1]
}

// Minutes returns the latest minutes in which the loop had requests, oldest first.
// There are enough to fill the window of the Tally's Rule.
func (l Loop) Minutes() []Minute { return SumMinutes([]Loop{l}) }

// SumMinutes adds up the [Loop.Minutes] of several loops, minute by minute.
func SumMinutes(summed []Loop) []Minute {
	const usualMinutes = 48
	merged := make([]loops.Minute, 0, usualMinutes)
	instances := 0
	for _, l := range summed {
		merged = l.loop.MergeMinutesInto(merged, l.until)
		instances = max(instances, l.Instances())
	}
	minutes := make([]Minute, len(merged))
	for i := range merged {
		m := &merged[i]
		minutes[i] = Minute{
			First: time.UnixMicro(m.First), Last: time.UnixMicro(m.Last),
			Count: m.Count, Instances: m.SenderCount(instances), content: m.Content,
		}
	}
	return minutes
}
