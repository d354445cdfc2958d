package delivery

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
)

// create takes a problem that has not been delivered one step further.
func (q *queue) create(ctx context.Context, c Case, stored row) error {
	record := &stored.Value
	// This comes before the search: one that began within the lag proves nothing,
	// however late it ends.
	inDoubt := q.inDoubt(*record, 1, q.FindLag)
	if tickets, ok := q.Notifier.(Tracker); ok {
		receipt, err := tickets.Find(ctx, c.Problem)
		if err != nil {
			// An error on record would say that the call in flight is over.
			if !inDoubt {
				record.failed(err)
				record.State, record.InFlight = cmp.Or(record.State, auditsiftv1.DeliveryFailed), false
				_, _ = q.desk.Records.Swap(ctx, stored) // The record that stands is at least as cautious.
			}
			return err
		}
		if receipt != (Receipt{}) {
			q.finish(ctx, c, stored, receipt, "found the problem already filed")
			return nil
		}
	}
	if inDoubt {
		return nil
	}
	if record.State == auditsiftv1.DeliverySending {
		// The call came to nothing. Whether to make another depends on mutes and the cap.
		record.State, record.InFlight, record.CreatedAt = auditsiftv1.DeliveryFailed, false, time.Time{}
		_, err := q.desk.Records.Swap(ctx, stored)
		return err
	}

	news := lifecycle.First(lifecycle.Created, c.heard)
	if record.Pending != nil && q.Webhook != nil {
		news.ID = record.Pending.ID
	}
	record.State, record.Pending, record.CreatedAt = auditsiftv1.DeliverySending, news, time.Now()
	if q.Slack != nil {
		record.Channel = q.Slack.Channel
	}
	record.Shown, record.ShownAt = showing(c.heard), time.Now()
	stored, err := q.intend(ctx, stored)
	if err != nil {
		return err
	}
	call, cancel := q.withinIntent(ctx, stored, 1)
	defer cancel()
	receipt, err := q.Notifier.Create(call, Report{c.heard, *news, c.filings[q.Name]})
	if err == nil {
		q.finish(ctx, c, stored, receipt, "delivered a problem")
		return nil
	}
	q.conclude(ctx, stored, func(record *Record) {
		record.failed(err)
		if record.SentAt = time.Now(); !isUnsure(err) {
			record.State, record.InFlight, record.CreatedAt = auditsiftv1.DeliveryFailed, false, time.Time{}
		}
	})
	return err
}

func (q *queue) finish(ctx context.Context, c Case, stored row, receipt Receipt, event string) {
	q.log.Info(event, slog.String("problem", c.Id), slog.String("title", c.Title), slog.String("key", receipt.Key))
	q.metrics.GetOrCreateCounter(q.metric("delivered_total")).Inc()
	q.conclude(ctx, stored, func(record *Record) {
		// Only a call that may have worked says what the ticket holds.
		if record.State != auditsiftv1.DeliverySending {
			record.Pending = nil
		} else if q.Jira != nil {
			record.Sightings, record.LookedAt = lifecycle.Sightings{}.With(c.heard, nil), time.Now()
		}
		record.State, record.Key, record.URL = auditsiftv1.DeliveryDelivered, receipt.Key, receipt.URL
		record.arrived(time.Now())
	})
}
