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

// View is the fleet's findings and clusters in memory. What it returns is shared,
// and must not be changed. The zero View is empty.
type View struct {
	mutex    sync.Mutex
	findings map[string]tracked
	clusters map[string]*auditsiftv1.Cluster
	// fleet is nil when it has to be worked out again.
	fleet *Fleet
	// changes counts the edits of findings and clusters.
	changes uint64

	// grouping is held while a fleet is worked out, and guards what follows.
	grouping sync.Mutex
	// latest has all the changes up to latestAt.
	latest     *Fleet
	latestAt   uint64
	restsUntil time.Time
}

// Fleet is a view at one moment.
type Fleet struct {
	// Findings are those that are shown, worst first.
	Findings []*auditsiftv1.Finding
	Problems []problem.Problem
	// Clusters are by name.
	Clusters []*auditsiftv1.Cluster
	// Retired are the problems that have findings, none of which stands on its own:
	// each was withdrawn or is part of another problem.
	Retired []problem.Problem
}

// ViewOf holds the result of a scan.
func ViewOf(findings []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster) *View {
	return &View{fleet: newFleet(findings, clusters)}
}

// Fleet has every change from before the call. It returns the same value for as long as
// nothing changes.
//
// A large fleet never stops changing, and takes long to group. So that holds up no change,
// callers who wait share the next result, and a rest keeps it to a third of a core.
func (v *View) Fleet() *Fleet {
	v.mutex.Lock()
	fleet, wanted := v.fleet, v.changes
	if v.mutex.Unlock(); fleet != nil {
		return fleet
	}
	v.grouping.Lock()
	defer v.grouping.Unlock()
	if v.latest != nil && v.latestAt >= wanted {
		return v.latest
	}
	time.Sleep(time.Until(v.restsUntil))
	started := time.Now()
	findings, clusters, changes := v.contents()
	v.latest, v.latestAt = newFleet(findings, clusters), changes
	const longestRest = time.Second / 2
	v.restsUntil = time.Now().Add(min(2*time.Since(started), longestRest))
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.changes == changes {
		v.fleet = v.latest
	}
	return v.latest
}

func (v *View) contents() (findings []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster, changes uint64) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, known := range v.findings {
		findings = append(findings, known.asOf(v.clusters))
	}
	return findings, v.clustersByName(), v.changes
}

// Clusters are the Fleet's, without the wait for its problems.
func (v *View) Clusters() []*auditsiftv1.Cluster {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.fleet != nil {
		return v.fleet.Clusters
	}
	return v.clustersByName()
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
			fleet.Retired = append(fleet.Retired, problem.Problem{Problem: &auditsiftv1.Problem{
				Id: f.Fingerprint, Fingerprint: f.Fingerprint, Detector: f.Detector, Component: f.Component, Template: f.Template, State: auditsiftv1.StateWithdrawn,
			}})
		}
	}
	return fleet
}

// ApplyFinding takes an entry of the findings bucket.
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

// decode spares the work for an entry that the view has, as it does each that this process wrote.
func (v *View) decode(id string, value []byte) (tracked, error) {
	v.mutex.Lock()
	known := v.findings[id]
	if v.mutex.Unlock(); known.finding != nil && known.digest == xxh3.Hash(value) {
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

// ApplyCluster takes an entry of the clusters bucket.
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

func (v *View) change(edit func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.findings == nil {
		v.findings, v.clusters = map[string]tracked{}, map[string]*auditsiftv1.Cluster{}
	}
	edit()
	v.fleet, v.changes = nil, v.changes+1
}

// Peek adds the findings stream to the view, and stores and acknowledges nothing.
// It calls caughtUp whenever it has read all that there is.
func (v *View) Peek(ctx context.Context, findings jetstream.Stream, caughtUp func()) error {
	consumer, err := findings.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	if info, err := findings.Info(ctx); err != nil {
		return err
	} else if info.State.Msgs == 0 {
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
