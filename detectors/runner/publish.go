package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// publish sends the findings that have changed, and then what is known of their
// clusters. It reports whether there was anything to send.
func (w *worker) publish(ctx context.Context, onlyNews bool) (bool, error) {
	changed, isDue := map[string][]*claim{}, map[string]bool{}
	for _, claimed := range w.claims {
		for cluster, unit := range claimed.clusters {
			if !unit.unpublished {
				continue
			}
			if changed[cluster] = append(changed[cluster], claimed); unit.hasNews || !onlyNews {
				isDue[cluster] = true
			}
		}
	}
	for cluster := range isDue {
		// The cluster's record speaks for all its detectors, so one's news takes the others along.
		claims := changed[cluster]
		for _, claimed := range claims {
			if err := w.publishFindings(ctx, claimed, cluster); err != nil {
				return true, fmt.Errorf("publishing a finding of %s: %w", claimed.Name, err)
			}
		}
		err := bus.Modify(ctx, w.Bus.Clusters, subject.Escape(cluster), func(old []byte) []byte { return mergeCluster(old, cluster, claims) })
		if err != nil {
			return true, fmt.Errorf("recording the cluster %q: %w", cluster, err)
		}
	}
	return len(isDue) > 0, nil
}

func (w *worker) publishFindings(ctx context.Context, claimed *claim, cluster string) error {
	unit := claimed.clusters[cluster]
	standing := map[string]bool{}
	for _, f := range unit.verdict.Findings {
		standing[f.Id] = true
		hash := xxh3.Hash(wire.MarshalJSON(f))
		if unit.published[f.Id] == hash {
			continue
		}
		if err := w.send(ctx, f, unit.revision()); err != nil {
			return err
		}
		unit.published[f.Id] = hash
	}
	for id, component := range unit.Announced {
		if standing[id] || unit.verdict.Incomplete {
			continue
		}
		withdrawal := finding.Withdrawal(cluster, claimed.Name, component, unit.Templates[id])
		if err := w.send(ctx, withdrawal, unit.revision()); err != nil {
			return err
		}
		delete(unit.Announced, id)
		delete(unit.Templates, id)
		delete(unit.published, id)
	}
	unit.unpublished, unit.hasNews = false, false
	return nil
}

func (w *worker) send(ctx context.Context, f *auditsiftv1.Finding, revision uint64) error {
	f.Revision = int64(revision)
	payload := wire.MarshalJSON(f)
	// Only absurd names get here, but a finding that the broker refused would stop
	// its shard for good.
	if int64(len(payload)) > w.Bus.Conn.MaxPayload()/2 {
		f.UnlistedTargets, f.UnlistedCount = f.UnlistedTargets+int64(len(f.Targets)), f.UnlistedCount+f.Count
		f.Targets, f.Reproduce, f.Evidence = nil, "", nil
		payload = wire.MarshalJSON(f)
	}
	if _, err := w.Bus.JetStream.Publish(ctx, subject.Findings(f.Cluster, f.Detector), payload); err != nil {
		return err
	}
	w.Metrics.GetOrCreateCounter(`auditsift_detect_findings_published_total{detector="` + f.Detector + `"}`).Inc()
	return nil
}

// mergeCluster adds this process's detectors to a record that others write too.
func mergeCluster(old []byte, name string, claims []*claim) []byte {
	cluster := new(auditsiftv1.Cluster)
	_ = wire.UnmarshalJSON(old, cluster) // A record that is missing or damaged is built again.
	cluster.Name = name
	for _, claimed := range claims {
		unit := claimed.clusters[name]
		seen := unit.Cluster()
		// A unit that has seen no batch since it started over knows nothing of its cluster.
		if unit.Position > 0 && int64(unit.Position) >= cluster.Revision {
			cluster.Revision, cluster.Labels, cluster.LastEvent = int64(unit.Position), seen.Labels, seen.LastEvent
			cluster.LastArrival, cluster.Finished = timestamppb.New(unit.ArrivedAt), unit.Closed
		}
		// A detector that was added late has missed what the stream no longer held.
		if unit.Input.Events+unit.Input.LogLines >= cluster.Input.GetEvents()+cluster.Input.GetLogLines() {
			cluster.Input, cluster.FirstEvent = unit.Input, seen.FirstEvent
		}
		cluster.Detectors = append(cluster.Detectors, claimed.Name)
		cluster.BlindSpots = slices.DeleteFunc(cluster.BlindSpots, func(spot *auditsiftv1.BlindSpot) bool { return spot.Detector == claimed.Name })
		cluster.BlindSpots = append(cluster.BlindSpots, unit.verdict.BlindSpots...)
	}
	cluster.Detectors = slices.Compact(slices.Sorted(slices.Values(cluster.Detectors)))
	slices.SortStableFunc(cluster.BlindSpots, func(a, b *auditsiftv1.BlindSpot) int { return strings.Compare(a.Detector, b.Detector) })
	return wire.MarshalJSON(cluster)
}
