package podlog

import (
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

// Persistence says when a repeated message is a fault.
type Persistence struct {
	// MinLines must fall in MinMinutes different minutes, over at least MinDuration.
	MinLines, MinMinutes int
	MinDuration          time.Duration
	// Lasting is how long a run must have been to stay a finding after it has stopped.
	Lasting time.Duration
	// PerMinute, if set, leaves out the minutes that have fewer lines. The rest must follow each other closely.
	PerMinute int
}

// Retried suits an error that is retried, under backoff too.
var Retried = Persistence{MinLines: 5, MinMinutes: 5, MinDuration: 10 * time.Minute, Lasting: 3 * time.Hour}

// Thresholds makes these values the defaults of settings, which [Persistence.With] reads.
func (p Persistence) Thresholds() []detectors.Threshold {
	thresholds := []detectors.Threshold{
		detectors.CountThreshold("minLines", p.MinLines, "lines with no pause of over 20 minutes"),
		detectors.CountThreshold("minMinutes", p.MinMinutes, "different minutes that they fall in"),
		detectors.DurationThreshold("minDuration", p.MinDuration, "time from the first of them to the last; three times this for a failed connection or a wait"),
		detectors.DurationThreshold("lasting", p.Lasting, "a run this long stays a finding after it has stopped"),
	}
	if p.PerMinute > 0 {
		thresholds = append(thresholds, detectors.CountThreshold("perMinute", p.PerMinute, "lines that make a minute count"))
	}
	return thresholds
}

// With returns the rule with the thresholds that [Persistence.Thresholds] declared.
func (p Persistence) With(settings detectors.Settings) Persistence {
	p.MinLines, p.MinMinutes = settings.Count("minLines"), settings.Count("minMinutes")
	p.MinDuration, p.Lasting = settings.Duration("minDuration"), settings.Duration("lasting")
	if p.PerMinute > 0 {
		p.PerMinute = settings.Count("perMinute")
	}
	return p
}

// QuotedThreshold is for a detector of the audit log that also reads the API errors in pod logs.
var QuotedThreshold = detectors.DurationThreshold("logDuration", Retried.MinDuration, "how long a pod must keep logging the error, if no audit event shows it")

// Quoted reads [QuotedThreshold].
func Quoted(settings detectors.Settings) Persistence {
	rule := Retried
	rule.MinDuration = settings.Duration(QuotedThreshold.Name)
	return rule
}

// Holds judges all of a message's lines together.
func (p Persistence) Holds(m *Message, view View) bool { return p.HoldsFor(&m.Course, m, view) }

// HoldsFor judges some of a message's lines.
func (p Persistence) HoldsFor(course *Course, m *Message, view View) bool {
	return slices.ContainsFunc(course.Runs, func(run loops.Bucket) bool {
		// Nearly every run is ruled out here, before its message is matched against the signatures.
		if run.Count < int64(p.MinLines) || length(run) < p.MinDuration {
			return false
		}
		signs := m.Latest().Signs
		if length(run) >= p.Lasting && float64(run.Count) >= float64(p.PerMinute)*length(run).Minutes() && p.PerMinute != 1 && !signs.Any(logline.ConnectionFailure) {
			return true
		}
		return slices.ContainsFunc(p.stretches(course.minutesOf(run)), func(minutes []loops.Bucket) bool {
			if p.PerMinute == 0 {
				// The run may have begun before the minutes that are kept.
				return p.holdsIn(run, minutes, signs, view)
			}
			stretch := sum(minutes)
			// So may a long stretch that starts with the oldest of them.
			if minutes[0] == course.Minutes[0] && len(minutes) > maxMinutes/2 && p.PerMinute == 1 {
				stretch.First = run.First
			}
			return p.holdsIn(stretch, minutes, signs, view)
		})
	})
}

// stretches splits a run's minutes where too few of them reach the pace.
func (p Persistence) stretches(minutes []loops.Bucket) (all [][]loops.Bucket) {
	const longestLull = 4 * minute
	for _, next := range minutes {
		last := len(all) - 1
		switch {
		case next.Count < int64(p.PerMinute):
		case last < 0 || p.PerMinute > 0 && next.First-all[last][len(all[last])-1].Last > longestLull:
			all = append(all, []loops.Bucket{next})
		default:
			all[last] = append(all[last], next)
		}
	}
	return all
}

func sum(minutes []loops.Bucket) loops.Bucket {
	total := loops.Bucket{First: minutes[0].First, Last: minutes[len(minutes)-1].Last}
	for _, each := range minutes {
		total.Count += each.Count
	}
	return total
}

func (p Persistence) holdsIn(run loops.Bucket, minutes []loops.Bucket, signs logline.Signs, view View) bool {
	needed := p.MinDuration
	if signs.Any(logline.ConnectionFailure | logline.Waiting) {
		needed *= 3
	}
	if run.Count < int64(p.MinLines) || length(run) < needed || len(minutes) < min(p.MinMinutes, maxMinutes) {
		return false
	}
	const recentPauses = 3
	between := append([]time.Duration{0}, pauses(minutes)...)
	goesOn := view.GoesOn(run.Last, slices.Max(between[max(0, len(between)-recentPauses):]))
	return (goesOn || length(run) >= p.Lasting) && p.isOwn(run, minutes, signs, view)
}

// isOwn reports whether a run is the component's own trouble, and not the cluster's.
func (p Persistence) isOwn(run loops.Bucket, minutes []loops.Bucket, signs logline.Signs, view View) bool {
	const afterUnrest, longerThanAnyInstall = 3 * minute, time.Hour
	if signs.Any(logline.ConnectionFailure) {
		calm := slices.DeleteFunc(slices.Clone(minutes), func(m loops.Bucket) bool { return view.InUnrest(m.First) })
		return len(calm) >= min(p.MinMinutes, maxMinutes/2)
	}
	return run.Last >= view.CalmAfter(run.First)+afterUnrest || length(run) >= longerThanAnyInstall
}
