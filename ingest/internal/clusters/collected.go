package clusters

import (
	"slices"
	"time"
)

// CollectedAt returns when each cluster's manifests were collected, in microseconds. That is when the cluster's
// must-gather began, or else the latest time in its input, or 0 if nothing has a time. Call it after [Census.Assign].
func (c *Census) CollectedAt() map[*Cluster]int64 {
	collectedAt := map[*Cluster]int64{}
	latestTimes := map[*Cluster][]int64{}
	for _, origin := range c.Origins {
		collectedAt[origin.Cluster] = max(collectedAt[origin.Cluster], origin.collectionMicros)
		if origin.latestMicros > 0 {
			latestTimes[origin.Cluster] = append(latestTimes[origin.Cluster], origin.latestMicros)
		}
	}
	for cluster, times := range latestTimes {
		if collectedAt[cluster] == 0 {
			collectedAt[cluster] = latestPlausible(times)
		}
	}
	return collectedAt
}

// latestPlausible returns the latest of some files' times. It ignores a single time that is
// months ahead of several others, because a wrong clock is the likely cause.
func latestPlausible(times []int64) int64 {
	const (
		farAhead  = 90 * 24 * time.Hour
		minOthers = 3
	)
	slices.Sort(times)
	last := len(times) - 1
	if last >= minOthers && times[last]-times[last-1] > farAhead.Microseconds() {
		return times[last-1]
	}
	return times[last]
}

// LatestTime returns the latest time that any origin has given so far.
func (c *Census) LatestTime() (micros int64) {
	for _, origin := range c.Origins {
		micros = max(micros, origin.latestMicros)
	}
	return micros
}
