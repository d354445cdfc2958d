package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	// lookInterval is how often a worker looks for new findings, which are
	// published at once.
	lookInterval = 250 * time.Millisecond
	// Other changes are published, and the state is saved, less often the longer
	// that takes: each gets about a tenth of a core for all shards, within these bounds.
	shortestPublishInterval    = time.Second
	shortestCheckpointInterval = 3 * time.Second
	longestPublishInterval     = 30 * time.Second
	longestCheckpointInterval  = 2 * time.Minute
	checkpointPauseFactor      = 10 * subject.Shards
	// Most of the time that publishing takes is spent waiting for the broker.
	publishPauseFactor = subject.Shards
	// prefetchBytes must exceed the largest batch.
	prefetchBytes = 2 * bus.MaxMessageBytes
)

// worker reads one shard, once, for all the detectors that it has claimed.
type worker struct {
	*runner
	engine                      *engine.Engine
	shard                       int
	log                         *slog.Logger
	claims                      []*claim
	nextPublish, nextCheckpoint time.Time
	// auditedAt is the furthest position at the last audit.
	auditedAt uint64
}

func (w *worker) run(stop context.Context, names []string) error {
	// Calls to the broker outlive stop, so that the last checkpoint is whole.
	ctx, cancel := service.Draining(stop)
	defer cancel()
	stream, err := w.Bus.EventsState(ctx)
	if err != nil {
		return fmt.Errorf("reading the events stream: %w", err)
	}
	start := uint64(math.MaxUint64)
	for _, detector := range w.engine.Detectors {
		if slices.Contains(names, detector.Name) {
			claimed, err := w.claim(ctx, detector, expiredIn(stream.State))
			if err != nil {
				return fmt.Errorf("claiming %s: %w", detector.Name, err)
			}
			w.claims, start = append(w.claims, claimed), min(start, claimed.position+1)
		}
	}
	if len(w.claims) == 0 {
		return nil // The detectors were replaced as the term began.
	}
	w.countMissed(stream.State)
	messages, subscription, err := w.subscribe(ctx, start)
	if err != nil {
		return fmt.Errorf("reading the events stream: %w", err)
	}
	defer subscription.Stop()

	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	audits := time.NewTicker(auditInterval)
	defer audits.Stop()
	for closed := subscription.Closed(); err == nil; {
		// A shard goes on judging while it waits for its turn.
		var turn chan<- struct{}
		if w.wantsCheckpoint() {
			turn = w.saving
		}
		select {
		case turn <- struct{}{}:
			err = w.checkpoint(ctx)
			<-w.saving
		case message := <-messages:
			err = w.observe(message)
		case <-ticker.C:
			err = w.look(ctx)
		case <-audits.C:
			w.audit(ctx)
		case <-closed:
			err = errors.New("the events subscription ended")
		case <-stop.Done():
			for _, claimed := range w.claims {
				claimed.unsaved = claimed.unsaved || claimed.covered > max(claimed.coveredInStore, claimed.position)
			}
			if err := w.finish(ctx); err != nil && !errors.Is(err, bus.ErrChanged) {
				w.log.Warn("stopped without a last checkpoint; the next start reads those batches again", slog.Any("cause", err))
			}
			return nil
		}
	}
	return err
}

func (w *worker) subscribe(ctx context.Context, start uint64) (<-chan jetstream.Msg, jetstream.ConsumeContext, error) {
	consumer, err := w.Bus.Events.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{subject.Shard(w.shard)},
		DeliverPolicy:  jetstream.DeliverByStartSequencePolicy, OptStartSeq: start,
		// A killed process leaves its consumers behind for this long.
		InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return nil, nil, err
	}
	messages := make(chan jetstream.Msg)
	subscription, err := consumer.Consume(func(message jetstream.Msg) {
		select {
		case messages <- message:
		case <-ctx.Done():
		}
	}, jetstream.PullMaxBytes(prefetchBytes), jetstream.PullHeartbeat(2*time.Second))
	return messages, subscription, err
}

func (w *worker) observe(message jetstream.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	position := metadata.Sequence.Stream
	w.pending[w.shard].Store(metadata.NumPending)
	cluster, subjectErr := subject.ParseEvents(message.Subject())
	events, err := bus.DecodeBatch(message.Headers(), message.Data())
	if err := errors.Join(subjectErr, err); err != nil {
		w.Metrics.GetOrCreateCounter("auditsift_detect_unreadable_batches_total").Inc()
		w.log.Error("skipped a batch that cannot be read", slog.String("subject", message.Subject()), slog.Uint64("position", position), slog.Any("cause", err))
		if subjectErr != nil {
			return nil
		}
		events = bus.UnreadableBatch()
	}
	if events.EndOfInput {
		w.nextPublish = time.Time{} // Its sender may be waiting for the verdict.
	}
	prepared := w.engine.Prepare(events, false)
	for _, claimed := range w.claims {
		if position > claimed.position {
			claimed.observe(cluster, prepared, position, metadata.Timestamp)
			w.Metrics.GetOrCreateCounter(`auditsift_detect_events_total{detector="` + claimed.Name + `"}`).Add(len(events.Events))
		}
	}
	return nil
}

func (w *worker) look(ctx context.Context) error {
	hasNews := false
	for _, claimed := range w.claims {
		// A cluster that has fallen silent has no clock to settle its last verdicts.
		// After an outage here, what it sent meanwhile must be read first.
		if w.pending[w.shard].Load() == 0 && time.Since(claimed.since) > 10*time.Second {
			claimed.settleSilent(time.Now())
		}
		hasNews = claimed.judge() || hasNews
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if isDue := !time.Now().Before(w.nextPublish); hasNews || isDue {
		return w.publishChanges(ctx, !isDue)
	}
	return nil
}

func (w *worker) wantsCheckpoint() bool {
	return !time.Now().Before(w.nextCheckpoint) && slices.ContainsFunc(w.claims, func(c *claim) bool { return c.unsaved })
}

// publishChanges records each new finding, and only then publishes it: a finding is
// never out that a restart, or the shard's next owner, would not know to update or withdraw.
func (w *worker) publishChanges(ctx context.Context, onlyNews bool) error {
	started := time.Now()
	for _, claimed := range w.claims {
		if err := w.announce(ctx, claimed); err != nil {
			return fmt.Errorf("saving %s: %w", claimed.Name, err)
		}
	}
	published, err := w.publish(ctx, onlyNews)
	if published && !onlyNews {
		w.nextPublish = time.Now().Add(min(max(publishPauseFactor*time.Since(started), shortestPublishInterval), longestPublishInterval))
	}
	return err
}

func (w *worker) finish(ctx context.Context) error {
	if err := w.checkpoint(ctx); err != nil {
		return err
	}
	return w.publishChanges(ctx, false)
}

func (w *worker) checkpoint(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var busy time.Duration
	for _, claimed := range w.claims {
		claimed.judge()
		cost, err := w.commit(ctx, claimed)
		if busy += cost; err != nil {
			return fmt.Errorf("saving %s: %w", claimed.Name, err)
		}
	}
	w.nextCheckpoint = time.Now().Add(min(max(checkpointPauseFactor*busy, shortestCheckpointInterval), longestCheckpointInterval))
	return nil
}
