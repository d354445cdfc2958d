package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/finding/problem"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// checkInterval is how often the ticket of an active problem is read back. If the
// config's notify.digest is shorter, that is used instead.
const checkInterval = 10 * time.Minute

// planUpdate returns the job that is due for a problem that has been delivered.
func (w *worker) planUpdate(p RoutedProblem, record Record, now time.Time) job {
	checkIsDue := now.Sub(record.CheckedAt) >= min(checkInterval, w.settings.Digest)
	switch {
	case w.isOutOfReach(record):
		return job{w.startOver, noGather}
	case record.TicketGone && !checkIsDue:
		return job{}
	case record.Pending != nil:
		return job{w.update, noGather}
	case p.Mute != nil && record.Reported != nil:
		return job{}
	case w.editIsDue(p, record, now):
		return job{w.edit, normalGather}
	}
	if news := w.dueNews(p, record, now); news != nil {
		if news.Kind == lifecycle.Withdrawn {
			return job{w.update, withdrawalGather}
		}
		return job{w.update, normalGather}
	}
	if w.sink.Tracker == nil {
		return job{}
	}
	// With no news to send, an update only reads the ticket back and stores what it learns.
	changedSinceClosing := record.Closure != nil && !maps.Equal(record.Clusters, record.Clusters.Updated(p.unmuted, record.Closure))
	if record.Error != "" || changedSinceClosing || checkIsDue && p.unmuted.State == auditsiftv1.StateActive {
		return job{w.update, noGather}
	}
	return job{}
}

// isOutOfReach reports whether the first message is in a channel that the config no longer
// names, and the sink cannot follow it up there. Either a call was refused, or the sink
// now needs a receipt that the first message did not give.
func (w *worker) isOutOfReach(record Record) bool {
	channelChanged := w.sink.PostsToChannel && record.Channel != w.sink.Channel
	return channelChanged && (record.Remedy != "" || w.sink.Threads && record.Key == "")
}

// startOver clears a problem's record, so that the problem is posted anew.
func (w *worker) startOver(ctx context.Context, _ RoutedProblem, stored row) error {
	stored.Value = Record{Sink: w.sink.Name, FileRequested: stored.Value.FileRequested}
	return w.save(ctx, stored)
}

// dueNews returns the news to send now, or nil.
func (w *worker) dueNews(p RoutedProblem, record Record, now time.Time) *lifecycle.News {
	switch {
	case record.Reported == nil && p.isWithdrawn():
		return nil
	case record.Closure != nil:
		reported := cmp.Or(record.Reported, new(lifecycle.Summary))
		return lifecycle.Relapse(*record.Closure, record.Clusters, *reported, record.ReportedID, p.unmuted)
	case record.Reported == nil:
		return lifecycle.First(lifecycle.Found, p.unmuted)
	}
	news := lifecycle.Since(*record.Reported, record.ReportedID, p.unmuted)
	if news != nil && news.Kind.WaitsForDigest() && now.Sub(record.ReportedAt) < w.settings.Digest {
		return nil
	}
	return news
}

// update reads the ticket back, if the sink can, and sends whatever news is then due.
func (w *worker) update(ctx context.Context, p RoutedProblem, stored row) error {
	record := &stored.Value
	if w.isInDoubt(*record, notify.CallsPerUpdate) {
		return nil
	}
	if err := w.readBack(ctx, p, record); err != nil {
		record.dropOvertakenNews()
		record.clearFailure()
		record.setFailure(err)
		_ = w.save(ctx, stored) // The failed call is the error to report.
		return err
	}
	record.settleClosing(p.unmuted)
	record.dropOvertakenNews()
	if record.Pending == nil {
		record.Pending = w.dueNews(p, *record, time.Now())
	}
	if record.Pending == nil {
		record.clearFailure()
		return w.save(ctx, stored)
	}
	return w.sendPendingNews(ctx, p, stored)
}

func (w *worker) sendPendingNews(ctx context.Context, p RoutedProblem, stored row) error {
	news := *stored.Value.Pending
	update := notify.Report{
		Problem: withLastTitle(p.unmuted, news.Summary),
		News:    news,
		Close:   w.sink.ClosesTickets && news.Kind == lifecycle.Stopped,
		Reopen:  w.sink.FilesTickets && news.Kind == lifecycle.Returned,
	}
	if update.Close {
		wasUpgraded := lifecycle.StoppedByUpgrade(p.unmuted, w.dispatcher.View.Clusters())
		stored.Value.Closing = &lifecycle.Closure{At: time.Now(), Unfixed: !wasUpgraded}
	}
	intent, err := w.storeIntent(ctx, stored)
	if err != nil {
		return err
	}

	callCtx, cancel := w.intentContext(ctx, intent, notify.CallsPerUpdate)
	defer cancel()
	err = w.sink.Notifier.Update(callCtx, intent.Value.receipt(), update)
	if err != nil {
		w.storeOutcome(ctx, intent, func(record *Record) {
			record.setFailure(err)
			record.SentAt = time.Now()
			record.InFlight = notify.FailureOf(err).Unsure
		})
		return err
	}
	w.storeOutcome(ctx, intent, func(record *Record) {
		if update.Reopen {
			record.Closure = nil
			record.Clusters = record.Clusters.Updated(p.unmuted, nil)
		} else if record.Closing != nil {
			record.Closure = record.Closing
		}
		record.markArrived()
	})
	w.log.Info("sent an update", slog.String("problem", p.Id), slog.String("news", string(news.Kind)), slog.String("key", intent.Value.Key))
	w.count("updates_total")
	return nil
}

// readBack brings a record up to date with what people have done to its ticket.
func (w *worker) readBack(ctx context.Context, p RoutedProblem, record *Record) error {
	if w.sink.Tracker == nil {
		return nil
	}
	ticket, err := w.sink.Tracker.Inspect(ctx, record.Key)
	if errors.Is(err, notify.ErrGone) {
		record.CheckedAt = time.Now()
	}
	if err != nil {
		return err
	}
	record.Key, record.URL = ticket.Key, ticket.URL
	record.Closure = mergeClosure(record.Closure, ticket.Closure)
	record.Clusters = record.Clusters.Updated(p.unmuted, record.Closure)
	record.CheckedAt = time.Now()
	return nil
}

// mergeClosure completes a closure that was read from a ticket with what only auditsift
// knows. Not every workflow records when a ticket was closed, and none records Unfixed.
func mergeClosure(known, read *lifecycle.Closure) *lifecycle.Closure {
	if read == nil {
		return nil
	}
	merged := *read
	if known == nil {
		merged.At = cmp.Or(read.At, time.Now())
		return &merged
	}
	const clockTolerance = 10 * time.Minute
	isSameClosing := read.At.Sub(known.At).Abs() < clockTolerance
	merged.Unfixed = known.Unfixed && isSameClosing && len(read.FixVersions) == 0
	merged.At = cmp.Or(read.At, known.At)
	return &merged
}

// withLastTitle gives a withdrawn problem the title and severity that were last reported.
func withLastTitle(p problem.Problem, reported lifecycle.Summary) problem.Problem {
	if len(p.Findings) == 0 {
		p.Problem = proto.CloneOf(p.Problem)
		p.Title, p.Severity = reported.Title, reported.Severity
	}
	return p
}
