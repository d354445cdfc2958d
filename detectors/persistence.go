package detectors

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
)

// Persistence says when repetition is a fault. Requests are one if they reach
// MinRequests, MinDuration and MinMinutes within the window, or if they keep on
// for SlowMinutes at any pace.
type Persistence struct {
	// MinRequests is the fewest requests that make a loop.
	MinRequests int
	// MinDuration is the least time from the first of them to the last.
	MinDuration time.Duration
	// MinMinutes is how many different minutes they fall in, which tells a rhythm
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
	// Window is at least 15 minutes, 1.5 times MinDuration, and MinMinutes.
	Window time.Duration
}

const (
	defaultMaxPause       = 20 * time.Minute
	defaultMinPerInstance = 3
	farAbove              = 5
)

// Thresholds makes these values the defaults of settings, which
// [Settings.Persistence] reads.
func (p Persistence) Thresholds() []Threshold {
	thresholds := []Threshold{
		CountThreshold("minRequests", p.MinRequests, "requests within 15 minutes (or 1.5 times minDuration)"),
		DurationThreshold("minDuration", p.MinDuration, "time from the first of them to the last"),
		CountThreshold("minMinutes", max(1, p.MinMinutes), "different minutes that they fall in"),
	}
	if p.PerMinute > 0 {
		thresholds = append(thresholds, CountThreshold("perMinute", p.PerMinute, "requests that make a minute count; five times as many make it count twice"))
	}
	if p.SlowMinutes > 0 {
		thresholds = append(thresholds, CountThreshold("slowMinutes", p.SlowMinutes, "different minutes after which a slower loop is reported"))
	}
	thresholds = append(thresholds, DurationThreshold("maxPause", p.maxPause(), "a longer silence ends a loop"))
	if p.MinPerInstance != 1 {
		thresholds = append(thresholds, CountThreshold("minPerInstance", p.minPerInstance(), "requests for each pod or address, on average; fewer is once per start"))
	}
	return thresholds
}

// Persistence reads the thresholds that [Persistence.Thresholds] declared.
func (s Settings) Persistence() Persistence {
	return Persistence{
		MinRequests: s.Count("minRequests"), MinDuration: s.Duration("minDuration"), MinMinutes: s.Count("minMinutes"), MaxPause: s.Duration("maxPause"),
		PerMinute: int(s.values["perMinute"]), SlowMinutes: int(s.values["slowMinutes"]), MinPerInstance: max(1, int(s.values["minPerInstance"])),
	}
}

// AtPace returns the rule with another PerMinute, for each pod or address.
func (p Persistence) AtPace(perMinute int) Persistence {
	p.PerMinute, p.EachInstance = perMinute, true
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
	// Healthy loops are nearly all, and most have never had one minute that counts.
	var peak int64
	for _, loop := range members {
		peak += loop.loop.Peak
	}
	if peak < int64(p.PerMinute) || Total(members) < int64(p.MinRequests) || !p.Repeated(members...) {
		return nil
	}
	if busiest := slices.MaxFunc(members, func(a, b Loop) int { return loops.CompareBusiest(b.loop, a.loop) }); p.met(Sum(members), busiest.loop.Breaks) {
		return members
	}
	return nil
}

// Repeated reports whether some loops together have MinPerInstance.
func (p Persistence) Repeated(loops ...Loop) bool {
	instances := 0
	for _, loop := range loops {
		instances = max(instances, loop.Instances())
	}
	return Total(loops) >= int64(p.minPerInstance()*instances)
}

// Met judges minutes, which must be in order. A Judge can pick or make them.
func (p Persistence) Met(minutes []Minute) bool { return p.met(minutes, nil) }

// weight is how many minutes one counts as.
func (p Persistence) weight(minute Minute) int {
	pace := int64(p.PerMinute)
	if p.EachInstance {
		pace *= int64(max(1, minute.Instances))
	}
	switch {
	case minute.Count < pace:
		return 0
	case p.PerMinute > 1 && minute.Count >= farAbove*pace:
		return 2
	}
	return 1
}

// met judges each run of minutes that has no break and no long pause in it.
func (p Persistence) met(all []Minute, breaks []int64) bool {
	var run, window stretch
	for _, minute := range all {
		weight := p.weight(minute)
		if weight == 0 {
			continue
		}
		if last := len(run.minutes) - 1; last >= 0 && (minute.First.Sub(run.minutes[last].Last) > p.maxPause() || brokenWithin(breaks, run.minutes[last], minute)) {
			run, window = stretch{}, stretch{}
		}
		if brokenWithin(breaks, minute, minute) {
			continue
		}
		run.add(minute, weight)
		for window.add(minute, weight); minute.First.Sub(window.minutes[0].Last) > p.window(); {
			window.dropFirst(p.weight(window.minutes[0]))
		}
		if window.reaches(p, p.MinMinutes) || p.SlowMinutes > 0 && run.reaches(p, p.SlowMinutes) {
			return true
		}
	}
	return false
}

type stretch struct {
	minutes []Minute
	count   int64
	weight  int
}

func (s *stretch) add(minute Minute, weight int) {
	s.minutes, s.count, s.weight = append(s.minutes, minute), s.count+minute.Count, s.weight+weight
}

func (s *stretch) dropFirst(weight int) {
	s.minutes, s.count, s.weight = s.minutes[1:], s.count-s.minutes[0].Count, s.weight-weight
}

func (s *stretch) reaches(p Persistence, minutes int) bool {
	return s.weight >= minutes && s.count >= int64(p.MinRequests) && s.minutes[len(s.minutes)-1].Last.Sub(s.minutes[0].First) >= p.MinDuration
}

// brokenWithin reports whether a break lies between the first request of one
// minute and the end of another.
func brokenWithin(breaks []int64, from, to Minute) bool {
	index, _ := slices.BinarySearch(breaks, from.First.UnixMicro())
	return index < len(breaks) && time.UnixMicro(breaks[index]).Before(to.First.Truncate(time.Minute).Add(time.Minute))
}
