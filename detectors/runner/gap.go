package runner

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/proto/subject"
)

// auditInterval is how often a worker checks that retention has not overtaken it.
const auditInterval = 5 * time.Second

// expiredIn is the last position that the stream no longer holds.
func expiredIn(state jetstream.StreamState) uint64 { return max(state.FirstSeq, 1) - 1 }

// countMissed goes by positions in the whole stream, as an expired batch no longer
// says which shard it was in. So its count is an upper bound.
func (w *worker) countMissed(state jetstream.StreamState) {
	var names []string
	var most uint64
	for _, claimed := range w.claims {
		if expired := expiredIn(state); expired > claimed.covered {
			names, most = append(names, claimed.Name), max(most, expired-claimed.covered)
			claimed.missed, claimed.covered, claimed.unsaved = claimed.missed+expired-claimed.covered, expired, true
			claimed.missedAt = time.Now()
		}
	}
	if names != nil {
		w.log.Error("batches expired before they were judged, so findings may be missing; raise store.events, or add detect replicas",
			slog.Uint64("atMost", most), slog.String("detectors", strings.Join(names, ",")))
	}
}

// audit counts what has expired unread since the last one, and notes how far the
// shard is now done. A broker that does not answer only puts that off.
func (w *worker) audit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stream, err := w.Bus.EventsState(ctx)
	if err != nil {
		return
	}
	w.countMissed(stream.State)
	var furthest uint64
	for _, claimed := range w.claims {
		furthest = max(furthest, claimed.position)
	}
	done := furthest
	if furthest == w.auditedAt && furthest < stream.State.LastSeq {
		newest, err := w.Bus.Events.GetLastMsgForSubject(ctx, subject.Shard(w.shard))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && newest.Sequence <= furthest {
			done = stream.State.LastSeq
		}
	}
	w.auditedAt = furthest
	for _, claimed := range w.claims {
		if max(claimed.position, claimed.covered) >= furthest {
			claimed.covered = max(claimed.covered, done)
		}
		claimed.covered = max(claimed.covered, claimed.position)
		// An idle shard commits nothing, and after a crash must not seem to have been overtaken.
		claimed.unsaved = claimed.unsaved || claimed.covered > claimed.coveredInStore &&
			claimed.coveredInStore <= expiredIn(stream.State)+stream.State.Msgs*3/4
	}
}
