package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// endedAfter is how long after its last occurrence a finding counts as ended. It is
// longer than a loop's longest pause plus the disorder allowed.
const endedAfter = time.Hour

const (
	adviceOnPanic     = "This is a bug in the detector: please report it."
	adviceOnMemoryCap = "Steady loops are still found. A finding whose count may be short is marked undercounted."
)

// Verdict is what one detector reports on one cluster.
type Verdict struct {
	// Findings are worst first, and have no revision yet.
	Findings   []*auditsiftv1.Finding
	BlindSpots []*auditsiftv1.BlindSpot
	// Incomplete is set if the detector panicked while it reported. A finding that is
	// missing from such a verdict may still hold, and must not be withdrawn.
	Incomplete bool
}

// Judge asks the detector for its findings, and adds its blind spots.
func (s *DetectorState) Judge() (verdict Verdict) {
	addBlindSpot := func(reason, advice string) {
		spot := &auditsiftv1.BlindSpot{Detector: s.detector.Name, Cluster: s.cluster, Reason: reason, Advice: advice}
		verdict.BlindSpots = append(verdict.BlindSpots, spot)
	}
	defer func() {
		if cause := recover(); cause != nil {
			verdict.Incomplete = true
			addBlindSpot(fmt.Sprintf("it failed while reporting: %v", cause), adviceOnPanic)
		}
	}()
	if reason, advice := s.unmetNeed(); reason != "" {
		addBlindSpot(reason, advice)
	}
	if s.Panics > 0 {
		addBlindSpot(fmt.Sprintf("it failed on %s: %s", text.Count(s.Panics, "event"), s.PanicCause), adviceOnPanic)
	}

	pass := s.newPass()
	pass.BlindSpot = addBlindSpot
	pass.Exempt = s.detector.exemptions.cover
	pass.Report = func(f *detectors.Finding) {
		if !s.detector.exemptions.coverWhole(f) {
			s.complete(f, pass.Now)
			verdict.Findings = append(verdict.Findings, f)
		}
	}
	pass.Overflowed = func(dropped int64) {
		if dropped > 0 {
			reason := fmt.Sprintf("%s and let go of %s, the least suspect first", problem.MemoryCapReason, text.Count(dropped, "key"))
			addBlindSpot(reason, adviceOnMemoryCap)
		}
	}
	s.State.Report(pass)
	slices.SortFunc(verdict.Findings, finding.Compare)
	return verdict
}

// unmetNeed says how the input falls short of the detector's Need. The reason is empty if it does not.
func (s *DetectorState) unmetNeed() (reason, advice string) {
	need, distribution := s.detector.Need, s.labels()["distribution"]
	switch {
	case need.Distribution != "" && distribution != "" && distribution != need.Distribution:
		return "", ""
	case s.NeedMissed > 0:
		missed, all := text.Number(s.NeedMissed), text.Number(s.NeedMet+s.NeedMissed)
		return fmt.Sprintf("it needs %s, and %s of %s were not", need.What, missed, all), need.Advice
	case need.Met != nil && s.NeedMet == 0:
		return fmt.Sprintf("it needs %s, and the input has none", need.What), need.Advice
	case s.mayOmit() && !s.OmittedSeen:
		const format = "%s %s, since the audit policy of distribution=%s leaves them out"
		return fmt.Sprintf(format, problem.OmissionReason, need.Omitted.What, distribution), need.Omitted.Advice
	}
	return "", ""
}

// complete fills in the parts of a finding that a detector leaves to the driver.
func (s *DetectorState) complete(f *detectors.Finding, now time.Time) {
	finding.Identify(f, s.cluster, s.detector.Name)
	f.Severity = cmp.Or(f.Severity, s.detector.Severity, auditsiftv1.SeverityWarning)
	f.Labels = s.labelsAt(f.LastSeen)
	f.Waste = estimateWaste(f, &s.Requests)
	f.Reproduce = s.Forms.adapt(f.Reproduce)
	f.State = auditsiftv1.StateActive
	if f.LastSeen != nil && now.Sub(f.LastSeen.AsTime()) > endedAfter {
		f.State = auditsiftv1.StateEnded
	}
}
