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
)

const (
	// A ticket is looked at this often while its problem is active, or once a digest if that is sooner.
	lookInterval = 10 * time.Minute
	// callsPerUpdate is the most that one Update makes.
	callsPerUpdate = 5
)

func (q *queue) planUpdate(c Case, record Record, now time.Time) job {
	_, isTracker := q.Notifier.(Tracker)
	lookIsDue := now.Sub(record.LookedAt) >= min(lookInterval, q.notify.Digest)
	switch {
	case q.Slack != nil && record.Channel != q.Slack.Channel && (record.Remedy != "" || record.Key == "" && q.Slack.Token().IsSet()):
		return job{do: q.startOver}
	case record.Gone && !lookIsDue:
		return job{}
	case record.Pending != nil:
		return job{do: q.update}
	case c.Mute != nil && record.Told != nil:
		return job{}
	case q.editIsDue(c, record, now):
		return job{q.edit, 1}
	}
	if news := q.news(c, record, now); news != nil && news.Kind == lifecycle.Withdrawn {
		return job{q.update, withdrawalGather}
	} else if news != nil {
		return job{q.update, 1}
	}
	if isTracker && (record.Error != "" || lookIsDue && c.heard.State == auditsiftv1.StateActive ||
		record.Closure != nil && !maps.Equal(record.Sightings, record.Sightings.With(c.heard, record.Closure))) {
		return job{do: q.update}
	}
	return job{}
}

// news is what to say now, if anything.
func (q *queue) news(c Case, record Record, now time.Time) *lifecycle.News {
	switch {
	case record.Told == nil && len(c.Findings) == 0:
		return nil
	case record.Closure != nil:
		return lifecycle.Relapse(*record.Closure, record.Sightings, *cmp.Or(record.Told, new(lifecycle.Told)), record.ToldID, c.heard)
	case record.Told == nil:
		return lifecycle.First(lifecycle.Found, c.heard)
	}
	news := lifecycle.Since(*record.Told, record.ToldID, c.heard)
	if news != nil && news.Kind.IsDigest() && now.Sub(record.ToldAt) < q.notify.Digest {
		return nil
	}
	return news
}

// update looks at the ticket, if there is one, and sends whatever news is then due.
func (q *queue) update(ctx context.Context, c Case, stored row) error {
	record := &stored.Value
	if q.inDoubt(*record, callsPerUpdate, q.FindLag) {
		return nil
	}
	err := q.look(ctx, c, record)
	// The close worked though its answer was lost, or it was refused and is no longer wanted.
	if err == nil && record.Closing != nil && (record.Closure != nil || c.heard.State == auditsiftv1.StateActive) {
		if record.Closure != nil {
			record.Closure.Unfixed = record.Closing.Unfixed && len(record.Closure.FixVersions) == 0
		}
		record.arrived(time.Now())
	}
	// News that has waited through an outage gives way to whoever closed the ticket meanwhile.
	if record.Pending != nil && record.Closure != nil && (record.Closure.Declined || record.Pending.Kind != lifecycle.Returned) {
		record.Pending = nil
	}
	if record.Pending == nil && err == nil {
		record.Pending = q.news(c, *record, time.Now())
	}
	if record.Pending == nil || err != nil {
		if record.succeeded(); err != nil {
			record.failed(err)
		}
		_, unsaved := q.desk.Records.Swap(ctx, stored)
		return cmp.Or(err, unsaved)
	}

	news := *record.Pending
	if q.Jira != nil && q.Jira.Close && news.Kind == lifecycle.Stopped {
		record.Closing = &lifecycle.Closure{At: time.Now(), Unfixed: !lifecycle.StoppedByUpgrade(c.heard, q.desk.View.Clusters())}
	}
	if stored, err = q.intend(ctx, stored); err != nil {
		return err
	}
	call, cancel := q.withinIntent(ctx, stored, callsPerUpdate)
	defer cancel()
	err = q.Notifier.Update(call, record.receipt(), Report{Problem: withTitle(c.heard, news.Told), News: news})
	q.conclude(ctx, stored, func(record *Record) {
		if err != nil {
			record.failed(err)
			record.SentAt, record.InFlight = time.Now(), isUnsure(err)
			return
		}
		closing := record.Closing
		record.arrived(time.Now())
		if q.Jira != nil && news.Kind == lifecycle.Returned {
			record.Closure, record.Sightings = nil, record.Sightings.With(c.heard, nil)
		} else if closing != nil {
			record.Closure = closing
		}
	})
	if err == nil {
		q.log.Info("sent an update", slog.String("problem", c.Id), slog.String("news", string(news.Kind)), slog.String("key", record.Key))
		q.metrics.GetOrCreateCounter(q.metric("updates_total")).Inc()
	}
	return err
}

// startOver has a problem posted anew, as its message is out of the sink's reach now.
func (q *queue) startOver(ctx context.Context, _ Case, stored row) error {
	stored.Value = Record{Sink: q.Name, Ordered: stored.Value.Ordered}
	_, err := q.desk.Records.Swap(ctx, stored)
	return err
}

// look brings a record up to date with what people have done to its ticket.
func (q *queue) look(ctx context.Context, c Case, record *Record) error {
	tickets, isTracker := q.Notifier.(Tracker)
	if !isTracker {
		return nil
	}
	ticket, err := tickets.Inspect(ctx, record.Key)
	if err != nil {
		if errors.Is(err, ErrGone) {
			record.LookedAt = time.Now()
		}
		return err
	}
	if known := record.Closure; known != nil && ticket.Closure != nil {
		const sameClosing = 10 * time.Minute
		ticket.Closure.Unfixed = known.Unfixed && len(ticket.Closure.FixVersions) == 0 && ticket.Closure.At.Sub(known.At).Abs() < sameClosing
		// Not every workflow records when.
		ticket.Closure.At = cmp.Or(ticket.Closure.At, known.At)
	} else if ticket.Closure != nil {
		ticket.Closure.At = cmp.Or(ticket.Closure.At, time.Now())
	}
	record.Key, record.URL, record.Closure, record.LookedAt = ticket.Key, ticket.URL, ticket.Closure, time.Now()
	record.Sightings = record.Sightings.With(c.heard, record.Closure)
	return nil
}

// withTitle gives a withdrawn problem the words that it was known by.
func withTitle(p problem.Problem, told lifecycle.Told) problem.Problem {
	if len(p.Findings) == 0 {
		p.Problem = proto.CloneOf(p.Problem)
		p.Title, p.Severity = told.Title, told.Severity
	}
	return p
}

func (q *queue) editIsDue(c Case, record Record, now time.Time) bool {
	if _, ok := q.Notifier.(Editor); !ok || record.Told == nil {
		return false
	}
	// A withdrawal shows only once it has been announced.
	if c.State == auditsiftv1.StateWithdrawn && record.Told.State != c.State {
		return false
	}
	current := showing(c.heard)
	return current.Standing != record.Shown.Standing ||
		current.Figures != record.Shown.Figures && (record.ToldAt.After(record.ShownAt) && record.ToldAt.Sub(record.CreatedAt) > q.CallTimeout() || now.Sub(record.ShownAt) >= q.notify.Digest)
}

// edit needs no intent, since doing it twice does no harm.
func (q *queue) edit(ctx context.Context, c Case, stored row) error {
	record := &stored.Value
	err := q.Notifier.(Editor).Edit(ctx, record.receipt(), withTitle(c.heard, *record.Told))
	if record.succeeded(); err != nil {
		record.failed(err)
	} else {
		record.Shown, record.ShownAt = showing(c.heard), time.Now()
	}
	_, unsaved := q.desk.Records.Swap(ctx, stored)
	return cmp.Or(err, unsaved)
}
