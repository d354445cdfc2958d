package main

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// generator produces one cluster's audit log. The same seed gives the same log.
type generator struct {
	seed   uint64
	random *rand.Rand
	// now is the event time of the latest request, measured from origin.
	now time.Duration

	// The slices below are parallel, with one element for each pattern.
	patterns []pattern
	// due is the event time of each pattern's next request.
	due []time.Duration
	// counts is the number of requests that each pattern has made.
	counts    []int
	templates [][]template
}

// origin is the time at which every generated log starts.
var origin = time.Date(2026, time.May, 12, 0, 0, 0, 0, time.UTC)

// newGenerator multiplies the rate of the healthy traffic, and its number of components, by pace.
// The faults are not scaled.
func newGenerator(seed uint64, bodies bool, pace float64) *generator {
	g := &generator{seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	for _, each := range healthy {
		each.perMinute *= pace
		each.users = max(1, int(float64(each.users)*pace))
		g.patterns = append(g.patterns, each)
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		g.patterns = append(g.patterns, faults[name])
	}
	g.counts = make([]int, len(g.patterns))
	for _, each := range g.patterns {
		g.due = append(g.due, g.randomDuration(time.Second))
		g.templates = append(g.templates, templatesOf(each, bodies))
	}
	return g
}

func (g *generator) randomDuration(below time.Duration) time.Duration {
	return time.Duration(g.random.Int64N(int64(below)))
}

// planted returns how many requests a detector's fault has made so far.
func (g *generator) planted(detector string) int64 {
	if index := slices.Index(g.patterns, faults[detector]); index >= 0 {
		return int64(g.counts[index])
	}
	return 0
}

// next appends the next request to one of logs, which has a buffer for each API server.
// It returns the number of records appended: two for a watch, and otherwise one.
func (g *generator) next(logs [][]byte) int {
	const (
		// A record is written a moment after its timestamp, so the log is slightly out of order.
		longestWrite = 5 * time.Millisecond
		// The kubelet renews a pod's token after four fifths of its hour.
		tokenLifetime = 48 * time.Minute
		slowOneIn     = 200
	)
	index := slices.Index(g.due, slices.Min(g.due))
	current := &g.patterns[index]
	number := g.counts[index]
	g.counts[index]++
	g.now = g.due[index]
	// The interval varies by up to a tenth either way.
	jitter := 0.9 + g.random.Float64()/5
	g.due[index] = g.now + time.Duration(float64(time.Minute)/current.perMinute*jitter)

	tokenNumber := g.seed<<32 + uint64(g.now/tokenLifetime)<<16 + uint64(number%current.users) + 1
	values := recordValues{
		id:     [2]uint64{g.random.Uint64(), g.random.Uint64()},
		stage:  "ResponseComplete",
		number: number,
		token:  tokenNumber * hashMultiplier,
		at:     origin.Add(g.now - g.randomDuration(longestWrite)),
		took:   time.Duration(500+g.random.IntN(9000)) * time.Microsecond,
	}
	line := g.templates[index][number%len(g.templates[index])]
	log := &logs[g.random.IntN(len(logs))]
	if current.verb != "watch" {
		values.wasSlow = g.random.IntN(slowOneIn) == 0
		if values.wasSlow {
			values.took += time.Second / 2
		}
		*log = line.fill(*log, &values)
		return 1
	}
	// One watch expires, and the watch that replaces it opens.
	expired := values
	expired.id[0] = ^values.id[0]
	expired.took = time.Duration(current.request(number).timeoutSeconds()) * time.Second
	*log = line.fill(*log, &expired)
	values.stage = "ResponseStarted"
	*log = line.fill(*log, &values)
	return 2
}
