package problem

import (
	"maps"
	"slices"
	"time"
)

const (
	// onsetWindow is how close in time symptoms must begin to have one cause.
	onsetWindow = 5 * time.Minute
	// recoveryTime is how long a component may take to notice that an outage is over.
	recoveryTime = 30 * time.Minute
)

// An episode is a time when many components of a cluster began to fail together.
type episode struct {
	firstOnset, lastOnset time.Time
	// end is the time from which at most half of the components were still failing, and
	// too few of them to make an outage.
	end time.Time
}

// An onset is a burst of one component's failures, taken as evidence of an episode.
type onset struct {
	component string
	burst
}

// onsetsOf returns, in time order, the bursts of primary symptoms whose start is known closely enough.
func onsetsOf(symptoms []symptom) (onsets []onset) {
	for _, s := range symptoms {
		for _, b := range s.bursts {
			if !s.secondary && b.startUncertainty <= onsetWindow {
				onsets = append(onsets, onset{s.Component, b})
			}
		}
	}
	slices.SortFunc(onsets, func(a, b onset) int { return a.from.Compare(b.from) })
	return onsets
}

// findEpisodes slides a window over onsets in time order, and finds the times when at least
// minComponents components began to fail within it. Such windows that overlap are one episode.
func findEpisodes(onsets []onset, minComponents int) (episodes []episode) {
	// A span is the onsets of one episode, as onsets[start:end].
	type span struct{ start, end int }
	var spans []span
	// The window is onsets[first:last+1], and inWindow counts its onsets by component.
	inWindow := map[string]int{}
	first := 0
	for last, next := range onsets {
		inWindow[next.component]++
		for next.from.Sub(onsets[first].from) > onsetWindow {
			leaving := onsets[first].component
			inWindow[leaving]--
			if inWindow[leaving] == 0 {
				delete(inWindow, leaving)
			}
			first++
		}
		if len(inWindow) < minComponents {
			continue
		}
		if len(spans) > 0 && first < spans[len(spans)-1].end {
			spans[len(spans)-1].end = last + 1
		} else {
			spans = append(spans, span{start: first, end: last + 1})
		}
	}
	for _, s := range spans {
		episodes = append(episodes, newEpisode(onsets[s.start:s.end]))
	}
	return episodes
}

func newEpisode(onsets []onset) episode {
	endByComponent := map[string]time.Time{}
	for _, o := range onsets {
		if o.to.After(endByComponent[o.component]) {
			endByComponent[o.component] = o.to
		}
	}
	ends := slices.SortedFunc(maps.Values(endByComponent), time.Time.Compare)
	// The episode lasts while this many of its components are failing.
	quorum := min(outageComponents, len(ends)/2+1)
	return episode{firstOnset: onsets[0].from, lastOnset: onsets[len(onsets)-1].from, end: ends[len(ends)-quorum]}
}

// beganBefore reports whether a burst began too long before an episode to have the same cause.
func (b burst) beganBefore(e episode) bool {
	return b.from.Add(b.startUncertainty + onsetWindow).Before(e.firstOnset)
}

// beganWith reports whether a burst began at about the same time as an episode.
func (b burst) beganWith(e episode) bool {
	return !b.beganBefore(e) && !b.from.After(e.lastOnset.Add(onsetWindow))
}

// liesIn reports whether a burst is wholly within an episode and the recovery from it.
func (b burst) liesIn(e episode) bool {
	return !b.beganBefore(e) && !b.to.After(e.end.Add(recoveryTime))
}

// isPartOf reports whether a symptom began with one of the episodes, and has no burst outside the episodes.
func (s symptom) isPartOf(episodes []episode) bool {
	for _, b := range s.bursts {
		if !slices.ContainsFunc(episodes, b.liesIn) {
			return false
		}
	}
	return slices.ContainsFunc(episodes, s.bursts[0].beganWith)
}
