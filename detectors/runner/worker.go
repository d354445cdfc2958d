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

// judgeInterval is how often a worker looks for new findings, which it publishes at once.
const judgeInterval = 250 * time.Millisecond

// pacing spaces out a periodic job by what the job costs: the longer one run takes,
// the longer the pause before the next.
type pacing struct {
	// factor is the pause as a multiple of the cost, within the two bounds.
	factor            int
	shortest, longest time.Duration
}

func (p pacing) nextRun(cost time.Duration) time.Time {
	return time.Now().Add(min(max(time.Duration(p.factor)*cost, p.shortest), p.longest))
}

// Checkpoints, and the publishing of changes to known findings, each get about a tenth
// of a core for all shards together. Publishing has the smaller factor because it spends
// most of its time waiting for the broker.
var (
	checkpointPacing = pacing{factor: 10 * subject.Shards, shortest: 3 * time.Second, longest: 2 * time.Minute}
	publishPacing    = pacing{factor: subject.Shards, shortest: time.Second, longest: 30 * time.Second}
)

// worker reads one shard, once, for all the detectors that it has claimed. It and its
// claims belong to one goroutine. After any error it is thrown away.
type worker struct {
	*runner
	engine *engine.Engine
	shard  int
	log    *slog.Logger
	claims []*claim
	// nextPublish and nextCheckpoint are the earliest times for those periodic jobs.
	nextPublish, nextCheckpoint time.Time
	// lastCheckedPosition is the furthest position of any claim at the last retention check.
	lastCheckedPosition uint64
}

// run claims the named detectors and works until stop ends or something fails.
func (w *worker) run(stop context.Context, detectorNames []string) error {
	// Calls to the broker outlive stop, so that the last checkpoint is written whole.
	ctx, cancel := service.Draining(stop)
	defer cancel()
	stream, err := w.Bus.EventsState(ctx)
	if err != nil {
		return fmt.Errorf("reading the events stream: %w", err)
	}
	if err := w.takeOverAll(ctx, detectorNames, lastExpired(stream.State)); err != nil {
		return err
	}
	if len(w.claims) == 0 {
		return nil // The detectors were replaced just as this worker started.
	}
	w.countMissed(stream.State)
	messages, subscription, err := w.subscribe(ctx, w.firstUnread())
	if err != nil {
		return fmt.Errorf("reading the events stream: %w", err)
	}
	defer subscription.Stop()

	judgeTicker := time.NewTicker(judgeInterval)
	defer judgeTicker.Stop()
	retentionTicker := time.NewTicker(retentionCheckInterval)
	defer retentionTicker.Stop()
	subscriptionClosed := subscription.Closed()
	for err == nil {
		// A send on a nil channel is never chosen, so the worker asks for the turn only
		// when a checkpoint is due. It keeps reading and judging while it waits.
		var turn chan<- struct{}
		if w.isCheckpointDue() {
			turn = w.checkpointTurn
		}
		select {
		case turn <- struct{}{}:
			err = w.commitAll(ctx)
			<-w.checkpointTurn
		case message := <-messages:
			err = w.observe(message)
		case <-judgeTicker.C:
			err = w.judgeAndPublish(ctx)
		case <-retentionTicker.C:
			w.checkRetention(ctx)
		case <-subscriptionClosed:
			err = errors.New("the events subscription ended")
		case <-stop.Done():
			w.shutDown(ctx)
			return nil
		}
	}
	return err
}

// firstUnread is the first position that any of the claims has yet to observe.
func (w *worker) firstUnread() uint64 {
	first := uint64(math.MaxUint64)
	for _, c := range w.claims {
		first = min(first, c.position+1)
	}
	return first
}

// subscribe delivers the shard's batches in order, from a position on.
func (w *worker) subscribe(ctx context.Context, start uint64) (<-chan jetstream.Msg, jetstream.ConsumeContext, error) {
	// prefetchBytes must exceed the largest batch.
	const prefetchBytes = 2 * bus.MaxMessageBytes
	consumer, err := w.Bus.Events.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{subject.Shard(w.shard)},
		DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:    start,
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

// observe decodes one batch, and hands it to each claim that has not yet seen it.
func (w *worker) observe(message jetstream.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	position := metadata.Sequence.Stream
	w.pendingBatches[w.shard].Store(metadata.NumPending)
	cluster, subjectErr := subject.ParseEvents(message.Subject())
	batch, decodeErr := bus.DecodeBatch(message.Headers(), message.Data())
	if err := errors.Join(subjectErr, decodeErr); err != nil {
		w.Metrics.GetOrCreateCounter("auditsift_detect_unreadable_batches_total").Inc()
		w.log.Error("skipped a batch that cannot be read",
			slog.String("subject", message.Subject()), slog.Uint64("position", position), slog.Any("cause", err))
		if subjectErr != nil {
			return nil // There is no cluster to count the loss against.
		}
		batch = bus.UnreadableBatch()
	}
	if batch.EndOfInput {
		w.nextPublish = time.Time{} // The sender may be waiting for the verdict.
	}
	prepared := w.engine.Prepare(batch, false)
	for _, c := range w.claims {
		if position > c.position {
			c.observe(cluster, prepared, position, metadata.Timestamp)
			w.Metrics.GetOrCreateCounter(`auditsift_detect_events_total{detector="` + c.Name + `"}`).Add(len(batch.Events))
		}
	}
	return nil
}

// judgeAndPublish brings every verdict up to date. It publishes new findings at once,
// and other changes if their time has come.
func (w *worker) judgeAndPublish(ctx context.Context) error {
	// A cluster only seems silent while this worker is behind, or has just started after
	// an outage. What the cluster sent meanwhile must be read first.
	const startupGrace = 10 * time.Second
	hasNewFinding := false
	for _, c := range w.claims {
		if w.pendingBatches[w.shard].Load() == 0 && time.Since(c.claimedAt) > startupGrace {
			c.settleSilentClusters(time.Now())
		}
		foundNew := c.judge()
		hasNewFinding = hasNewFinding || foundNew
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	switch {
	case !time.Now().Before(w.nextPublish):
		return w.publishChanges(ctx, allChanges)
	case hasNewFinding:
		return w.publishChanges(ctx, onlyNewFindings)
	}
	return nil
}

func (w *worker) isCheckpointDue() bool {
	return !time.Now().Before(w.nextCheckpoint) && slices.ContainsFunc(w.claims, func(c *claim) bool { return c.needsCommit })
}

// commitAll commits each claim that has changed, and schedules the next checkpoint.
func (w *worker) commitAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var totalCost time.Duration
	for _, c := range w.claims {
		c.judge()
		cost, err := w.commit(ctx, c)
		if err != nil {
			return fmt.Errorf("saving %s: %w", c.Name, err)
		}
		totalCost += cost
	}
	w.nextCheckpoint = checkpointPacing.nextRun(totalCost)
	return nil
}

// shutDown commits and publishes for the last time.
func (w *worker) shutDown(ctx context.Context) {
	for _, c := range w.claims {
		if c.covered > max(c.coveredInStore, c.position) {
			c.needsCommit = true
		}
	}
	err := w.commitAll(ctx)
	if err == nil {
		err = w.publishChanges(ctx, allChanges)
	}
	// ErrChanged means that the next owner has already taken over, which is no failure.
	if err != nil && !errors.Is(err, bus.ErrChanged) {
		w.log.Warn("stopped without a last checkpoint; the next start reads those batches again", slog.Any("cause", err))
	}
}
