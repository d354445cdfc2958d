package detectortest

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/testing/protocmp"

	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// checkLateEvents delivers the events out of order, with a report and a restart between batches.
func (f *fixture) checkLateEvents(want Result) {
	f.t.Helper()
	const seeds, batches = 3, 20
	for seed := range uint64(seeds) {
		state := f.newState()
		for i, batch := range split(delayed(f.events, seed), batches) {
			if i > 0 {
				state.Judge()
				state = f.restart(state)
			}
			f.observe(state, batch)
		}
		if diff := difference(want, f.finish(state)); diff != "" {
			f.t.Errorf("late events and restarts changed the result (-in order, +seed %d):\n%s", seed, diff)
			return
		}
	}
}

// checkResends follows each batch with the latest events again, in batches of another
// size, as a shipper does that has lost an acknowledgement.
func (f *fixture) checkResends(want Result) {
	f.t.Helper()
	const batches, resentBatches, mostResent = 7, 3, 2000
	state, sent := f.newState(), 0
	for _, batch := range split(f.events, batches) {
		f.observe(state, batch)
		sent += len(batch)
		state.Judge()
		resent := min(sent, len(batch)*3/2, mostResent)
		for _, again := range split(f.events[sent-resent:sent], resentBatches) {
			f.observe(state, again)
		}
	}
	// Blind spots and a finding's share of all requests are left out. The engine takes
	// them from the number of events that it was given, which includes the copies.
	withoutShare := protocmp.IgnoreFields(new(auditsiftv1.Waste), "share")
	if diff := difference(want.Findings, f.finish(state).Findings, withoutShare); diff != "" {
		f.t.Errorf("events that were sent again changed the findings; a Tally or a Journal ignores copies (-sent once, +resent):\n%s", diff)
	}
}

// delayed returns the events in the order that they arrive in, if each is late by up to [detectors.Disorder].
func delayed(events []*detectors.Event, seed uint64) []*detectors.Event {
	random := rand.New(rand.NewPCG(seed, 0))
	arrival := map[*detectors.Event]int64{}
	for _, event := range events {
		arrival[event] = event.TimeMicros + random.Int64N(detectors.Disorder.Microseconds())
	}
	return slices.SortedFunc(slices.Values(events), func(a, b *detectors.Event) int { return cmp.Compare(arrival[a], arrival[b]) })
}

// split cuts the events into no more than a number of batches.
func split(events []*detectors.Event, batches int) [][]*detectors.Event {
	return slices.Collect(slices.Chunk(events, 1+len(events)/batches))
}
