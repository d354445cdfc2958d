// Package runner holds the two drivers of detectors: [Scanner] for a recording,
// and [Service] for the events stream.
//
// What it exports is the auditsift command's wiring. Its options are internal
// types; to run a detector in a test, use package detectortest.
package runner

import (
	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/batch"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Scanner judges one cluster's recording with no broker.
type Scanner struct {
	engine *engine.Engine
	units  []*engine.Unit
	input  auditsiftv1.Input
}

// NewScanner fails if the config does not suit the detectors.
func NewScanner(all []*detectors.Detector, settings config.Config, cluster string) (*Scanner, error) {
	configured, err := engine.New(all, settings)
	if err != nil {
		return nil, err
	}
	scanner := &Scanner{engine: configured}
	for _, detector := range configured.Detectors {
		scanner.units = append(scanner.units, detector.NewUnit(cluster))
	}
	return scanner, nil
}

// Add judges the next batch.
func (s *Scanner) Add(next *auditsiftv1.Batch) {
	batch.AddInput(&s.input, next.Input)
	prepared := s.engine.Prepare(next)
	for _, unit := range s.units {
		unit.Observe(prepared)
	}
}

// Finish takes the input to be complete.
func (s *Scanner) Finish() report.Scan {
	result := report.Scan{Input: &s.input}
	for _, unit := range s.units {
		unit.Settle()
		verdict := unit.Judge()
		result.Findings = append(result.Findings, verdict.Findings...)
		result.BlindSpots = append(result.BlindSpots, verdict.BlindSpots...)
	}
	result.Findings = finding.Visible(result.Findings)
	for _, f := range result.Findings {
		f.Revision = 1
	}
	return result
}
