package engine

import (
	"slices"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
)

// exemptions are those of one detector. They apply only when it reports, so a
// change to them needs no replay.
type exemptions []config.Exemption

func exemptionsOf(detector string, settings config.Config) exemptions {
	return slices.DeleteFunc(slices.Clone(settings.Exemptions), func(e config.Exemption) bool { return !e.AppliesTo(detector) })
}

func (all exemptions) cover(component string, target *detectors.Target) bool {
	return slices.ContainsFunc(all, func(e config.Exemption) bool { return e.Covers(component, target) })
}

func (all exemptions) coverWhole(f *detectors.Finding) bool {
	stands := func(target *detectors.Target) bool { return !all.cover(f.Component, target) }
	return all.cover(f.Component, nil) || len(f.Targets) > 0 && f.UnlistedTargets == 0 && !slices.ContainsFunc(f.Targets, stands)
}

func (all exemptions) reasonsFor(f *detectors.Finding) (reasons []string) {
	for _, e := range all {
		covered := func(target *detectors.Target) bool { return e.Covers(f.Component, target) }
		if e.Reason != "" && !slices.Contains(reasons, e.Reason) && (covered(nil) || slices.ContainsFunc(f.Targets, covered)) {
			reasons = append(reasons, e.Reason)
		}
	}
	return reasons
}

// Exempted returns what exemptions took from the unit's verdict, by judging again without them.
func (u *Unit) Exempted(verdict Verdict) (taken []report.Exempted) {
	if len(u.detector.exemptions) == 0 {
		return nil
	}
	left := map[string]int64{}
	for _, f := range verdict.Findings {
		left[f.Id] = f.Count + f.UnlistedCount
	}
	unexempted := *u
	unexempted.detector.exemptions = nil
	for _, f := range unexempted.Judge().Findings {
		rest, stands := left[f.Id]
		if count := f.Count + f.UnlistedCount - rest; count > 0 || !stands {
			taken = append(taken, report.Exempted{
				Detector: f.Detector, Component: f.Component, Cluster: f.Cluster,
				Count: count, Unit: f.Unit, Whole: !stands, Reasons: u.detector.exemptions.reasonsFor(f),
			})
		}
	}
	return taken
}
