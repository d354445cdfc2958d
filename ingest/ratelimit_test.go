package ingest

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// secondsToWait is 0 if the events were taken.
func secondsToWait(l *limiter, cluster string, events int64) int64 {
	_, err := l.take(cluster, events)
	over, _ := errors.AsType[rateLimitError](err)
	return over.waitSeconds()
}

func TestLimiterRefillsAndAllowsOneLargeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(config.RateLimit{EventsPerSecond: 10, Burst: 100})
		expect.Equal(t, "within the burst", secondsToWait(l, "a", 80), 0)
		expect.Equal(t, "past it", secondsToWait(l, "a", 80), 6)
		expect.Equal(t, "more than the burst, from a full bucket", secondsToWait(l, "b", 1000), 0)
		expect.Contains(t, l.check("b"), "again in 91 s")
		<-time.After(6 * time.Second)
		refund, err := l.take("a", 80)
		expect.OK(t, err)
		refund()
		expect.Equal(t, "after a refund", secondsToWait(l, "a", 80), 0)
	})
}

func TestLimiterHasBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(config.RateLimit{EventsPerSecond: 1, Burst: 10})
		for i := range 2 * maxLimitedClusters {
			secondsToWait(l, strconv.Itoa(i), 1)
		}
		expect.Equal(t, "buckets", len(l.fullAt), maxLimitedClusters+1)
		<-time.After(time.Minute)
		expect.OK(t, l.check("new"))
		expect.Equal(t, "buckets later", len(l.fullAt), 0)
	})
}

func TestOneSenderCannotTakeEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, entered := newSlots(6, 4, 2), make(chan struct{}, 100)
		ctx, stop := context.WithCancel(t.Context())
		flood := func(caller string, cluster func(int) string) (inAll int) {
			for i := range 20 {
				go func() {
					release, err := s.acquire(ctx, caller, cluster(i))
					if err == nil {
						entered <- struct{}{}
					}
					<-ctx.Done()
					release()
				}()
			}
			synctest.Wait()
			return len(entered)
		}
		expect.Equal(t, "one cluster", flood("noisy", func(int) string { return "a" }), 2)
		expect.Equal(t, "one credential", flood("noisy", strconv.Itoa), 4)
		expect.Equal(t, "with another", flood("other", func(int) string { return "b" }), 6)
		stop()
		synctest.Wait()
		expect.Equal(t, "left behind", len(s.all)+len(s.byCluster.byName)+len(s.byCaller.byName), 0)
	})
}
