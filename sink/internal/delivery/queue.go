package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

const (
	pollInterval = 250 * time.Millisecond
	// A problem that keeps changing goes ahead after this many times Gather.
	longestGather = 10
	// A finding can be withdrawn for a moment, and the rest of an outage takes minutes to show.
	withdrawalGather, outageGather = 20, 40
	headStart                      = 5 * time.Second
	longestRefusalPause            = 30 * time.Second
	longestPause                   = 15 * time.Second
)

// queue is one sink's memory of the problems that it has yet to act on.
type queue struct {
	Sink
	desk                    *Desk
	notify                  config.Notify
	log                     *slog.Logger
	metrics                 *metrics.Set
	waiting                 map[string]*waiting
	started, noNoticeBefore time.Time
	// silentOn names problems to leave alone.
	silentOn func(Case) bool
}

type waiting struct {
	since, changedAt time.Time
	figures          shown
	// notBefore and pause keep one refused problem from starving the others.
	notBefore time.Time
	pause     retry.Backoff
	// unfiled is set if the problem is neither delivered nor refused.
	unfiled bool
}

func (w *waiting) goesBefore(other *waiting) bool {
	if w.unfiled != other.unfiled {
		return w.unfiled
	}
	return w.notBefore.Before(other.notBefore)
}

func (d *Desk) newQueue(to Sink, log *slog.Logger, set *metrics.Set) *queue {
	return &queue{
		Sink: to, desk: d, notify: d.Config.Notify.WithDefaults(), log: log.With(slog.String("sink", to.Name)), metrics: set,
		started: time.Now(), silentOn: func(Case) bool { return false },
	}
}

// Run delivers to one sink until the context ends, and finishes the call in hand.
func (d *Desk) Run(ctx context.Context, to Sink, log *slog.Logger, set *metrics.Set) {
	q := d.newQueue(to, log, set)
	q.run(ctx, func(error) bool { return false })
}

// run ends early if done says so, which is asked after each step and each idle look.
func (q *queue) run(ctx context.Context, done func(error) bool) {
	draining, cancel := service.Draining(ctx)
	defer cancel()
	outage, lastCause := retry.Backoff{Longest: longestPause}, ""
	var err error
	for rest := time.Duration(0); retry.Sleep(ctx, rest) && ctx.Err() == nil; {
		step := q.next(time.Now())
		if err, rest = nil, pollInterval; step != nil {
			// Losing a record to another replica is no failure of the sink.
			if err, rest = step(draining), q.Pace; errors.Is(err, bus.ErrChanged) {
				err = nil
			}
		}
		if done(err) {
			return
		}
		if err == nil {
			if step != nil {
				outage.Reset()
			}
			continue
		}
		failure, _ := errors.AsType[*remote.Failure](err)
		if !concernsOneProblem(err) {
			rest = max(rest, outage.Next())
		}
		if failure != nil && failure.RetryAfter > 0 {
			rest = max(rest, failure.RetryAfter)
			q.sharePause(draining, failure.RetryAfter)
		}
		q.metrics.GetOrCreateCounter(q.metric("failures_total")).Inc()
		if err.Error() != lastCause {
			lastCause = err.Error()
			q.log.Warn("a call failed; it will be tried until it succeeds", slog.String("cause", lastCause), slog.String("remedy", cmp.Or(failure, new(remote.Failure)).Remedy))
		}
	}
}

// concernsOneProblem tells a refusal of what was sent from one of the sender.
func concernsOneProblem(err error) bool {
	failure, ok := errors.AsType[*remote.Failure](err)
	return ok && failure.Remedy != "" && failure.Status != http.StatusUnauthorized && failure.Status != http.StatusOK
}

// sharePause makes other replicas, and this one after a restart, honour a Retry-After.
func (q *queue) sharePause(ctx context.Context, pause time.Duration) {
	err := q.desk.Records.Modify(ctx, recordKey(pauseKey, q.Name), func(stored *row) {
		stored.Exists, stored.Value.SentAt = true, time.Now().Add(pause)
	})
	if err != nil {
		q.log.Warn("cannot tell other replicas of a Retry-After", slog.Any("cause", err))
	}
}

func (q *queue) metric(name string) string {
	return fmt.Sprintf(`auditsift_sink_%s{sink=%q}`, name, subject.Escape(q.Name))
}

// Measure registers a sink's gauges. They are read from the records, so every replica agrees.
func (d *Desk) Measure(of Sink, set *metrics.Set) {
	q := queue{Sink: of}
	set.NewGauge(q.metric("pending_problems"), func() float64 { return float64(d.sinkStatus(of).Pending) })
	set.NewGauge(q.metric("queued_problems"), func() float64 { return float64(d.sinkStatus(of).Queued) })
	set.NewGauge(q.metric("held_problems"), func() float64 { return float64(d.sinkStatus(of).Held) })
	set.NewGauge(q.metric("refused"), func() float64 { return float64(min(1, len(d.sinkStatus(of).Remedy))) })
}

// A job is the next thing to do for one problem, once it has gathered.
type job struct {
	do func(context.Context, Case, row) error
	// gather is in multiples of the configured time.
	gather int
}

// next returns the step to take now, if any. Filing goes before updating. Within each, it
// is for the worst problem of those not tried yet, and then for the one that has waited longest.
func (q *queue) next(now time.Time) func(context.Context) error {
	if now.Before(q.desk.Records.Get(recordKey(pauseKey, q.Name)).Value.SentAt) {
		return nil
	}
	var step func(context.Context) error
	var turn *waiting
	before, cases := q.waiting, q.desk.Cases()
	q.waiting = map[string]*waiting{}
	for _, c := range cases {
		if c.Delivery(q.Name) == nil || q.silentOn(c) {
			continue
		}
		stored := q.desk.Records.Get(recordKey(c.Id, q.Name))
		// The case can be a moment older than the record.
		if stored.Value.isDelivered() != (c.Delivery(q.Name).State == auditsiftv1.DeliveryDelivered) {
			continue
		}
		due := q.plan(c, stored.Value, now)
		if due.do == nil {
			continue
		}
		w := cmp.Or(before[c.Id], &waiting{since: now, pause: retry.Backoff{Longest: longestRefusalPause}})
		if figures := showing(c.heard); figures.Figures != w.figures.Figures || w.changedAt.IsZero() {
			w.changedAt, w.figures = now, figures
		}
		q.waiting[c.Id], w.unfiled = w, !stored.Value.isDelivered() && stored.Value.Remedy == ""
		if q.hasGathered(c, due, w, now) && !now.Before(w.notBefore) && (turn == nil || w.goesBefore(turn)) {
			turn, step = w, func(ctx context.Context) error {
				stored.Value.Sink, stored.Exists = q.Name, true
				err := due.do(ctx, c, stored)
				w.notBefore = time.Now().Add(q.pauseAfter(w, stored.Value, err))
				return err
			}
		}
	}
	if notice := q.notice(now); notice != nil && (turn == nil || !turn.notBefore.IsZero()) {
		return notice
	}
	return step
}

// pauseAfter grows only with failures, so that waiting out a doubt does not put off the call that follows it.
func (q *queue) pauseAfter(w *waiting, before Record, err error) time.Duration {
	const looksInDoubt = 10
	switch {
	case err != nil:
		return max(time.Second, w.pause.Next())
	case before.InFlight:
		return min(max(time.Second, q.FindLag/looksInDoubt), longestRefusalPause)
	}
	return time.Second
}

// hasGathered lets a problem come to rest first, so that what is said of a
// recording being replayed, or of several clusters at once, is the whole of it.
func (q *queue) hasGathered(c Case, due job, w *waiting, now time.Time) bool {
	if due.gather == 0 {
		return true
	}
	gathered := max(now.Sub(w.changedAt)-time.Duration(due.gather)*q.notify.Gather, now.Sub(w.since)-time.Duration(max(due.gather, longestGather))*q.notify.Gather)
	ticketOnItsWay := q.Jira == nil && slices.ContainsFunc(q.desk.Sinks, func(other Sink) bool {
		ticket := c.Delivery(other.Name)
		return other.Jira != nil && ticket.GetError() == "" && (ticket.GetState() == auditsiftv1.DeliveryWaiting || ticket.GetState() == auditsiftv1.DeliverySending)
	})
	return gathered >= 0 && (gathered >= headStart || !ticketOnItsWay)
}

// plan returns the zero job if there is nothing to do.
func (q *queue) plan(c Case, record Record, now time.Time) job {
	switch c.Delivery(q.Name).State {
	case auditsiftv1.DeliveryWaiting:
		if record.Ordered {
			return job{do: q.create}
		} else if c.MayBeOutage {
			return job{q.create, outageGather}
		}
		return job{q.create, 1}
	case auditsiftv1.DeliveryFailed, auditsiftv1.DeliverySending:
		return job{do: q.create}
	case auditsiftv1.DeliveryDelivered:
		return q.planUpdate(c, record, now)
	}
	return job{}
}

// inDoubt reports whether an earlier call may yet turn out to have worked. One with
// no error on record may still be under way in another process.
func (q *queue) inDoubt(record Record, calls int, lag time.Duration) bool {
	if record.Error == "" {
		lag += time.Duration(calls)*q.CallTimeout() + bus.CallTimeout
	}
	return record.InFlight && time.Since(record.SentAt) < lag
}

// intend stores that a call is about to be made, by compare-and-set, so that neither
// a replica nor this process after a crash makes it while this one may work.
func (q *queue) intend(ctx context.Context, stored row) (row, error) {
	stored.Value.succeeded()
	stored.Value.InFlight, stored.Value.SentAt = true, time.Now()
	return q.desk.Records.Swap(ctx, stored)
}

// withinIntent ends when others stop waiting for the call, so that a process which
// was paused after it stored its intent does not make the call late.
func (q *queue) withinIntent(ctx context.Context, intended row, calls int) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, intended.Value.SentAt.Add(time.Duration(calls)*q.CallTimeout()+bus.CallTimeout))
}

// conclude holds on to an outcome through a broker outage, as it is the only record
// of it. It gives way to a link that someone made meanwhile.
func (q *queue) conclude(ctx context.Context, intended row, outcome func(*Record)) {
	retry.Forever(ctx, q.log, func() error {
		return q.desk.Records.Modify(ctx, intended.Key, func(stored *row) {
			if !stored.Value.isDelivered() || stored.Value.Key == intended.Value.Key && intended.Value.isDelivered() {
				stored.Value.Sink, stored.Exists = q.Name, true
				outcome(&stored.Value)
			}
		})
	})
}

func isUnsure(err error) bool {
	failure, ok := errors.AsType[*remote.Failure](err)
	return ok && failure.Unsure
}
