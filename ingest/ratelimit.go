package ingest

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/auditsift/auditsift/internal/config"
)

// mostLimitedClusters bounds the limiter's memory, whatever names are made up.
// While so many are tracked, all further ones share one allowance.
const mostLimitedClusters = 50_000

// limiter is a token bucket for each cluster. It is not x/time/rate, which would
// for ever refuse a body with more events than the burst.
type limiter struct {
	config.RateLimit

	mutex sync.Mutex
	// fullAt is when a cluster will have its whole burst again. After that it can be forgotten.
	fullAt  map[string]time.Time
	sweptAt time.Time
}

func newLimiter(limit config.RateLimit) *limiter {
	return &limiter{RateLimit: limit.OrDefault(), fullAt: map[string]time.Time{}}
}

// overLimit says how long a sender must wait at least.
type overLimit struct {
	wait  time.Duration
	limit config.RateLimit
}

func (o overLimit) Error() string {
	return fmt.Sprintf("the cluster is over ingest.rateLimit, of %d events a second; send this again in %d s", o.limit.EventsPerSecond, o.seconds())
}

func (o overLimit) seconds() int64 { return int64((o.wait + time.Second - 1) / time.Second) }

// take spends events of a cluster's allowance, or fails with [overLimit] and spends
// nothing. More than the burst is taken from a full bucket, and leaves a debt.
func (l *limiter) take(cluster string, events int64) (refund func(), err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	key := l.keyOf(cluster, now)
	if err := l.allows(key, events, now); err != nil {
		return nil, err
	}
	l.fullAt[key] = now.Add(l.untilFull(key, now) + l.timeFor(events))
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if at, tracked := l.fullAt[key]; tracked {
			l.fullAt[key] = at.Add(-l.timeFor(events))
		}
	}, nil
}

// check fails if not even one event would be taken.
func (l *limiter) check(cluster string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	return l.allows(l.keyOf(cluster, now), 1, now)
}

func (l *limiter) allows(key string, events int64, now time.Time) error {
	if wait := l.untilFull(key, now) - l.timeFor(max(0, int64(l.Burst)-events)); wait > 0 {
		return overLimit{wait, l.RateLimit}
	}
	return nil
}

func (l *limiter) untilFull(key string, now time.Time) time.Duration {
	return max(0, l.fullAt[key].Sub(now))
}

func (l *limiter) timeFor(events int64) time.Duration {
	return time.Duration(events) * time.Second / time.Duration(l.EventsPerSecond)
}

func (l *limiter) keyOf(cluster string, now time.Time) string {
	if now.Sub(l.sweptAt) >= time.Second {
		maps.DeleteFunc(l.fullAt, func(_ string, at time.Time) bool { return !at.After(now) })
		l.sweptAt = now
	}
	if _, tracked := l.fullAt[cluster]; tracked || len(l.fullAt) < mostLimitedClusters {
		return cluster
	}
	return ""
}
