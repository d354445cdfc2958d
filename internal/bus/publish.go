package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/service/retry"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// BatchID prefixes a batch's id with its cluster, unless the id is empty or already has
// that prefix. The stream keeps one set of ids for all clusters, so one cluster could
// otherwise use up an id of another's.
func BatchID(cluster, id string) string {
	prefix := subject.Escape(cluster) + "."
	if id == "" || strings.HasPrefix(id, prefix) {
		return id
	}
	return prefix + id
}

// Stored says what became of a published batch.
type Stored struct {
	// Position is the batch's sequence number in the events stream.
	Position uint64
	// Resent is true if the stream already had a batch with this id.
	Resent bool
}

// PublishBatch returns once the batch is stored. It keeps trying through an outage for
// [Options.PublishTimeout]. That is safe because the stream stores only one batch with each id.
func (b *Bus) PublishBatch(ctx context.Context, cluster, id string, events *auditsiftv1.Batch) (Stored, error) {
	message, err := EncodeBatch(cluster, BatchID(cluster, id), events)
	if err != nil {
		return Stored{}, err
	}
	deadline := time.Now().Add(b.publishTimeout)
	backoff := retry.Backoff{Longest: time.Second}
	for {
		ack, err := b.publishOnce(ctx, message)
		if err == nil {
			return Stored{Position: ack.Sequence, Resent: ack.Duplicate}, nil
		}
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == http.StatusForbidden {
			return Stored{}, errors.New(refusal.Description)
		}
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			err = fmt.Errorf("%w (has a service created the store, and may this credential publish to %s?)", err, message.Subject)
		}
		if errors.Is(err, nats.ErrMaxPayload) || time.Now().After(deadline) {
			return Stored{}, err
		}
		if !backoff.Wait(ctx) {
			return Stored{}, err
		}
	}
}

func (b *Bus) publishOnce(ctx context.Context, message *nats.Msg) (*jetstream.PubAck, error) {
	if err := b.CheckConnected(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return b.JetStream.PublishMsg(ctx, message)
}
