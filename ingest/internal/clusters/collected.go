package clusters

import (
	"slices"
	"time"
)

// CollectedAt returns when each cluster's manifests were collected: when its must-gather
// began, or else the latest time in its input. It is 0 if nothing has a time.
func (c *Census) CollectedAt() map[*Cluster]int64 {
	began, latest := map[*Cluster]int64{}, map[*Cluster][]int64{}
	for _, origin := range c.Origins {
		began[origin.Cluster] = max(began[origin.Cluster], origin.collectionMicros)
		if origin.latestMicros > 0 {
			latest[origin.Cluster] = append(latest[origin.Cluster], origin.latestMicros)
		}
	}
	for cluster, times := range latest {
		if began[cluster] == 0 {
			began[cluster] = latestBelievable(times)
		}
	}
	return began
}

// latestBelievable passes over one file that is months ahead of several others, as a wrong clock makes it.
func latestBelievable(times []int64) int64 {
	const farAhead, several = 90 * 24 * time.Hour, 3
	slices.Sort(times)
	last := len(times) - 1
	if last >= several && times[last]-times[last-1] > farAhead.Microseconds() {
		return times[last-1]
	}
	return times[last]
}

// NoteTime takes the time of one of its events that had none when it was read.
func (o *Origin) NoteTime(micros int64) { o.latestMicros = max(o.latestMicros, micros) }

// LatestTime is the latest time that any origin has given so far.
func (c *Census) LatestTime() (micros int64) {
	for _, origin := range c.Origins {
		micros = max(micros, origin.latestMicros)
	}
	return micros
}
