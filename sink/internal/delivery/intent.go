package delivery

import (
	"context"
	"time"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service/retry"
)

// A call that must not be made twice has three parts. storeIntent records that the call
// is about to be made, the call runs under intentContext, and storeOutcome records how it
// went. Whoever finds an intent with no outcome waits while isInDoubt is true.

// timeFor returns how long an operation of so many calls can take after its intent is stored.
func (w *worker) timeFor(calls int) time.Duration {
	return time.Duration(calls)*w.sink.Timeout + bus.CallTimeout
}

// isInDoubt reports whether an earlier operation may yet turn out to have worked. If its
// record has no error, the operation may even be under way in another process.
func (w *worker) isInDoubt(record Record, calls int) bool {
	wait := w.sink.FindLag
	if record.Error == "" {
		wait += w.timeFor(calls)
	}
	return record.InFlight && time.Since(record.SentAt) < wait
}

// storeIntent records, by compare-and-set, that a call is about to be made. Neither
// another replica nor this process after a crash then repeats the call while it may work.
func (w *worker) storeIntent(ctx context.Context, stored row) (row, error) {
	stored.Value.clearFailure()
	stored.Value.InFlight = true
	stored.Value.SentAt = time.Now()
	return w.dispatcher.Records.Swap(ctx, stored)
}

// intentContext returns a context that ends when other processes stop waiting for the
// call. A process that was paused after it stored its intent then cannot make the call late.
func (w *worker) intentContext(ctx context.Context, intent row, calls int) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, intent.Value.SentAt.Add(w.timeFor(calls)))
}

// storeOutcome applies a call's outcome to its record. It keeps trying through a broker
// outage, because nothing else knows the outcome. If someone has linked another ticket
// meanwhile, the link stays and the outcome is dropped.
func (w *worker) storeOutcome(ctx context.Context, intent row, apply func(*Record)) {
	retry.Forever(ctx, w.log, func() error {
		return w.dispatcher.Records.Modify(ctx, intent.Key, func(stored *row) {
			isSameTicket := intent.Value.isDelivered() && stored.Value.Key == intent.Value.Key
			if stored.Value.isDelivered() && !isSameTicket {
				return
			}
			stored.Exists = true
			stored.Value.Sink = w.sink.Name
			apply(&stored.Value)
		})
	})
}
