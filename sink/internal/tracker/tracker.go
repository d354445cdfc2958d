// Package tracker stores the latest revision of each finding, and groups the
// fleet's findings into problems. [Consume] moves findings from the stream to the store,
// and [View] holds the store in memory.
package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// MalformedMetric counts the findings that were set aside as malformed.
const MalformedMetric = "auditsift_tracker_malformed_findings_total"

// tracked is a finding and its position in the findings stream. The position settles a tie
// between two equal revisions, the same way however often either is delivered.
type tracked struct {
	finding  *auditsiftv1.Finding
	sequence uint64
	// digest is a hash of the finding's entry in the store, or 0 if there is no entry.
	digest uint64
}

// storedFinding is an entry of the findings bucket.
type storedFinding struct {
	Sequence uint64          `json:"sequence"`
	Finding  json.RawMessage `json:"finding"`
}

func (t tracked) supersedes(other tracked) bool {
	if other.finding == nil {
		return true
	}
	return cmp.Or(cmp.Compare(t.finding.Revision, other.finding.Revision), cmp.Compare(t.sequence, other.sequence)) > 0
}

func (t tracked) encode() []byte {
	return fmt.Appendf(nil, `{"sequence":%d,"finding":%s}`, t.sequence, wire.MarshalJSON(t.finding))
}

func decodeTracked(value []byte) (tracked, error) {
	var stored storedFinding
	f := new(auditsiftv1.Finding)
	if err := errors.Join(json.Unmarshal(value, &stored), wire.UnmarshalJSON(stored.Finding, f)); err != nil {
		return tracked{}, err
	}
	return tracked{f, stored.Sequence, xxh3.Hash(value)}, nil
}

// Consume stores what arrives on the findings stream, until the context ends or
// the broker fails. Replicas share the work.
func Consume(ctx context.Context, env service.Env, view *View) error {
	consumer, err := env.Bus.Findings.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: bus.TrackerConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: 5 * time.Second,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(32), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Drain)()
	draining, cancel := service.Draining(ctx)
	defer cancel()
	for {
		message, err := messages.Next(jetstream.NextContext(draining))
		if err == nil {
			err = store(draining, env, view, message)
		}
		if err != nil {
			return err
		}
	}
}

// store keeps the finding in a message, unless a later revision is stored, and acknowledges
// the message.
func store(ctx context.Context, env service.Env, view *View, message jetstream.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	setAside := func(cause error) error {
		env.Metrics.GetOrCreateCounter(MalformedMetric).Inc()
		const maxCauseBytes = 400 // A cause can quote any amount of the payload.
		env.Log.Warn("set aside a malformed finding; it stays in the stream", slog.String("subject", message.Subject()),
			slog.Uint64("position", metadata.Sequence.Stream), slog.String("cause", text.Clip(cause.Error(), maxCauseBytes)))
		return message.Term()
	}
	f, err := parse(message.Subject(), message.Data())
	if err != nil {
		return setAside(err)
	}
	next := tracked{finding: f, sequence: metadata.Sequence.Stream}
	value := next.encode()
	next.digest = xxh3.Hash(value)
	// The key and headers take the rest of a message.
	if limit := int(env.Bus.Conn.MaxPayload()) - 1024; len(value) > limit {
		return setAside(fmt.Errorf("it is over the limit of %d bytes", limit))
	}
	ctx, cancel := context.WithTimeout(ctx, bus.CallTimeout)
	defer cancel()
	err = bus.Modify(ctx, env.Bus.Tracked, f.Id, func(old []byte) []byte {
		known, _ := view.decode(f.Id, old) // An entry that is missing or damaged is replaced.
		if !next.supersedes(known) {
			return nil
		}
		return value
	})
	if err != nil {
		return err
	}
	view.putFinding(next)
	env.Metrics.GetOrCreateCounter("auditsift_tracker_findings_total").Inc()
	return message.Ack()
}
