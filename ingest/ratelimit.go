package ingest

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/auditsift/auditsift/internal/config"
)

// maxLimitedClusters bounds the limiter's memory, whatever cluster names a sender makes up.
// While that many clusters have a bucket, all further clusters share one bucket.
const maxLimitedClusters = 50_000

// limiter is a token bucket for each cluster, with a token for each event. It does not use
// x/time/rate, which would refuse for ever a body that has more events than the burst.
type limiter struct {
	config.RateLimit

	mutex sync.Mutex
	// fullAt holds the time at which each bucket will be full again. A full bucket needs no entry.
	fullAt map[string]time.Time
	// sweptAt is when the full buckets were last deleted from fullAt.
	sweptAt time.Time
}

func newLimiter(limit config.RateLimit) *limiter {
	return &limiter{RateLimit: limit.OrDefault(), fullAt: map[string]time.Time{}}
}

// rateLimitError is the error for a cluster that is over its limit.
type rateLimitError struct {
	// wait is the least time that the sender must wait before it tries again.
	wait  time.Duration
	limit config.RateLimit
}

func (e rateLimitError) Error() string {
	return fmt.Sprintf("the cluster is over ingest.rateLimit, of %d events a second; send this again in %d s",
		e.limit.EventsPerSecond, e.waitSeconds())
}

// waitSeconds returns the wait in seconds, rounded up.
func (e rateLimitError) waitSeconds() int64 { return int64((e.wait + time.Second - 1) / time.Second) }

// take takes tokens for some events from a cluster's bucket, or fails with a [rateLimitError] and takes none.
// A full bucket allows more events than the burst, and is then left in debt. refund puts the tokens back.
func (l *limiter) take(cluster string, events int64) (refund func(), err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	l.sweep(now)
	bucket := l.bucketOf(cluster)
	if err := l.checkBucket(bucket, events, now); err != nil {
		return nil, err
	}
	l.fullAt[bucket] = now.Add(l.untilFull(bucket, now) + l.refillTime(events))
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if fullAt, ok := l.fullAt[bucket]; ok {
			l.fullAt[bucket] = fullAt.Add(-l.refillTime(events))
		}
	}, nil
}

// check fails with a [rateLimitError] if take would refuse even one event. It takes no tokens.
func (l *limiter) check(cluster string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	now := time.Now()
	l.sweep(now)
	return l.checkBucket(l.bucketOf(cluster), 1, now)
}

func (l *limiter) checkBucket(bucket string, events int64, now time.Time) error {
	// The bucket can lack this many tokens and still have enough for the events.
	spareTokens := max(0, int64(l.Burst)-events)
	wait := l.untilFull(bucket, now) - l.refillTime(spareTokens)
	if wait > 0 {
		return rateLimitError{wait: wait, limit: l.RateLimit}
	}
	return nil
}

func (l *limiter) untilFull(bucket string, now time.Time) time.Duration {
	return max(0, l.fullAt[bucket].Sub(now))
}

// refillTime returns how long a bucket takes to gain some tokens.
func (l *limiter) refillTime(tokens int64) time.Duration {
	return time.Duration(tokens) * time.Second / time.Duration(l.EventsPerSecond)
}

// sweep deletes the full buckets, at most once a second.
func (l *limiter) sweep(now time.Time) {
	if now.Sub(l.sweptAt) >= time.Second {
		maps.DeleteFunc(l.fullAt, func(_ string, fullAt time.Time) bool { return !fullAt.After(now) })
		l.sweptAt = now
	}
}

// bucketOf returns a cluster's key in fullAt. That is the cluster's name, or "" for the shared bucket.
func (l *limiter) bucketOf(cluster string) string {
	if _, ok := l.fullAt[cluster]; ok || len(l.fullAt) < maxLimitedClusters {
		return cluster
	}
	return ""
}
