package engine

import (
	"slices"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/config"
)

// exemptions are the config's exemptions for one detector. They apply only when the
// detector reports, so a change to them needs no replay.
type exemptions []config.Exemption

func exemptionsOf(detector string, settings config.Config) exemptions {
	return slices.DeleteFunc(slices.Clone(settings.Exemptions), func(e config.Exemption) bool { return !e.AppliesTo(detector) })
}

// cover reports whether a component's requests on a target are exempt. With a nil target,
// it reports whether all of the component's requests are.
func (all exemptions) cover(component string, target *detectors.Target) bool {
	return slices.ContainsFunc(all, func(e config.Exemption) bool { return e.Covers(component, target) })
}

// coverWhole reports whether nothing of a finding is left: its component is exempt, or every target is.
func (all exemptions) coverWhole(f *detectors.Finding) bool {
	if all.cover(f.Component, nil) {
		return true
	}
	if len(f.Targets) == 0 || f.UnlistedTargets != 0 {
		return false
	}
	return !slices.ContainsFunc(f.Targets, func(target *detectors.Target) bool { return !all.cover(f.Component, target) })
}

// reasonsFor returns the different reasons that the user gave for exempting any part of a finding.
func (all exemptions) reasonsFor(f *detectors.Finding) (reasons []string) {
	for _, e := range all {
		covered := func(target *detectors.Target) bool { return e.Covers(f.Component, target) }
		if e.Reason != "" && !slices.Contains(reasons, e.Reason) && (covered(nil) || slices.ContainsFunc(f.Targets, covered)) {
			reasons = append(reasons, e.Reason)
		}
	}
	return reasons
}

// Exempted is what exemptions took from one finding.
type Exempted struct {
	Detector  string
	Component string
	Cluster   string
	// Count is how much the finding's count went down. Unit is what the finding counts.
	Count int64
	Unit  string
	// Whole is set if nothing of the finding is left.
	Whole   bool
	Reasons []string
}

// Exempted returns what exemptions took from a verdict of Judge. It finds out by judging again without them.
func (s *DetectorState) Exempted(verdict Verdict) (taken []Exempted) {
	if len(s.detector.exemptions) == 0 {
		return nil
	}
	countLeft := map[string]int64{}
	for _, f := range verdict.Findings {
		countLeft[f.Id] = f.Count + f.UnlistedCount
	}
	unexempted := *s
	unexempted.detector.exemptions = nil
	for _, f := range unexempted.Judge().Findings {
		left, isReported := countLeft[f.Id]
		count := f.Count + f.UnlistedCount - left
		if count > 0 || !isReported {
			taken = append(taken, Exempted{
				Detector: f.Detector, Component: f.Component, Cluster: f.Cluster,
				Count: count, Unit: f.Unit, Whole: !isReported, Reasons: s.detector.exemptions.reasonsFor(f),
			})
		}
	}
	return taken
}
