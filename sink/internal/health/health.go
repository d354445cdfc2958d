// Package health says whether the pipeline is working, from the store alone. So
// it also tells of a detector that is not running.
package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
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

// Monitor reads the broker when asked, and at most once in freshFor.
type Monitor struct {
	Bus     *bus.Bus
	Desk    *delivery.Desk
	Metrics *metrics.Set

	mutex  sync.Mutex
	read   *auditsiftv1.Status
	readAt time.Time
}

const freshFor = time.Second

// Status is the sinks', the clusters' and the detectors'.
func (m *Monitor) Status(ctx context.Context) *auditsiftv1.Status {
	status := m.Desk.Status()
	status.SilentClusters, status.Dropped = m.Desk.SilentClusters(), map[string]int64{}
	for _, cluster := range m.Desk.View.Clusters() {
		for reason, count := range cluster.Input.GetSkipped() {
			status.Dropped[reason] += count
		}
	}
	if count := m.Metrics.GetOrCreateCounter(tracker.MalformedMetric).Get(); count > 0 {
		status.Dropped["malformed-finding"] = int64(count)
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	if time.Since(m.readAt) > freshFor {
		m.read = new(auditsiftv1.Status)
		if err := m.readStore(ctx, m.read); err != nil {
			m.read = &auditsiftv1.Status{Error: "cannot read the store: " + err.Error()}
		}
		m.readAt = time.Now()
	}
	proto.Merge(status, m.read)
	return status
}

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
	status.StoreBytes, status.StoreLimit = int64(stream.State.Bytes), max(0, stream.Config.MaxBytes)

	type place struct {
		shard    int
		position uint64
	}
	lags, byName := map[place]int64{}, map[string]*auditsiftv1.DetectorStatus{}
	for key, value := range checkpoints {
		var progress bus.Progress
		name, shardText, _ := strings.Cut(key, ".")
		shard, err := strconv.Atoi(shardText)
		if err != nil || json.Unmarshal(value, &progress) != nil {
			continue
		}
		// Detectors that share a process are at the same place, so this asks little.
		at := place{shard, max(progress.Position, progress.Covered)}
		if _, known := lags[at]; !known && at.position < stream.State.LastSeq {
			next, err := m.Bus.Events.GetMsg(ctx, at.position+1, jetstream.WithGetMsgSubject(subject.Shard(shard)))
			if lags[at] = 0; err == nil {
				lags[at] = max(0, int64(time.Since(next.Time).Seconds()))
			} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
				return err
			}
		}
		// A detector that is not running cannot count what expires meanwhile.
		missed := progress.Missed + max(stream.State.FirstSeq, at.position+1) - (at.position + 1)
		detector := cmp.Or(byName[name], &auditsiftv1.DetectorStatus{Name: name})
		detector.LagSeconds, detector.MissedBatches = max(detector.LagSeconds, lags[at]), max(detector.MissedBatches, int64(missed))
		detector.MissedRecently = detector.MissedRecently || missed > progress.Missed || time.Since(progress.MissedAt) < 24*time.Hour
		byName[name] = detector
	}
	status.Detectors = slices.SortedFunc(maps.Values(byName), func(a, b *auditsiftv1.DetectorStatus) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// Measure adds the status to the metrics, as of each scrape.
func (m *Monitor) Measure() {
	m.Metrics.RegisterMetricsWriter(func(w io.Writer) {
		status := m.Status(context.Background())
		gauge := func(name, label, value string, number float64) {
			value = labelEscapes.Replace(value)
			metrics.WriteGaugeFloat64(w, "auditsift_"+name+"{"+label+`="`+value+`"}`, number)
		}
		clusters := m.Desk.View.Clusters()
		// These two name no cluster, so a scrape with no credential gets them too.
		metrics.WriteGaugeFloat64(w, "auditsift_clusters", float64(len(clusters)))
		metrics.WriteGaugeFloat64(w, "auditsift_clusters_silent", float64(len(status.SilentClusters)))
		for _, cluster := range clusters {
			_, isSilent := slices.BinarySearch(status.SilentClusters, cluster.Name)
			gauge("cluster_silent", "cluster", cluster.Name, map[bool]float64{true: 1}[isSilent])
			gauge("cluster_last_arrival_seconds", "cluster", cluster.Name, float64(cluster.LastArrival.GetSeconds()))
		}
		for _, detector := range status.Detectors {
			gauge("detector_lag_seconds", "detector", detector.Name, float64(detector.LagSeconds))
			gauge("detector_missed_batches", "detector", detector.Name, float64(detector.MissedBatches))
		}
		if status.StoreLimit > 0 {
			metrics.WriteGaugeFloat64(w, "auditsift_store_used_ratio", float64(status.StoreBytes)/float64(status.StoreLimit))
		}
	})
}

// labelEscapes are all that the exposition format knows, unlike %q.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
