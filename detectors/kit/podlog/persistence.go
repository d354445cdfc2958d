package podlog

import (
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
)

// Persistence says when a repeated message is a fault. It judges each run of the message,
// which is a series of lines with no pause of over 20 minutes. A run is a fault if it
// reaches the minimums, is not just a part of a disruption of the whole cluster, and
// either goes on when the logs end or has been Lasting.
type Persistence struct {
	// MinLines is the fewest lines in a run.
	MinLines int
	// MinMinutes is how many different minutes those lines must fall in.
	MinMinutes int
	// MinDuration is the least time from the first line to the last. A failed connection
	// or a wait for something must last three times as long.
	MinDuration time.Duration
	// Lasting is how long a run must have been to stay a finding after it has stopped.
	// With 0, every run that reaches the minimums stays one.
	Lasting time.Duration
	// PerMinute, if set, leaves out the minutes that have fewer lines. The minutes that
	// remain must then follow one another within four minutes.
	PerMinute int
}

// DefaultPersistence returns values that suit an error which is retried, also under backoff.
func DefaultPersistence() Persistence {
	return Persistence{MinLines: 5, MinMinutes: 5, MinDuration: 10 * time.Minute, Lasting: 3 * time.Hour}
}

// Thresholds declares thresholds that users can set, with p's values as their defaults.
// They go into a detector's Thresholds, and [Persistence.Configured] reads them back.
func (p Persistence) Thresholds() []detectors.Threshold {
	thresholds := []detectors.Threshold{
		detectors.CountThreshold("minLines", p.MinLines, "lines with no pause of over 20 minutes"),
		detectors.CountThreshold("minMinutes", p.MinMinutes, "different minutes that they fall in"),
		detectors.DurationThreshold("minDuration", p.MinDuration,
			"time from the first of them to the last; three times this for a failed connection or a wait"),
		detectors.DurationThreshold("lasting", p.Lasting, "a run this long stays a finding after it has stopped"),
	}
	if p.PerMinute > 0 {
		thresholds = append(thresholds, detectors.CountThreshold("perMinute", p.PerMinute, "lines that make a minute count"))
	}
	return thresholds
}

// Configured returns p with the values that the user has set. It panics unless the
// detector has declared p's [Persistence.Thresholds].
func (p Persistence) Configured(settings detectors.Settings) Persistence {
	p.MinLines = settings.Count("minLines")
	p.MinMinutes = settings.Count("minMinutes")
	p.MinDuration = settings.Duration("minDuration")
	p.Lasting = settings.Duration("lasting")
	if p.PerMinute > 0 {
		p.PerMinute = settings.Count("perMinute")
	}
	return p
}

// APIErrorThreshold declares the one threshold, logDuration, that a detector of the audit
// log needs to also judge the API errors that pods log. [APIErrorPersistence] reads it.
func APIErrorThreshold() detectors.Threshold {
	const doc = "how long a pod must keep logging the error, if no audit event shows it"
	return detectors.DurationThreshold("logDuration", DefaultPersistence().MinDuration, doc)
}

// APIErrorPersistence returns [DefaultPersistence] with the user's logDuration as its
// MinDuration. It panics unless the detector has declared [APIErrorThreshold].
func APIErrorPersistence(settings detectors.Settings) Persistence {
	p := DefaultPersistence()
	p.MinDuration = settings.Duration("logDuration")
	return p
}

// IsFault reports whether a message's lines, taken together, are a fault. It can be used as [Rule.IsFault].
func (p Persistence) IsFault(m Message, timeline Timeline) bool {
	return p.metBy(&m.counted.activity, m, timeline)
}

// IsFaultForObject reports whether the lines about one of [Message.Objects] are a fault on their own.
func (p Persistence) IsFaultForObject(m Message, object string, timeline Timeline) bool {
	act := m.counted.Objects[object]
	return act != nil && p.metBy(act, m, timeline)
}

// metBy reports whether any run in the activity of some of a message's lines is a fault.
func (p Persistence) metBy(act *activity, m Message, timeline Timeline) bool {
	for _, run := range act.Runs {
		// Nearly every run is ruled out here, before the slow work of finding the message's categories.
		if run.Count < int64(p.MinLines) || length(run) < p.MinDuration {
			continue
		}
		if p.metByRun(run, act, m.Latest().Categories, timeline) {
			return true
		}
	}
	return false
}

func (p Persistence) metByRun(run loops.Bucket, act *activity, categories Category, timeline Timeline) bool {
	// A lasting run is judged by its average rate, since its minutes may no longer be kept. That will
	// not do for a PerMinute of 1, which asks for steadiness, or for a failed connection, which counts
	// only in the minutes when the cluster was well.
	keepsRate := float64(run.Count) >= float64(p.PerMinute)*length(run).Minutes()
	if length(run) >= p.Lasting && keepsRate && p.PerMinute != 1 && !categories.hasAny(ConnectionFailure) {
		return true
	}
	for _, minutes := range p.steadyStretches(act.minutesOf(run)) {
		// With no rate to keep, the whole run counts. It may have begun before the minutes that are kept.
		stretch := run
		if p.PerMinute != 0 {
			stretch = sum(minutes)
		}
		// A long stretch that starts with the oldest kept minute may have begun earlier too.
		if p.PerMinute == 1 && minutes[0] == act.Minutes[0] && len(minutes) > maxMinutes/2 {
			stretch.First = run.First
		}
		if p.metByStretch(stretch, minutes, categories, timeline) {
			return true
		}
	}
	return false
}

// steadyStretches leaves out the minutes that have fewer lines than PerMinute, and splits
// the rest wherever that leaves a gap. Without PerMinute, all the minutes are one stretch.
func (p Persistence) steadyStretches(minutes []loops.Bucket) (stretches [][]loops.Bucket) {
	const longestGap = 4 * minute
	var previous loops.Bucket
	for _, next := range minutes {
		if next.Count < int64(p.PerMinute) {
			continue
		}
		if len(stretches) == 0 || p.PerMinute > 0 && next.First-previous.Last > longestGap {
			stretches = append(stretches, nil)
		}
		last := len(stretches) - 1
		stretches[last] = append(stretches[last], next)
		previous = next
	}
	return stretches
}

func sum(minutes []loops.Bucket) loops.Bucket {
	total := loops.Bucket{First: minutes[0].First, Last: minutes[len(minutes)-1].Last}
	for _, each := range minutes {
		total.Count += each.Count
	}
	return total
}

// metByStretch judges a run or a part of one. minutes are as many of its minutes as are still kept.
func (p Persistence) metByStretch(stretch loops.Bucket, minutes []loops.Bucket, categories Category, timeline Timeline) bool {
	minDuration := p.MinDuration
	if categories.hasAny(ConnectionFailure | waiting) {
		minDuration *= 3
	}
	if stretch.Count < int64(p.MinLines) || length(stretch) < minDuration || len(minutes) < min(p.MinMinutes, maxMinutes) {
		return false
	}
	const recentPauses = 3
	between := pauses(minutes)
	var interval time.Duration
	for _, pause := range between[max(0, len(between)-recentPauses):] {
		interval = max(interval, pause)
	}
	if length(stretch) < p.Lasting && !timeline.IsOngoing(time.UnixMicro(stretch.Last), interval) {
		return false
	}
	return p.isOwnTrouble(stretch, minutes, categories, timeline)
}

// isOwnTrouble reports whether a stretch is the component's own trouble, and not the cluster's.
func (p Persistence) isOwnTrouble(stretch loops.Bucket, minutes []loops.Bucket, categories Category, timeline Timeline) bool {
	if categories.hasAny(ConnectionFailure) {
		calmMinutes := 0
		for _, m := range minutes {
			if !timeline.IsDisrupted(time.UnixMicro(m.First)) {
				calmMinutes++
			}
		}
		return calmMinutes >= min(p.MinMinutes, maxMinutes/2)
	}
	// Any other error must outlast the disruption that it began in.
	const timeToRecover, longerThanAnyInstall = 3 * minute, time.Hour
	return stretch.Last >= timeline.disruptionEnd(stretch.First)+timeToRecover || length(stretch) >= longerThanAnyInstall
}
