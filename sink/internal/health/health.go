// Package health says whether the pipeline is working, and removes what is stored
// of a detector. It reads only the store, so it also reports on a detector that is not
// running. Start reading at [Monitor.Status].
package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/bus"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Monitor reports the pipeline's status. It reads the broker only when asked, and at most once
// in cacheLifetime.
type Monitor struct {
	Bus        *bus.Bus
	Dispatcher *delivery.Dispatcher
	Metrics    *metrics.Set

	// mutex guards the part of the status that was last read from the broker.
	mutex    sync.Mutex
	cached   *auditsiftv1.Status
	cachedAt time.Time
}

const cacheLifetime = time.Second

// Status returns the state of the sinks, the clusters, the detectors and the store. If the
// store cannot be read, the result says so in its Error.
func (m *Monitor) Status(ctx context.Context) *auditsiftv1.Status {
	status := m.Dispatcher.Status()
	status.SilentClusters = m.Dispatcher.SilentClusters()
	status.Dropped = map[string]int64{}
	for _, cluster := range m.Dispatcher.View.Clusters() {
		for reason, count := range cluster.Input.GetSkipped() {
			status.Dropped[reason] += count
		}
	}
	if count := m.Metrics.GetOrCreateCounter(tracker.MalformedMetric).Get(); count > 0 {
		status.Dropped["malformed-finding"] = int64(count)
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	if time.Since(m.cachedAt) > cacheLifetime {
		m.cached = new(auditsiftv1.Status)
		if err := m.readStore(ctx, m.cached); err != nil {
			m.cached = &auditsiftv1.Status{Error: "cannot read the store: " + err.Error()}
		}
		m.cachedAt = time.Now()
	}
	proto.Merge(status, m.cached)
	return status
}

// readStore fills in the size of the store and the progress of each detector.
func (m *Monitor) readStore(ctx context.Context, status *auditsiftv1.Status) error {
	ctx, cancel := context.WithTimeout(ctx, bus.CallTimeout)
	defer cancel()
	if err := m.Bus.CheckConnected(); err != nil {
		return err
	}
	checkpoints, err := bus.Entries(ctx, m.Bus.Checkpoints)
	if err != nil {
		return err
	}
	stream, err := m.Bus.EventsState(ctx)
	if err != nil {
		return err
	}
	status.StoreBytes = int64(stream.State.Bytes)
	status.StoreLimit = max(0, stream.Config.MaxBytes)
	status.Detectors, err = m.detectorStatuses(ctx, checkpoints, stream.State)
	return err
}

// shardPosition is how far a detector has read in one shard of the events stream.
type shardPosition struct {
	shard    int
	position uint64
}

// detectorStatuses returns each detector's status, sorted by name. A detector is as far
// behind as its slowest shard.
func (m *Monitor) detectorStatuses(
	ctx context.Context, checkpoints map[string][]byte, events jetstream.StreamState,
) ([]*auditsiftv1.DetectorStatus, error) {
	// Detectors that share a process are at the same position, so few lags need a request.
	lags := map[shardPosition]int64{}
	byName := map[string]*auditsiftv1.DetectorStatus{}
	for key, value := range checkpoints {
		name, shardText, _ := strings.Cut(key, ".")
		shard, keyErr := strconv.Atoi(shardText)
		var progress bus.Progress
		valueErr := json.Unmarshal(value, &progress)
		if keyErr != nil || valueErr != nil {
			continue
		}
		at := shardPosition{shard, max(progress.Position, progress.Covered)}
		if _, known := lags[at]; !known && at.position < events.LastSeq {
			lag, err := m.lagSeconds(ctx, at)
			if err != nil {
				return nil, err
			}
			lags[at] = lag
		}
		// A detector that is not running cannot count the batches that expire meanwhile.
		next := at.position + 1
		expiredUnread := max(events.FirstSeq, next) - next

		detector := cmp.Or(byName[name], &auditsiftv1.DetectorStatus{Name: name})
		detector.LagSeconds = max(detector.LagSeconds, lags[at])
		detector.MissedBatches = max(detector.MissedBatches, int64(progress.Missed+expiredUnread))
		detector.MissedRecently = detector.MissedRecently || expiredUnread > 0 || time.Since(progress.MissedAt) < 24*time.Hour
		byName[name] = detector
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *auditsiftv1.DetectorStatus) int { return strings.Compare(a.Name, b.Name) }), nil
}

// lagSeconds returns the age of the shard's first batch after a position, or 0 if there is none.
func (m *Monitor) lagSeconds(ctx context.Context, at shardPosition) (int64, error) {
	next, err := m.Bus.Events.GetMsg(ctx, at.position+1, jetstream.WithGetMsgSubject(subject.Shard(at.shard)))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return max(0, int64(time.Since(next.Time).Seconds())), nil
}
