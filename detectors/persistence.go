package detectors

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
)

// Persistence says when repetition is a fault. Requests are a fault if they reach
// MinRequests, MinDuration and MinMinutes within the window. They are also a fault if
// they reach MinRequests and MinDuration over SlowMinutes minutes, at any pace.
type Persistence struct {
	// MinRequests is the fewest requests that make a loop.
	MinRequests int
	// MinDuration is the least time from the first request to the last.
	MinDuration time.Duration
	// MinMinutes is how many different minutes the requests must fall in, which tells a rhythm
	// from two bursts. The default is 1.
	MinMinutes int
	// SlowMinutes is how many different minutes make a loop, however far apart.
	// With 0, only the window counts.
	SlowMinutes int
	// MinPerInstance is how many requests each pod or address must make on
	// average, which tells a loop from many starts. The default is 3.
	MinPerInstance int
	// MaxPause is the longest silence within a loop. The default is 20 minutes,
	// since controller-runtime's backoff tops out at 1,000 s.
	MaxPause time.Duration
	// PerMinute, if set, leaves out the minutes that have fewer requests. A minute
	// with five times as many counts as two.
	PerMinute int
	// EachInstance makes PerMinute a pace for each pod or address.
	EachInstance bool
	// Window is the time within which the minimums must be reached. Whatever is set here,
	// the window is at least 15 minutes, 1.5 times MinDuration, and MinMinutes minutes.
	Window time.Duration
}

const (
	defaultMaxPause       = 20 * time.Minute
	defaultMinPerInstance = 3
	// doubleWeightFactor times PerMinute is the number of requests that makes a minute count twice.
	doubleWeightFactor = 5
)

// Thresholds declares thresholds for a [Detector], with these values as their defaults.
// [Settings.Persistence] reads them back. EachInstance and Window are not carried over.
func (p Persistence) Thresholds() []Threshold {
	thresholds := []Threshold{
		CountThreshold("minRequests", p.MinRequests, "requests within 15 minutes (or 1.5 times minDuration)"),
		DurationThreshold("minDuration", p.MinDuration, "time from the first of them to the last"),
		CountThreshold("minMinutes", max(1, p.MinMinutes), "different minutes that they fall in"),
	}
	if p.PerMinute > 0 {
		const doc = "requests that make a minute count; five times as many make it count twice"
		thresholds = append(thresholds, CountThreshold("perMinute", p.PerMinute, doc))
	}
	if p.SlowMinutes > 0 {
		const doc = "different minutes after which a slower loop is reported"
		thresholds = append(thresholds, CountThreshold("slowMinutes", p.SlowMinutes, doc))
	}
	thresholds = append(thresholds, DurationThreshold("maxPause", p.maxPause(), "a longer silence ends a loop"))
	if p.MinPerInstance != 1 {
		const doc = "requests for each pod or address, on average; fewer is once per start"
		thresholds = append(thresholds, CountThreshold("minPerInstance", p.minPerInstance(), doc))
	}
	return thresholds
}

// Persistence reads the thresholds that [Persistence.Thresholds] declared.
func (s Settings) Persistence() Persistence {
	return Persistence{
		MinRequests: s.Count("minRequests"),
		MinDuration: s.Duration("minDuration"),
		MinMinutes:  s.Count("minMinutes"),
		MaxPause:    s.Duration("maxPause"),
		// These three need not be declared.
		PerMinute:      int(s.values["perMinute"]),
		SlowMinutes:    int(s.values["slowMinutes"]),
		MinPerInstance: max(1, int(s.values["minPerInstance"])),
	}
}

// AtPace returns a copy of the rule in which a minute counts only if it has perMinute
// requests for each pod or address.
func (p Persistence) AtPace(perMinute int) Persistence {
	p.PerMinute = perMinute
	p.EachInstance = true
	return p
}

func (p Persistence) maxPause() time.Duration { return cmp.Or(p.MaxPause, defaultMaxPause) }

func (p Persistence) minPerInstance() int { return cmp.Or(p.MinPerInstance, defaultMinPerInstance) }

func (p Persistence) window() time.Duration {
	return max(15*time.Minute, p.Window, p.MinDuration*3/2, time.Duration(p.MinMinutes)*time.Minute)
}

// Each returns the loops that are faults on their own.
func (p Persistence) Each(loops []Loop) (faults []Loop) {
	for i := range loops {
		faults = append(faults, p.Together(loops[i:i+1])...)
	}
	return faults
}

// Together returns all the loops if their requests make one fault, or else none.
func (p Persistence) Together(members []Loop) []Loop {
	if len(members) == 0 {
		return nil
	}
	if slices.ContainsFunc(members, Loop.Proved) {
		return members
	}
	// Nearly all loops are healthy, and most of those have never had one minute that counts.
	var peak int64
	for _, loop := range members {
		peak += loop.loop.Peak
	}
	if peak < int64(p.PerMinute) || Total(members) < int64(p.MinRequests) || !p.Repeated(members...) {
		return nil
	}
	busiest := slices.MaxFunc(members, func(a, b Loop) int { return loops.CompareBusiest(b.loop, a.loop) })
	if !p.hasFaultyRun(SumMinutes(members), busiest.loop.Breaks) {
		return nil
	}
	return members
}

// Repeated reports whether the loops together have MinPerInstance requests for each pod or address.
func (p Persistence) Repeated(loops ...Loop) bool {
	instances := 0
	for _, loop := range loops {
		instances = max(instances, loop.Instances())
	}
	return Total(loops) >= int64(p.minPerInstance()*instances)
}

// IsFault reports whether some minutes, which must be in time order, make a fault. It is
// for a Judge that picks or builds the minutes itself. Unlike [Persistence.Together],
// it knows nothing of MinPerInstance or of a pattern's Unless.
func (p Persistence) IsFault(minutes []Minute) bool { return p.hasFaultyRun(minutes, nil) }

// weight returns what a minute counts for towards MinMinutes and SlowMinutes: 0, 1 or 2.
func (p Persistence) weight(minute Minute) int {
	pace := int64(p.PerMinute)
	if p.EachInstance {
		pace *= int64(max(1, minute.Instances))
	}
	switch {
	case minute.Count < pace:
		return 0
	case p.PerMinute > 1 && minute.Count >= doubleWeightFactor*pace:
		return 2
	}
	return 1
}

// hasFaultyRun reports whether any run of minutes is a fault. A run ends at a pause
// longer than MaxPause, and at a break, which is the time of a request that Unless selects.
func (p Persistence) hasFaultyRun(minutes []Minute, breaks []int64) bool {
	// run is all of the current run, and window is the part of it within the last p.window().
	var run, window minuteRun
	for _, minute := range minutes {
		weight := p.weight(minute)
		if weight == 0 {
			continue
		}
		if len(run.minutes) > 0 {
			previous := run.minutes[len(run.minutes)-1]
			if minute.First.Sub(previous.Last) > p.maxPause() || brokenWithin(breaks, previous, minute) {
				run, window = minuteRun{}, minuteRun{}
			}
		}
		if brokenWithin(breaks, minute, minute) {
			continue
		}
		run.add(minute, weight)
		window.add(minute, weight)
		for minute.First.Sub(window.minutes[0].Last) > p.window() {
			window.dropFirst(p.weight(window.minutes[0]))
		}
		if window.reaches(p, p.MinMinutes) || p.SlowMinutes > 0 && run.reaches(p, p.SlowMinutes) {
			return true
		}
	}
	return false
}

// minuteRun is some minutes in time order, with the sums of their requests and weights.
type minuteRun struct {
	minutes  []Minute
	requests int64
	weight   int
}

func (r *minuteRun) add(minute Minute, weight int) {
	r.minutes = append(r.minutes, minute)
	r.requests += minute.Count
	r.weight += weight
}

func (r *minuteRun) dropFirst(weight int) {
	r.requests -= r.minutes[0].Count
	r.weight -= weight
	r.minutes = r.minutes[1:]
}

// reaches reports whether the run has minWeight, and the rule's MinRequests and MinDuration.
func (r *minuteRun) reaches(p Persistence, minWeight int) bool {
	if r.weight < minWeight || r.requests < int64(p.MinRequests) {
		return false
	}
	return r.minutes[len(r.minutes)-1].Last.Sub(r.minutes[0].First) >= p.MinDuration
}

// brokenWithin reports whether a break lies between the first request of one
// minute and the end of another.
func brokenWithin(breaks []int64, from, to Minute) bool {
	index, _ := slices.BinarySearch(breaks, from.First.UnixMicro())
	return index < len(breaks) && time.UnixMicro(breaks[index]).Before(to.First.Truncate(time.Minute).Add(time.Minute))
}
