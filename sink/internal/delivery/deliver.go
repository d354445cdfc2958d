package delivery

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/prose"
	"github.com/auditsift/auditsift/internal/retry"
	"github.com/auditsift/auditsift/internal/wirejson"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/remote"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// deliver takes one problem one step further. The intent is stored before the
// call, by compare-and-set, so that neither a replica nor this process after a
// crash sends while an earlier call may have worked.
func (q *queue) deliver(ctx context.Context, problem tracker.Problem) error {
	key := tracker.DeliveryKey(problem.Id, q.Name)
	value, revision, err := bus.Get(ctx, q.Bus.Deliveries, key)
	if err != nil {
		return err
	}
	last := new(auditsiftv1.Delivery)
	if value != nil {
		if err := wirejson.Unmarshal(value, last); err != nil {
			return err
		}
	}
	if last.State == auditsiftv1.DeliveryDelivered {
		return nil
	}
	// This comes before the search: one that began within the lag proves nothing,
	// however late it ends.
	inDoubt := last.State == auditsiftv1.DeliverySending && time.Since(last.SentAt.AsTime()) < q.doubtLasts(last)
	if q.Finder != nil {
		receipt, err := q.Finder.Find(ctx, problem)
		if err != nil {
			if last.State != auditsiftv1.DeliverySending {
				q.swap(ctx, key, revision, &auditsiftv1.Delivery{State: auditsiftv1.DeliveryFailed, Error: errorText(err)})
			}
			return err
		}
		if receipt != (Receipt{}) {
			return q.finish(ctx, key, problem, receipt, "found the problem already filed")
		}
	}
	if inDoubt {
		return nil
	}
	revision = q.swap(ctx, key, revision, &auditsiftv1.Delivery{State: auditsiftv1.DeliverySending, SentAt: timestamppb.Now()})
	if revision == 0 {
		return nil
	}
	receipt, err := q.Notifier.Send(ctx, problem)
	if err == nil {
		return q.finish(ctx, key, problem, receipt, "delivered a problem")
	}
	outcome := &auditsiftv1.Delivery{State: auditsiftv1.DeliveryFailed, Error: errorText(err), SentAt: timestamppb.Now()}
	if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Unsure {
		outcome.State = auditsiftv1.DeliverySending
	}
	q.swap(ctx, key, revision, outcome)
	return err
}

// doubtLasts is how long a call with an unknown outcome rules out another. One
// with no error on record may still be under way in another process.
func (q *queue) doubtLasts(last *auditsiftv1.Delivery) time.Duration {
	if last.Error == "" {
		return q.FindLag + remote.Timeout + bus.CallTimeout
	}
	return q.FindLag
}

func errorText(err error) string { return prose.Clip(prose.Line(err.Error()), 1000) }

// swap returns 0 if the record was not written. That is always safe to pass
// over: the record that stands is at least as cautious.
func (q *queue) swap(ctx context.Context, key string, revision uint64, next *auditsiftv1.Delivery) uint64 {
	next.Sink = q.Name
	ctx, cancel := context.WithTimeout(ctx, bus.CallTimeout)
	defer cancel()
	revision, err := bus.Swap(ctx, q.Bus.Deliveries, key, wirejson.Marshal(next), revision)
	if err != nil && !errors.Is(err, bus.ErrChanged) {
		q.Log.Warn("cannot record a delivery", slog.Any("cause", err))
	}
	return revision
}

// finish holds on to the receipt through a broker outage, as it is the only
// record that the call worked.
func (q *queue) finish(ctx context.Context, key string, problem tracker.Problem, receipt Receipt, news string) error {
	q.Log.Info(news, slog.String("problem", problem.Id), slog.String("title", problem.Title), slog.String("key", receipt.Key))
	q.Metrics.GetOrCreateCounter(q.metric("delivered_total")).Inc()
	done := wirejson.Marshal(&auditsiftv1.Delivery{
		Sink: q.Name, State: auditsiftv1.DeliveryDelivered, Key: receipt.Key, Url: receipt.URL, SentAt: timestamppb.Now(),
	})
	retry.Forever(ctx, q.Log, func() error {
		ctx, cancel := context.WithTimeout(ctx, bus.CallTimeout)
		defer cancel()
		_, err := q.Bus.Deliveries.Put(ctx, key, done)
		return err
	})
	return ctx.Err()
}
