package problem

import (
	"maps"
	"slices"
	"time"
)

const (
	// together is how close in time signs must begin to share a cause.
	together = 5 * time.Minute
	// recovery is how long a component may take to notice that an outage is over.
	recovery = 30 * time.Minute
)

// An episode is a time when many components of a cluster began to fail together.
type episode struct {
	firstOnset, lastOnset time.Time
	// end is when no more than half of them, and fewer than make an outage, went on.
	end time.Time
}

type onset struct {
	component string
	spell
}

// episodesOf finds the times when at least fewest components began together.
func episodesOf(signs []sign, fewest int) (episodes []episode) {
	var onsets []onset
	for _, s := range signs {
		for _, each := range s.spells {
			if !s.follows && each.blur <= together {
				onsets = append(onsets, onset{s.Component, each})
			}
		}
	}
	slices.SortFunc(onsets, func(a, b onset) int { return a.from.Compare(b.from) })

	// Each run is the bounds in onsets of crowded windows that overlap.
	var runs [][2]int
	window, first := map[string]int{}, 0
	for last, next := range onsets {
		for window[next.component]++; next.from.Sub(onsets[first].from) > together; first++ {
			leaving := onsets[first].component
			if window[leaving]--; window[leaving] == 0 {
				delete(window, leaving)
			}
		}
		switch {
		case len(window) < fewest:
		case len(runs) > 0 && first < runs[len(runs)-1][1]:
			runs[len(runs)-1][1] = last + 1
		default:
			runs = append(runs, [2]int{first, last + 1})
		}
	}
	for _, run := range runs {
		episodes = append(episodes, newEpisode(onsets[run[0]:run[1]]))
	}
	return episodes
}

func newEpisode(onsets []onset) episode {
	ends := map[string]time.Time{}
	for _, o := range onsets {
		if o.to.After(ends[o.component]) {
			ends[o.component] = o.to
		}
	}
	inOrder := slices.SortedFunc(maps.Values(ends), time.Time.Compare)
	return episode{onsets[0].from, onsets[len(onsets)-1].from, inOrder[len(inOrder)-min(outageComponents, len(inOrder)/2+1)]}
}

// beganWith reports whether a spell began with an episode.
func (s spell) beganWith(e episode) bool {
	return !s.from.Add(s.blur+together).Before(e.firstOnset) && !s.from.After(e.lastOnset.Add(together))
}

// liesIn reports whether a spell is all within an episode and the recovery from it.
func (s spell) liesIn(e episode) bool {
	return !s.from.Add(s.blur+together).Before(e.firstOnset) && !s.to.After(e.end.Add(recovery))
}

// isPartOf reports whether a sign began with an episode, and has no spell outside them.
func (s sign) isPartOf(episodes []episode) bool {
	return slices.ContainsFunc(episodes, s.spells[0].beganWith) &&
		!slices.ContainsFunc(s.spells, func(each spell) bool { return !slices.ContainsFunc(episodes, each.liesIn) })
}
