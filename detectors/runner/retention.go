package runner

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// retentionCheckInterval is how often a worker checks whether the stream has deleted
// batches that the worker had not read.
const retentionCheckInterval = 5 * time.Second

// lastExpired returns the last position that the stream no longer holds, or 0.
func lastExpired(stream jetstream.StreamState) uint64 { return max(stream.FirstSeq, 1) - 1 }

// checkRetention counts the batches that have expired unread since the last check, and
// notes how far each claim has now covered the stream. If the broker does not answer,
// the next check does the work.
func (w *worker) checkRetention(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stream, err := w.Bus.EventsState(ctx)
	if err != nil {
		return
	}
	w.countMissed(stream.State)

	var furthest uint64
	for _, c := range w.claims {
		furthest = max(furthest, c.position)
	}
	// If the shard is idle, the rest of the stream is other shards' batches, and counts as covered.
	shardCovered := furthest
	if furthest == w.lastCheckedPosition && furthest < stream.State.LastSeq {
		newest, err := w.newestPosition(ctx)
		if err == nil && newest <= furthest {
			shardCovered = stream.State.LastSeq
		}
	}
	w.lastCheckedPosition = furthest

	// An idle shard commits nothing, so its stored progress drifts towards the old end of
	// the stream, and after a crash it would seem to have missed batches. It is therefore
	// committed once the stored progress is out of the newest quarter of the stream.
	newestQuarter := lastExpired(stream.State) + stream.State.Msgs*3/4
	for _, c := range w.claims {
		c.covered = max(c.covered, c.position)
		if c.covered >= furthest {
			c.covered = max(c.covered, shardCovered)
		}
		if c.covered > c.coveredInStore && c.coveredInStore <= newestQuarter {
			c.needsCommit = true
		}
	}
}

// countMissed records and logs the batches that expired before a claim had covered them.
// An expired batch no longer says which shard it was in, so the count takes in every
// shard's batches and is an upper bound.
func (w *worker) countMissed(stream jetstream.StreamState) {
	expired := lastExpired(stream)
	var detectorNames []string
	var mostMissed uint64
	for _, c := range w.claims {
		if expired <= c.covered {
			continue
		}
		missed := expired - c.covered
		c.missed += missed
		c.missedAt = time.Now()
		c.covered = expired
		c.needsCommit = true
		detectorNames = append(detectorNames, c.Name)
		mostMissed = max(mostMissed, missed)
	}
	if len(detectorNames) > 0 {
		w.log.Error("batches expired before they were judged, so findings may be missing; raise store.events, or add detect replicas",
			slog.Uint64("atMost", mostMissed), slog.String("detectors", strings.Join(detectorNames, ",")))
	}
}
