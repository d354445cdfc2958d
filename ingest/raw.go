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
	rawQueue = "ingest"
	// rawBacklogBytes is held in memory while the store is slow. Past it NATS drops messages.
	rawBacklogBytes = 256 << 20
	// Vector sends a message for each event. They are gathered into batches.
	rawGatherBytes = 4 << 20
	rawGatherTime  = 200 * time.Millisecond
)

// rawIntake reads the raw subject. That is a queue subscription and not a
// stream, so that no Secret is stored before it has been through the decoder.
type rawIntake struct {
	service.Env
	subscription *nats.Subscription
}

func (in *rawIntake) run(stop context.Context, ready func()) (err error) {
	if in.subscription, err = in.Bus.Conn.QueueSubscribeSync(subject.AllRaw, rawQueue); err != nil {
		return err
	}
	if err := in.subscription.SetPendingLimits(-1, rawBacklogBytes); err != nil {
		return err
	}
	// If the broker has just gone, the subscription is made again on its return.
	_ = in.Bus.Conn.FlushTimeout(bus.CallTimeout)
	ready()
	ctx, cancel := service.Draining(stop)
	defer cancel()
	defer context.AfterFunc(stop, func() { _ = in.subscription.Drain() })() // Failing that, ctx ends the loop.
	for ctx.Err() == nil && in.subscription.IsValid() {
		for to, messages := range in.gather(ctx) {
			in.take(ctx, to, messages)
		}
		if dropped, err := in.subscription.Dropped(); err == nil {
			in.Metrics.GetOrCreateCounter("auditsift_ingest_raw_dropped_total").Set(uint64(dropped))
		}
	}
	return nil
}

// gather returns the next messages by subject. It does not linger for a sender
// that is waiting for an answer.
func (in *rawIntake) gather(ctx context.Context) map[string][]*nats.Msg {
	gathered := map[string][]*nats.Msg{}
	deadline := time.Now().Add(rawGatherTime)
	for size := 0; size < rawGatherBytes && ctx.Err() == nil; {
		message, err := in.subscription.NextMsg(max(0, time.Until(deadline)))
		if errors.Is(err, nats.ErrSlowConsumer) {
			in.Log.Error("the raw intake is too far behind, and messages are being lost")
			continue
		}
		if err != nil {
			break
		}
		gathered[message.Subject], size = append(gathered[message.Subject], message), size+len(message.Data)+len(message.Subject)
		if message.Reply != "" {
			deadline = time.Now()
		}
	}
	return gathered
}

// take stores one cluster's messages, and tries for as long as it takes: most
// senders have already forgotten them. It answers a request as a stream would,
// which is what Vector's jetstream option waits for.
func (in *rawIntake) take(ctx context.Context, to string, messages []*nats.Msg) {
	in.Metrics.GetOrCreateCounter("auditsift_ingest_raw_messages_total").Add(len(messages))
	log := in.Log.With(slog.String("subject", to))
	var receipt *Receipt
	cluster, err := subject.ParseRaw(to)
	if err == nil {
		retry.Forever(ctx, log, func() error {
			receipt, err = in.store(ctx, cluster, messages)
			return err
		})
	}
	answer := `{"error":{"code":503,"err_code":10008,"description":"auditsift could not store the message"}}`
	if err == nil {
		answer = fmt.Sprintf(`{"stream":%q,"seq":%d}`, subject.EventsStream, receipt.Position)
	} else {
		in.Metrics.GetOrCreateCounter("auditsift_ingest_raw_refused_total").Add(len(messages))
		log.Error("could not store raw messages", slog.Int("messages", len(messages)), slog.Any("cause", err))
	}
	for _, message := range messages {
		if message.Reply != "" {
			_ = message.Respond([]byte(answer)) // A sender that gets no answer sends again.
		}
	}
}

func (in *rawIntake) store(ctx context.Context, cluster string, messages []*nats.Msg) (*Receipt, error) {
	read := newLiveReader(ctx, Options{Config: in.Config.Ingest, Cluster: cluster})
	var fatal error
	for _, message := range messages {
		if err := read.walker.Stream(ctx, "", bytes.NewReader(message.Data)); ctx.Err() != nil || errors.As(err, new(source.Fatal)) {
			fatal = errors.Join(err, ctx.Err())
			break
		} else if err != nil {
			read.collected.damaged("", err)
		}
	}
	recording, err := read.finishLive(fatal)
	if err != nil {
		return nil, err
	}
	return store(ctx, in.Env, recording)
}
