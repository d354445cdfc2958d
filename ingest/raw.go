package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	rawQueueGroup = "ingest"
	// rawBacklogBytes is how much is held in memory while the store is slow. Beyond that, NATS drops messages.
	rawBacklogBytes = 256 << 20
	// Vector sends a message for each event, so messages are gathered up to this size or for this long, and stored together.
	rawGatherBytes = 4 << 20
	rawGatherTime  = 200 * time.Millisecond

	// rawFailureReply has the form of JetStream's reply to a message that it could not store.
	rawFailureReply = `{"error":{"code":503,"err_code":10008,"description":"auditsift could not store the message"}}`
)

// rawIntake reads the logs that shippers publish on the raw subject. It uses a queue subscription
// and not a stream, so that no Secret is stored before the decoder has removed its content.
type rawIntake struct {
	service.Env
	subscription *nats.Subscription
}

func (in *rawIntake) run(stop context.Context, ready func()) error {
	if err := in.subscribe(); err != nil {
		return err
	}
	ready()
	ctx, cancel := service.Draining(stop)
	defer cancel()
	// Draining the subscription ends the loop once the backlog has been stored. If that fails, ctx ends the loop.
	cancelDrain := context.AfterFunc(stop, func() { _ = in.subscription.Drain() })
	defer cancelDrain()
	for ctx.Err() == nil && in.subscription.IsValid() {
		for rawSubject, messages := range in.gather(ctx) {
			in.handle(ctx, rawSubject, messages)
		}
		if dropped, err := in.subscription.Dropped(); err == nil {
			in.Metrics.GetOrCreateCounter("auditsift_ingest_raw_dropped_total").Set(uint64(dropped))
		}
	}
	return nil
}

func (in *rawIntake) subscribe() error {
	subscription, err := in.Bus.Conn.QueueSubscribeSync(subject.AllRaw, rawQueueGroup)
	if err != nil {
		return err
	}
	in.subscription = subscription
	if err := subscription.SetPendingLimits(-1, rawBacklogBytes); err != nil {
		return err
	}
	// The flush fails if the broker has just gone away. The client then subscribes again when it reconnects.
	_ = in.Bus.Conn.FlushTimeout(bus.CallTimeout)
	return nil
}

// gather returns the next messages, by subject. Once a sender is waiting for a reply,
// gather takes only the messages that have already arrived.
func (in *rawIntake) gather(ctx context.Context) map[string][]*nats.Msg {
	gathered := map[string][]*nats.Msg{}
	deadline := time.Now().Add(rawGatherTime)
	size := 0
	for size < rawGatherBytes && ctx.Err() == nil {
		message, err := in.subscription.NextMsg(max(0, time.Until(deadline)))
		if errors.Is(err, nats.ErrSlowConsumer) {
			in.Log.Error("the raw intake is too far behind, and messages are being lost")
			continue
		}
		if err != nil {
			break
		}
		gathered[message.Subject] = append(gathered[message.Subject], message)
		size += len(message.Data) + len(message.Subject)
		if message.Reply != "" {
			deadline = time.Now()
		}
	}
	return gathered
}

// handle stores one cluster's messages. It retries for as long as it takes, because most senders have already
// forgotten the messages. It replies to a request as a stream would, which Vector's jetstream option waits for.
func (in *rawIntake) handle(ctx context.Context, rawSubject string, messages []*nats.Msg) {
	in.Metrics.GetOrCreateCounter("auditsift_ingest_raw_messages_total").Add(len(messages))
	log := in.Log.With(slog.String("subject", rawSubject))
	var receipt *Receipt
	cluster, err := subject.ParseRaw(rawSubject)
	if err == nil {
		retry.Forever(ctx, log, func() error {
			receipt, err = in.store(ctx, cluster, messages)
			return err
		})
	}
	reply := rawFailureReply
	if err == nil {
		reply = fmt.Sprintf(`{"stream":%q,"seq":%d}`, subject.EventsStream, receipt.Position)
	} else {
		in.Metrics.GetOrCreateCounter("auditsift_ingest_raw_refused_total").Add(len(messages))
		log.Error("could not store raw messages", slog.Int("messages", len(messages)), slog.Any("cause", err))
	}
	for _, message := range messages {
		if message.Reply != "" {
			_ = message.Respond([]byte(reply)) // A sender that gets no reply sends again.
		}
	}
}

func (in *rawIntake) store(ctx context.Context, cluster string, messages []*nats.Msg) (*Receipt, error) {
	r := newLiveReader(ctx, Options{Config: in.Config.Ingest, Cluster: cluster})
	readErr := readMessages(ctx, r, messages)
	recording, err := r.finishLive(readErr)
	if err != nil {
		return nil, err
	}
	return publishLive(ctx, in.Env, recording)
}

// readMessages counts a damaged message as skipped, and goes on. It fails only for a cause outside the messages.
func readMessages(ctx context.Context, r *reader, messages []*nats.Msg) error {
	for _, message := range messages {
		err := r.walker.Stream(ctx, "", bytes.NewReader(message.Data))
		if ctx.Err() != nil || errors.As(err, new(source.Fatal)) {
			return errors.Join(err, ctx.Err())
		}
		if err != nil {
			r.collector.addDamaged("", err)
		}
	}
	return nil
}
