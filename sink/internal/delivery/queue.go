package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/retry"
	"github.com/auditsift/auditsift/internal/service"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/remote"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

const (
	pollInterval  = 250 * time.Millisecond
	defaultGather = 3 * time.Second
	// A problem that keeps changing is filed after this many times Gather.
	longestGather = 10
	headStart     = 5 * time.Second
	longestPause  = 15 * time.Second
)

// queue is one sink's memory of the problems that it has yet to deliver.
type queue struct {
	service.Env
	Sink
	view    *tracker.View
	waiting map[string]*waiting
}

type waiting struct {
	since, changedAt time.Time
	count            int64
	clusters         int
	// notBefore and pause keep one refused problem from starving the others.
	notBefore time.Time
	pause     retry.Backoff
}

// Run delivers to one sink until the context ends, and finishes the call in hand.
func Run(ctx context.Context, env service.Env, view *tracker.View, sink Sink) {
	env.Log = env.Log.With(slog.String("sink", sink.Name))
	q := &queue{Env: env, Sink: sink, view: view}
	draining, cancel := service.Draining(ctx)
	defer cancel()
	outage, lastCause := retry.Backoff{Longest: longestPause}, ""
	for rest := time.Duration(0); retry.Sleep(ctx, rest) && ctx.Err() == nil; {
		problem, turn := q.next(time.Now())
		if turn == nil {
			rest = pollInterval
			continue
		}
		err := q.deliver(draining, problem)
		turn.notBefore = time.Now().Add(max(time.Second, turn.pause.Next()))
		if rest = sink.Pace; err == nil {
			outage.Reset()
			lastCause = ""
			continue
		}
		rest = max(rest, outage.Next())
		if failure, ok := errors.AsType[*remote.Failure](err); ok {
			rest = max(rest, failure.RetryAfter)
		}
		q.Metrics.GetOrCreateCounter(q.metric("failures_total")).Inc()
		if err.Error() != lastCause {
			lastCause = err.Error()
			q.Log.Warn("delivery failed; it will be tried until it succeeds", slog.String("problem", problem.Id), slog.String("cause", lastCause))
		}
	}
}

func (q *queue) metric(name string) string {
	return fmt.Sprintf(`auditsift_sink_%s{sink=%q}`, name, subject.Escape(q.Name))
}

// next returns the problem to try now, if any: the worst of those not tried yet,
// and then the one that has waited longest.
func (q *queue) next(now time.Time) (chosen tracker.Problem, turn *waiting) {
	before := q.waiting
	q.waiting = map[string]*waiting{}
	for _, problem := range q.view.Problems() {
		if finding.Rank(problem.Severity) < finding.Rank(auditsiftv1.SeverityWarning) ||
			problem.Delivery(q.Name).GetState() == auditsiftv1.DeliveryDelivered {
			continue
		}
		w := before[problem.Id]
		if w == nil {
			w = &waiting{since: now, pause: retry.Backoff{Longest: longestPause}}
		}
		if w.count != problem.Count || w.clusters != len(problem.Clusters) {
			w.changedAt, w.count, w.clusters = now, problem.Count, len(problem.Clusters)
		}
		q.waiting[problem.Id] = w
		if q.isDue(problem, w, now) && (turn == nil || w.notBefore.Before(turn.notBefore)) {
			chosen, turn = problem, w
		}
	}
	q.Metrics.GetOrCreateGauge(q.metric("pending_problems"), nil).Set(float64(len(q.waiting)))
	return chosen, turn
}

// isDue lets a new problem gather first, so that the ticket for a recording being
// replayed, or for several clusters at once, tells the whole of it.
func (q *queue) isDue(problem tracker.Problem, w *waiting, now time.Time) bool {
	if problem.Delivery(q.Name) != nil {
		return !now.Before(w.notBefore)
	}
	gather := cmp.Or(q.Config.Notify.Gather, defaultGather)
	gathered := max(now.Sub(w.changedAt)-gather, now.Sub(w.since)-longestGather*gather)
	ticketOnItsWay := slices.ContainsFunc(q.LinksTo, func(sink string) bool {
		ticket := problem.Delivery(sink)
		return ticket.GetState() != auditsiftv1.DeliveryDelivered && ticket.GetError() == ""
	})
	return gathered >= 0 && (gathered >= headStart || !ticketOnItsWay) && !now.Before(w.notBefore)
}
