// Package leaselost provides the detector lease-lost, which finds components that keep
// losing their leader lease while others keep theirs. The rule is in explain.txt.
//
// It shows how to weigh a few rare log lines with podlog.Journals: observeLine keeps the
// lines, and state.Report judges them.
package leaselost

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is lease-lost.
var Detector = &detectors.Detector{
	Name: "lease-lost",
	Doc:  doc,
	Need: podlog.Need(),
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("minLosses", 3, "losses that no other components shared; one fewer will do in a single pod"),
		detectors.DurationThreshold("wait", 3*time.Minute, "how long a loss waits for those of other components; a scan does not wait"),
	},
	NewState: newState,
}

func newState(settings detectors.Settings) detectors.State {
	s := &state{minLosses: settings.Count("minLosses"), wait: settings.Duration("wait")}
	s.OnLine = s.observeLine
	return s
}

// state has two journals for each component: one of its lost leases, and one of its shutdowns.
type state struct {
	podlog.Journals[record]

	minLosses int
	wait      time.Duration
}

// record is a line about a lost lease, or about a process that was told to stop.
type record struct {
	Instance string `json:"instance,omitempty"`
	// Orderly is set if the process gave the lease up itself.
	Orderly bool `json:"orderly,omitempty"`
}

type entry = detectors.Entry[record]

// shutdowns is the Variant of the journal that holds a component's shutdowns.
const shutdowns = "stops"

func (s *state) observeLine(line podlog.Line) {
	if !podlog.IsProgramOutput(line.LogLine) || line.Event.TimeMicros == 0 {
		return
	}
	switch {
	case line.Is(podlog.LeaseLost):
		fact := record{Instance: line.Instance(), Orderly: strings.Contains(line.Message, "context canceled")}
		s.Add(podlog.Key{Component: line.Component}, line.Event, podlog.NewNote(line, fact))
	case line.Is(podlog.Shutdown):
		note := detectors.Note[record]{Fact: record{Instance: line.Instance()}, Text: line.Instance()}
		s.Add(podlog.Key{Component: line.Component, Variant: shutdowns}, line.Event, note)
	}
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Evicted())
	timeline := s.Timeline(pass)
	leaders := slices.DeleteFunc(s.All(), func(journal *podlog.Journal[record]) bool { return journal.Variant == shutdowns })
	for _, journal := range leaders {
		ownLosses := slices.DeleteFunc(s.losses(journal), func(loss entry) bool {
			return s.isTooRecent(loss, pass) || timeline.IsDisrupted(loss.Time()) || isShared(loss, leaders)
		})
		// A must-gather holds only a container's last two runs, so one loss fewer will do in a single pod.
		if len(ownLosses) >= s.minLosses || len(ownLosses) == s.minLosses-1 && inOnePod(ownLosses) {
			f := describe(journal.Component, ownLosses)
			f.Undercounted = journal.Dropped > 0
			pass.Report(f)
		}
	}
}

// isTooRecent reports whether other components' losses from the same time may still arrive.
func (s *state) isTooRecent(loss entry, pass *detectors.Pass) bool {
	hasClock := pass.Now.UnixMicro() > 0
	return hasClock && loss.Time().After(pass.Settled) && pass.Now.Sub(loss.Time()) < s.wait
}

// inOnePod reports whether there are several losses, and all of them are known to be in the same pod.
func inOnePod(losses []entry) bool {
	if len(losses) < 2 || losses[0].Fact.Instance == "" {
		return false
	}
	return !slices.ContainsFunc(losses, func(loss entry) bool { return loss.Fact != losses[0].Fact })
}

func near(a, b entry, within time.Duration) bool { return a.Time().Sub(b.Time()).Abs() <= within }

// precedes reports whether a was logged before b. Within one second it goes by the order of
// the file, because some of a file's timestamps can lack the fraction.
func precedes(a, b entry) bool {
	if a.Source == b.Source && a.Line != b.Line && near(a, b, time.Second) {
		return a.Line < b.Line
	}
	return cmp.Or(cmp.Compare(a.TimeMicros, b.TimeMicros), cmp.Compare(a.Text, b.Text)) < 0
}

// losses returns the first line of each loss of the lease. It leaves out a lease that was given up in an orderly shutdown.
func (s *state) losses(journal *podlog.Journal[record]) (losses []entry) {
	const sameLoss, gracePeriod = 10 * time.Second, time.Minute
	var stopped []entry
	if shutdownJournal := s.Get(podlog.Key{Component: journal.Component, Variant: shutdowns}); shutdownJournal != nil {
		stopped = shutdownJournal.Entries
	}
	for _, line := range journal.Entries {
		follows := func(earlier []entry, within time.Duration) bool {
			return slices.ContainsFunc(earlier, func(e entry) bool {
				return e.Fact.Instance == line.Fact.Instance && near(e, line, within) && precedes(e, line)
			})
		}
		if !line.Fact.Orderly && !follows(journal.Entries, sameLoss) && !follows(stopped, gracePeriod) {
			losses = append(losses, line)
		}
	}
	return losses
}

// isShared reports whether at least two other components lost a lease at about the same time.
func isShared(loss entry, leaders []*podlog.Journal[record]) bool {
	const together, includingItself = 2 * time.Minute, 3
	losers := 0
	for _, journal := range leaders {
		if slices.ContainsFunc(journal.Entries, func(other entry) bool { return near(loss, other, together) }) {
			losers++
		}
	}
	return losers >= includingItself
}

func describe(component string, losses []entry) *detectors.Finding {
	f := &detectors.Finding{Component: component, ExplainedBy: []*auditsiftv1.FindingRef{{Detector: "leader-flapping", Component: component}}}
	detectors.FillFromEntries(f, losses, nil)
	first, last := losses[0], losses[len(losses)-1]
	f.Unit = wording.LogLineUnit
	f.Title = wording.ShortComponent(component) + " keeps losing its leader lease"
	f.Actual = fmt.Sprintf("%s lost its lease %s in %s, each time while the logs show no wider trouble. The last says: %s",
		component, wording.Count(len(losses), "time"), wording.Duration(last.Time().Sub(first.Time())), podlog.Excerpt(last.Text))
	f.Expected = "A leader keeps its lease until it is stopped, and rides out a slow answer from the API server."
	f.Fix = "Give leader election a client with its own rate limit, and check the pod's CPU limit. " +
		"Lengthen LeaseDuration and RenewDeadline: 137 s and 107 s ride out a minute's outage."
	return f
}
