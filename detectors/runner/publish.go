package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// publishScope says which clusters' changes are published.
type publishScope int

const (
	// allChanges is every cluster that has an unpublished verdict.
	allChanges publishScope = iota
	// onlyNewFindings is the clusters that have a new finding.
	onlyNewFindings
)

// publishChanges announces each new finding, and only then publishes. No finding is
// therefore ever out that a restart, or the shard's next owner, would not know to update
// or withdraw.
func (w *worker) publishChanges(ctx context.Context, scope publishScope) error {
	started := time.Now()
	for _, c := range w.claims {
		if err := w.announce(ctx, c); err != nil {
			return fmt.Errorf("saving %s: %w", c.Name, err)
		}
	}
	due := w.clustersToPublish(scope)
	for cluster, claims := range due {
		if err := w.publishCluster(ctx, cluster, claims); err != nil {
			return err
		}
	}
	if len(due) > 0 && scope == allChanges {
		w.nextPublish = publishPacing.nextRun(time.Since(started))
	}
	return nil
}

// clustersToPublish returns each cluster in the scope, with the claims that have an
// unpublished verdict on it. A cluster's record speaks for all its detectors, so one
// detector's new finding takes the other detectors' changes along.
func (w *worker) clustersToPublish(scope publishScope) map[string][]*claim {
	changed := map[string][]*claim{}
	hasNewFinding := map[string]bool{}
	for _, c := range w.claims {
		for cluster, state := range c.clusters {
			if !state.needsPublishing {
				continue
			}
			changed[cluster] = append(changed[cluster], c)
			if state.hasNewFinding {
				hasNewFinding[cluster] = true
			}
		}
	}
	if scope == onlyNewFindings {
		maps.DeleteFunc(changed, func(cluster string, _ []*claim) bool { return !hasNewFinding[cluster] })
	}
	return changed
}

// publishCluster sends the claims' findings on a cluster, and then updates the cluster's record.
func (w *worker) publishCluster(ctx context.Context, cluster string, claims []*claim) error {
	for _, c := range claims {
		if err := w.publishVerdict(ctx, c, cluster); err != nil {
			return fmt.Errorf("publishing a finding of %s: %w", c.Name, err)
		}
	}
	update := func(old []byte) []byte { return updateClusterRecord(old, cluster, claims) }
	if err := bus.Modify(ctx, w.Bus.Clusters, subject.Escape(cluster), update); err != nil {
		return fmt.Errorf("recording the cluster %q: %w", cluster, err)
	}
	return nil
}

// publishVerdict sends the findings that have changed, and withdraws the announced
// findings that the verdict no longer holds. An incomplete verdict withdraws nothing.
func (w *worker) publishVerdict(ctx context.Context, c *claim, cluster string) error {
	state := c.clusters[cluster]
	inVerdict := map[string]bool{}
	for _, f := range state.verdict.Findings {
		inVerdict[f.Id] = true
		hash := xxh3.Hash(wire.MarshalJSON(f))
		if state.publishedHashes[f.Id] == hash {
			continue
		}
		if err := w.publishFinding(ctx, f, state.findingRevision()); err != nil {
			return err
		}
		state.publishedHashes[f.Id] = hash
	}
	for id, component := range state.Announced {
		if inVerdict[id] || state.verdict.Incomplete {
			continue
		}
		withdrawal := finding.Withdrawal(cluster, c.Name, component, state.Templates[id])
		if err := w.publishFinding(ctx, withdrawal, state.findingRevision()); err != nil {
			return err
		}
		delete(state.Announced, id)
		delete(state.Templates, id)
		delete(state.publishedHashes, id)
	}
	state.needsPublishing = false
	state.hasNewFinding = false
	return nil
}

func (w *worker) publishFinding(ctx context.Context, f *auditsiftv1.Finding, revision uint64) error {
	f.Revision = int64(revision)
	payload := wire.MarshalJSON(f)
	// Only absurdly long names make a finding this large, but a finding that the broker
	// refused would stop its shard for good.
	if int64(len(payload)) > w.Bus.Conn.MaxPayload()/2 {
		dropDetails(f)
		payload = wire.MarshalJSON(f)
	}
	if _, err := w.Bus.JetStream.Publish(ctx, subject.Findings(f.Cluster, f.Detector), payload); err != nil {
		return err
	}
	w.Metrics.GetOrCreateCounter(`auditsift_detect_findings_published_total{detector="` + f.Detector + `"}`).Inc()
	return nil
}

// dropDetails removes the parts of a finding that can be large.
func dropDetails(f *auditsiftv1.Finding) {
	f.UnlistedTargets += int64(len(f.Targets))
	f.UnlistedCount += f.Count
	f.Targets = nil
	f.Reproduce = ""
	f.Evidence = nil
}

// updateClusterRecord merges what the claims know of a cluster into its stored record.
// Processes that run other detectors write the same record.
func updateClusterRecord(old []byte, name string, claims []*claim) []byte {
	record := new(auditsiftv1.Cluster)
	_ = wire.UnmarshalJSON(old, record) // A record that is missing or damaged is built again.
	record.Name = name
	for _, c := range claims {
		c.clusters[name].mergeInto(record, c.Name)
	}
	record.Detectors = slices.Compact(slices.Sorted(slices.Values(record.Detectors)))
	slices.SortStableFunc(record.BlindSpots, func(a, b *auditsiftv1.BlindSpot) int { return strings.Compare(a.Detector, b.Detector) })
	return wire.MarshalJSON(record)
}

func (s *clusterState) mergeInto(record *auditsiftv1.Cluster, detectorName string) {
	seen := s.Cluster()
	// The latest facts come from the detector that has read furthest. A state that has
	// seen no batch since it started over knows nothing of its cluster.
	if s.Position > 0 && int64(s.Position) >= record.Revision {
		record.Revision = int64(s.Position)
		record.Labels = seen.Labels
		record.LastEvent = seen.LastEvent
		record.LastArrival = timestamppb.New(s.ArrivedAt)
		record.Finished = s.EndOfInput
	}
	// The totals come from the detector that has seen most. One that was added late has
	// missed what the stream no longer held.
	if s.Input.Events+s.Input.LogLines >= record.Input.GetEvents()+record.Input.GetLogLines() {
		record.Input = s.Input
		record.FirstEvent = seen.FirstEvent
	}
	record.Detectors = append(record.Detectors, detectorName)
	record.BlindSpots = slices.DeleteFunc(record.BlindSpots, func(spot *auditsiftv1.BlindSpot) bool { return spot.Detector == detectorName })
	record.BlindSpots = append(record.BlindSpots, s.verdict.BlindSpots...)
}
