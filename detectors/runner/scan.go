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

// Scanner runs detectors over a recording, with no broker. Call [Scanner.Add] for each
// batch, and then [Scanner.Finish].
type Scanner struct {
	// NoCopies promises that no event is added twice, which holds for the events of one
	// recording. The detectors then skip their search for duplicates. The default is to search.
	NoCopies bool

	engine *engine.Engine
	// clusters holds each cluster's states, in the order of the engine's detectors.
	clusters map[string][]*engine.DetectorState
}

// NewScanner returns a Scanner for at least one detector. It fails if the config does
// not suit the detectors.
func NewScanner(all []*detectors.Detector, settings config.Config) (*Scanner, error) {
	configured, err := engine.New(all, settings)
	return &Scanner{engine: configured, clusters: map[string][]*engine.DetectorState{}}, err
}

// Add hands a cluster's next batch to every detector, using all cores.
func (s *Scanner) Add(cluster string, next *auditsiftv1.Batch) {
	if s.clusters[cluster] == nil {
		for _, detector := range s.engine.Detectors {
			s.clusters[cluster] = append(s.clusters[cluster], detector.NewDetectorState(cluster))
		}
	}
	states := s.clusters[cluster]
	prepared := s.engine.Prepare(next, s.NoCopies)

	// Each goroutine takes the next state that no other has taken, until none is left.
	var taken atomic.Int32
	var goroutines sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(states)) {
		goroutines.Go(func() {
			for {
				index := int(taken.Add(1)) - 1
				if index >= len(states) {
					return
				}
				states[index].Observe(prepared)
			}
		})
	}
	goroutines.Wait()
}

// Finish takes the input to be complete, and returns what the detectors found.
func (s *Scanner) Finish() report.Scan {
	result := report.Scan{Input: new(auditsiftv1.Input)}
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		s.finishCluster(s.clusters[name], &result)
	}
	result.Findings = finding.Visible(result.Findings)
	for _, f := range result.Findings {
		f.Revision = 1
	}
	result.Problems = problem.Group(result.Findings, result.Clusters)
	return result
}

// finishCluster adds the verdicts of one cluster's states to the result.
func (s *Scanner) finishCluster(states []*engine.DetectorState, result *report.Scan) {
	cluster := states[0].Cluster()
	for i, state := range states {
		state.Settle()
		verdict := state.Judge()
		result.Findings = append(result.Findings, verdict.Findings...)
		for _, exempted := range state.Exempted(verdict) {
			result.Exempted = append(result.Exempted, report.Exempted(exempted))
		}
		cluster.Detectors = append(cluster.Detectors, s.engine.Detectors[i].Name)
		cluster.BlindSpots = append(cluster.BlindSpots, verdict.BlindSpots...)
	}
	wire.AddInput(result.Input, cluster.Input)
	result.Clusters = append(result.Clusters, cluster)
	result.BlindSpots = append(result.BlindSpots, cluster.BlindSpots...)
}
