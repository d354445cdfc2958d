package tracker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// View holds the fleet's findings and clusters in memory. What its methods return is shared,
// and must not be changed. The zero View is empty.
type View struct {
	// mutex guards the fields down to changes.
	mutex    sync.Mutex
	findings map[string]tracked
	clusters map[string]*auditsiftv1.Cluster
	// fleet is the current Fleet. It is nil when a change has made it stale.
	fleet *Fleet
	// changes counts the edits of findings and clusters.
	changes uint64

	// grouping is held while a Fleet is built, and guards the fields below.
	grouping sync.Mutex
	// latest is the last Fleet that was built. It has all the changes up to latestAt.
	latest           *Fleet
	latestAt         uint64
	noGroupingBefore time.Time
}

// Fleet is the content of a [View] at one moment.
type Fleet struct {
	// Findings are the visible findings, worst first.
	Findings []*auditsiftv1.Finding
	Problems []problem.Problem
	// Clusters are sorted by name.
	Clusters []*auditsiftv1.Cluster
	// Withdrawn are the problems that are no longer reported, because each of their
	// findings was withdrawn or is part of another problem. Their Findings are empty.
	Withdrawn []problem.Problem
}

// ViewOf returns a view whose Fleet and Clusters are the result of a scan. Nothing may be
// applied to it.
func ViewOf(findings []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster) *View {
	return &View{fleet: newFleet(findings, clusters)}
}

// Fleet returns the findings grouped into problems. The result has every change from
// before the call, and is the same pointer for as long as nothing changes.
//
// A large fleet never stops changing, and takes long to group. So grouping blocks no
// change, callers that wait share the next result, and a pause after each grouping keeps
// the work to a third of a core.
func (v *View) Fleet() *Fleet {
	v.mutex.Lock()
	fleet, wanted := v.fleet, v.changes
	v.mutex.Unlock()
	if fleet != nil {
		return fleet
	}
	v.grouping.Lock()
	defer v.grouping.Unlock()
	if v.latest != nil && v.latestAt >= wanted {
		return v.latest
	}
	time.Sleep(time.Until(v.noGroupingBefore))
	started := time.Now()
	findings, clusters, changes := v.snapshot()
	v.latest = newFleet(findings, clusters)
	v.latestAt = changes
	const longestPause = time.Second / 2
	v.noGroupingBefore = time.Now().Add(min(2*time.Since(started), longestPause))
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.changes == changes {
		v.fleet = v.latest
	}
	return v.latest
}

// snapshot returns every finding and cluster, and the number of changes that they include.
func (v *View) snapshot() (findings []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster, changes uint64) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, known := range v.findings {
		findings = append(findings, known.current(v.clusters))
	}
	return findings, v.clustersByName(), v.changes
}

// Clusters returns the same clusters as [View.Fleet], without waiting for problems to be
// grouped.
func (v *View) Clusters() []*auditsiftv1.Cluster {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.fleet != nil {
		return v.fleet.Clusters
	}
	return v.clustersByName()
}

// FindingsOf returns every finding of a detector that has not been withdrawn. Unlike
// [Fleet.Findings], it includes the findings that are hidden because another explains them.
func (v *View) FindingsOf(detector string) []*auditsiftv1.Finding {
	all, _, _ := v.snapshot()
	return slices.DeleteFunc(all, func(f *auditsiftv1.Finding) bool {
		return f.Detector != detector || f.State == auditsiftv1.StateWithdrawn
	})
}

func (v *View) clustersByName() []*auditsiftv1.Cluster {
	return slices.SortedFunc(maps.Values(v.clusters), func(a, b *auditsiftv1.Cluster) int { return strings.Compare(a.Name, b.Name) })
}

func newFleet(all []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster) *Fleet {
	fleet := &Fleet{Findings: finding.Visible(all), Clusters: clusters}
	fleet.Problems = problem.Group(fleet.Findings, clusters)
	seen := map[string]bool{}
	for _, p := range fleet.Problems {
		seen[p.Id] = true
	}
	for _, f := range all {
		if !seen[f.Fingerprint] {
			seen[f.Fingerprint] = true
			fleet.Withdrawn = append(fleet.Withdrawn, problem.Problem{Problem: &auditsiftv1.Problem{
				Id: f.Fingerprint, Fingerprint: f.Fingerprint, Detector: f.Detector,
				Component: f.Component, Template: f.Template, State: auditsiftv1.StateWithdrawn,
			}})
		}
	}
	return fleet
}

// ApplyFinding takes an entry of the findings bucket. An empty value deletes the finding.
func (v *View) ApplyFinding(id string, value []byte, _ uint64) error {
	if len(value) == 0 {
		v.change(func() { delete(v.findings, id) })
		return nil
	}
	next, err := v.decode(id, value)
	if err == nil {
		v.putFinding(next)
	}
	return err
}

// decode reads an entry of the findings bucket. It skips the parsing if the view already has
// that entry, as it has every entry that this process wrote.
func (v *View) decode(id string, value []byte) (tracked, error) {
	v.mutex.Lock()
	known := v.findings[id]
	v.mutex.Unlock()
	if known.finding != nil && known.digest == xxh3.Hash(value) {
		return known, nil
	}
	return decodeTracked(value)
}

func (v *View) putFinding(next tracked) {
	v.change(func() {
		if next.supersedes(v.findings[next.finding.Id]) {
			v.findings[next.finding.Id] = next
		}
	})
}

// ApplyCluster takes an entry of the clusters bucket. An empty value deletes the cluster.
func (v *View) ApplyCluster(key string, value []byte, _ uint64) error {
	if len(value) == 0 {
		v.change(func() { delete(v.clusters, key) })
		return nil
	}
	cluster, err := wire.DecodeJSON[auditsiftv1.Cluster](value)
	if err == nil {
		v.change(func() { v.clusters[key] = cluster })
	}
	return err
}

// change runs an edit under the lock, and marks the Fleet as stale.
func (v *View) change(edit func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.findings == nil {
		v.findings = map[string]tracked{}
		v.clusters = map[string]*auditsiftv1.Cluster{}
	}
	edit()
	v.fleet = nil
	v.changes++
}

// Peek adds the findings stream to the view until the context ends. Unlike [Consume], it
// stores and acknowledges nothing. It calls caughtUp whenever it has read the whole stream.
func (v *View) Peek(ctx context.Context, findings jetstream.Stream, caughtUp func()) error {
	consumer, err := findings.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	info, err := findings.Info(ctx)
	if err != nil {
		return err
	}
	if info.State.Msgs == 0 {
		caughtUp()
	}
	reading, err := consumer.Consume(func(message jetstream.Msg) {
		metadata, err := message.Metadata()
		if err != nil {
			return
		}
		if f, err := parse(message.Subject(), message.Data()); err == nil {
			v.putFinding(tracked{finding: f, sequence: metadata.Sequence.Stream})
		}
		if metadata.NumPending == 0 {
			caughtUp()
		}
	})
	if err != nil {
		return err
	}
	defer reading.Stop()
	<-ctx.Done()
	return nil
}
