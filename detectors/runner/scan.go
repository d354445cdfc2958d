// Package runner holds the two drivers of detectors: [Scanner] for a recording,
// and [Service] for the events stream.
//
// What it exports is the auditsift command's wiring. Its options are internal
// types; to run a detector in a test, use package detectortest.
package runner

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Scanner judges a recording with no broker.
type Scanner struct {
	// NoCopies spares the search for events that come twice, which those of one recording never do.
	NoCopies bool

	engine   *engine.Engine
	clusters map[string][]*engine.Unit
}

// NewScanner fails if the config does not suit the detectors. There must be at least one.
func NewScanner(all []*detectors.Detector, settings config.Config) (*Scanner, error) {
	configured, err := engine.New(all, settings)
	return &Scanner{engine: configured, clusters: map[string][]*engine.Unit{}}, err
}

// Add judges a cluster's next batch.
func (s *Scanner) Add(cluster string, next *auditsiftv1.Batch) {
	if s.clusters[cluster] == nil {
		for _, detector := range s.engine.Detectors {
			s.clusters[cluster] = append(s.clusters[cluster], detector.NewUnit(cluster))
		}
	}
	prepared := s.engine.Prepare(next, s.NoCopies)
	var taken atomic.Int32
	var cores sync.WaitGroup
	for units, i := s.clusters[cluster], 0; i < min(runtime.GOMAXPROCS(0), len(units)); i++ {
		cores.Go(func() {
			for index := int(taken.Add(1)) - 1; index < len(units); index = int(taken.Add(1)) - 1 {
				units[index].Observe(prepared)
			}
		})
	}
	cores.Wait()
}

// Finish takes the input to be complete.
func (s *Scanner) Finish() report.Scan {
	result := report.Scan{Input: new(auditsiftv1.Input)}
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		cluster := s.clusters[name][0].Cluster()
		for i, unit := range s.clusters[name] {
			unit.Settle()
			verdict := unit.Judge()
			result.Findings = append(result.Findings, verdict.Findings...)
			result.Exempted = append(result.Exempted, unit.Exempted(verdict)...)
			cluster.Detectors, cluster.BlindSpots = append(cluster.Detectors, s.engine.Detectors[i].Name), append(cluster.BlindSpots, verdict.BlindSpots...)
		}
		wire.AddInput(result.Input, cluster.Input)
		result.Clusters, result.BlindSpots = append(result.Clusters, cluster), append(result.BlindSpots, cluster.BlindSpots...)
	}
	result.Findings = finding.Visible(result.Findings)
	for _, f := range result.Findings {
		f.Revision = 1
	}
	result.Problems = problem.Group(result.Findings, result.Clusters)
	return result
}
