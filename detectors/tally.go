package detectors

import "time"

// CountLoops returns a State that reports the patterns' loops. It is the simplest [Tally]:
// each loop is judged alone, by the thresholds that [Persistence.Thresholds] declares,
// which the detector must have. describe adds the words to each finding.
func CountLoops(settings Settings, describe func(*Finding), patterns ...Pattern) State {
	simple := Tally{Rule: settings.Persistence(), Describe: func(f *Finding, _ []Loop) { describe(f) }}
	for i := range patterns {
		simple.Patterns = append(simple.Patterns, &patterns[i])
	}
	return simple.NewState()
}

// Tally counts requests by the minute, and reports one finding for each
// component, with its count, targets, times, evidence and reproduce command.
type Tally struct {
	// Patterns are tried in order. Stored loops refer to the patterns and their fields by
	// position, so a change to either takes a new [Detector.StateVersion].
	Patterns []*Pattern
	// Rule judges the loops if there is no Judge. With or without a Judge, it decides
	// how many minutes of each loop are kept.
	Rule Persistence
	// Judge returns the loops of a group that are faults. It must depend on nothing
	// but the group. The default is Rule.Each.
	Judge func(Group) []Loop
	// Describe adds the words to a finding: its Title, Actual, Expected and Fix. The
	// loops are the ones that the finding lists, busiest first. Describe is required.
	Describe func(*Finding, []Loop)
	// Explains names other detectors. Their findings on the same callers and objects
	// are effects of this detector's findings, and are hidden behind them.
	Explains []string
	// Wait hides the newest minutes from the Judge until they are this old, or settled.
	// Set it if a verdict rests on something not having happened, or if another detector
	// may yet explain the finding. By default the Judge sees every minute at once.
	Wait time.Duration
	// Ordinary says that the patterns match healthy traffic too. A loop that is not a fault
	// can then be forgotten as soon as it has ended. By default it is kept for six hours.
	Ordinary bool
	// Timeless promises that the Judge uses none of a group's Now, Settled and Waited. A
	// group is then judged only when it has changed, which matters where there are thousands.
	// A Tally with no Judge is always timeless. detectortest.Run checks the promise.
	Timeless bool
}

// NewState returns an empty State, which is a *[TallyState].
func (t Tally) NewState() State {
	if t.Judge == nil {
		t.Judge = func(group Group) []Loop { return t.Rule.Each(group.Loops) }
		t.Timeless = true
	}
	return newTallyState(t)
}
