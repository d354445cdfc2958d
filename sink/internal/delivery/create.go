package delivery

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// callsPerCreate is how many calls a Create makes to the remote service.
const callsPerCreate = 1

// create takes the next step for a problem that has not been delivered. It adopts a
// ticket that exists, or waits for an earlier call's outcome, or sends the first news.
func (w *worker) create(ctx context.Context, p RoutedProblem, stored row) error {
	record := &stored.Value
	// This is decided before the search, because a search that began within the lag
	// proves nothing, however late it ends.
	inDoubt := w.isInDoubt(*record, callsPerCreate)
	existing, err := w.findTicket(ctx, p)
	switch {
	case err != nil && inDoubt:
		// The error is not stored, since that would say that the call in flight is over.
		return err
	case err != nil:
		record.setFailure(err)
		record.State = cmp.Or(record.State, auditsiftv1.DeliveryFailed)
		record.InFlight = false
		_ = w.save(ctx, stored) // If this fails, the record that stays is at least as cautious.
		return err
	case existing != notify.Receipt{}:
		w.markDelivered(ctx, p, stored, existing, "found the problem already filed")
		return nil
	case inDoubt:
		return nil
	case record.State == auditsiftv1.DeliverySending:
		// The earlier call came to nothing. Mutes and the cap decide whether to make another.
		record.abandonCreate()
		return w.save(ctx, stored)
	}
	return w.sendFirstNews(ctx, p, stored)
}

// findTicket returns the zero Receipt if the problem has no ticket, or the sink cannot search.
func (w *worker) findTicket(ctx context.Context, p RoutedProblem) (notify.Receipt, error) {
	if w.sink.Tracker == nil {
		return notify.Receipt{}, nil
	}
	return w.sink.Tracker.Find(ctx, p.Problem)
}

func (w *worker) sendFirstNews(ctx context.Context, p RoutedProblem, stored row) error {
	record := &stored.Value
	news := lifecycle.First(lifecycle.Created, p.unmuted)
	if record.Pending != nil && w.sink.DropsRepeats {
		news.ID = record.Pending.ID
	}
	record.State = auditsiftv1.DeliverySending
	record.Pending = news
	record.CreatedAt = time.Now()
	record.Channel = w.sink.Channel
	record.setShown(p.unmuted)
	intent, err := w.storeIntent(ctx, stored)
	if err != nil {
		return err
	}

	callCtx, cancel := w.intentContext(ctx, intent, callsPerCreate)
	defer cancel()
	receipt, err := w.sink.Notifier.Create(callCtx, notify.Report{Problem: p.unmuted, News: *news, Filing: p.filings[w.sink.Name]})
	if err == nil {
		w.markDelivered(ctx, p, intent, receipt, "delivered a problem")
		return nil
	}
	w.storeOutcome(ctx, intent, func(record *Record) {
		record.setFailure(err)
		record.SentAt = time.Now()
		if !notify.FailureOf(err).Unsure {
			record.abandonCreate()
		}
	})
	return err
}

// markDelivered stores the receipt of a ticket or message that was created or found.
func (w *worker) markDelivered(ctx context.Context, p RoutedProblem, stored row, receipt notify.Receipt, logMessage string) {
	w.log.Info(logMessage, slog.String("problem", p.Id), slog.String("title", p.Title), slog.String("key", receipt.Key))
	w.count("delivered_total")
	w.storeOutcome(ctx, stored, func(record *Record) {
		switch {
		case record.State != auditsiftv1.DeliverySending:
			// No call of ours can have made this ticket, so its content is unknown.
			record.Pending = nil
		case w.sink.FilesTickets:
			record.Clusters = lifecycle.ClusterStates{}.Updated(p.unmuted, nil)
			record.CheckedAt = time.Now()
		}
		record.State = auditsiftv1.DeliveryDelivered
		record.Key, record.URL = receipt.Key, receipt.URL
		record.markArrived()
	})
}
