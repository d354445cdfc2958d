package delivery

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/VictoriaMetrics/metrics"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// patience is how many calls in a row can fail before [Desk.Drain] gives up on a sink.
const patience = 6

// Drain delivers what is due, and returns when nothing is left or a sink has given
// up. The trackers go first.
//
// With no store, only a ticket tells that a problem was posted before. So if
// storeless, Slack hears of a problem with a tracker only when its ticket is new.
func (d *Desk) Drain(ctx context.Context, log *slog.Logger, storeless bool) {
	for _, trackers := range []bool{true, false} {
		var running sync.WaitGroup
		for _, each := range d.Sinks {
			if (each.Jira != nil) == trackers {
				running.Go(func() { d.drain(ctx, d.newQueue(each, log, metrics.NewSet()), storeless) })
			}
		}
		running.Wait()
	}
}

func (d *Desk) drain(ctx context.Context, q *queue, storeless bool) {
	q.notify.Gather = 0
	if q.Slack != nil && storeless {
		q.silentOn = func(c Case) bool {
			return d.WasKnown(c) || slices.ContainsFunc(d.Sinks, func(s Sink) bool {
				return s.Jira != nil && c.Delivery(s.Name) != nil && c.Delivery(s.Name).State != auditsiftv1.DeliveryDelivered
			})
		}
	}
	failures := 0
	q.run(ctx, func(err error) bool {
		if err != nil {
			failures++
		}
		// Each problem gets its try, since a refusal can be of that one alone.
		unrefused := 0
		for id := range q.waiting {
			if d.Records.Get(recordKey(id, q.Name)).Value.Remedy == "" {
				unrefused++
			}
		}
		return unrefused == 0 || failures >= patience+len(d.Cases())
	})
}

// WasKnown reports whether a tracker had a ticket for the problem that this desk did not create.
func (d *Desk) WasKnown(c Case) bool {
	return slices.ContainsFunc(d.Sinks, func(s Sink) bool {
		record := d.Records.Get(recordKey(c.Id, s.Name)).Value
		return s.Jira != nil && record.isDelivered() && record.CreatedAt.IsZero()
	})
}
