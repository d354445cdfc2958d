// Package leaselost finds components that keep losing their leader lease.
package leaselost

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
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
	NewState: func(settings detectors.Settings) detectors.State {
		s := &state{minLosses: settings.Count("minLosses"), wait: settings.Duration("wait")}
		s.Take = s.take
		return s
	},
}

type state struct {
	podlog.Stories[moment]

	minLosses int
	wait      time.Duration
}

// moment is a line about a lost lease, or about a process that was told to stop.
type moment struct {
	Instance string `json:"instance,omitempty"`
	// Orderly is set if the process gave the lease up itself.
	Orderly bool `json:"orderly,omitempty"`
}

type entry = detectors.Entry[moment]

const stops = "stops"

func (s *state) take(line podlog.Line) {
	if !podlog.IsWritten(line.LogLine) || line.Event.TimeMicros == 0 {
		return
	}
	switch {
	case line.Signs.Any(logline.LeaseLost):
		fact := moment{Instance: line.Instance(), Orderly: strings.Contains(line.Message, "context canceled")}
		s.Add(podlog.Key{Component: line.Component}, line.Event, podlog.NoteOf(line, fact))
	case line.Signs.Any(logline.Shutdown):
		s.Add(podlog.Key{
			Component: line.Component,
			Variant:   stops,
		}, line.Event, detectors.Note[moment]{Fact: moment{Instance: line.Instance()}, Text: line.Instance()})
	}
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	view := s.Scene.View(pass)
	leaders := slices.DeleteFunc(s.InOrder(), func(story *podlog.Story[moment]) bool { return story.Variant == stops })
	for _, story := range leaders {
		alone := slices.DeleteFunc(s.losses(story), func(loss entry) bool {
			isTooFresh := pass.Now.UnixMicro() > 0 && loss.Time().After(pass.Settled) && pass.Now.Sub(loss.Time()) < s.wait
			return isTooFresh || view.InUnrest(loss.TimeMicros) || isShared(loss, leaders)
		})
		inOnePod := len(alone) > 1 && alone[0].Fact.Instance != "" && !slices.ContainsFunc(alone, func(loss entry) bool { return loss.Fact != alone[0].Fact })
		if len(alone) >= s.minLosses || inOnePod && len(alone) == s.minLosses-1 {
			f := describe(story.Component, alone)
			f.Undercounted = story.Dropped > 0
			pass.Report(f)
		}
	}
}

func near(a, b entry, within time.Duration) bool { return a.Time().Sub(b.Time()).Abs() <= within }

// precedes goes by a file's own order within a second, since some of its lines can lack the fraction.
func precedes(a, b entry) bool {
	if a.Source == b.Source && a.Line != b.Line && near(a, b, time.Second) {
		return a.Line < b.Line
	}
	return cmp.Or(cmp.Compare(a.TimeMicros, b.TimeMicros), cmp.Compare(a.Text, b.Text)) < 0
}

// losses returns the first line of each loss that was no orderly stop.
func (s *state) losses(story *podlog.Story[moment]) (losses []entry) {
	const oneLoss, gracePeriod = 10 * time.Second, time.Minute
	var stopped []entry
	if told := s.Get(podlog.Key{Component: story.Component, Variant: stops}); told != nil {
		stopped = told.Entries
	}
	for _, line := range story.Entries {
		follows := func(earlier []entry, within time.Duration) bool {
			return slices.ContainsFunc(earlier, func(e entry) bool {
				return e.Fact.Instance == line.Fact.Instance && near(e, line, within) && precedes(e, line)
			})
		}
		if !line.Fact.Orderly && !follows(story.Entries, oneLoss) && !follows(stopped, gracePeriod) {
			losses = append(losses, line)
		}
	}
	return losses
}

// isShared reports whether at least two other components lost a lease at about the same time.
func isShared(loss entry, leaders []*podlog.Story[moment]) bool {
	const together, withItself = 2 * time.Minute, 3
	losers := 0
	for _, story := range leaders {
		if slices.ContainsFunc(story.Entries, func(other entry) bool { return near(loss, other, together) }) {
			losers++
		}
	}
	return losers >= withItself
}

func describe(loser string, losses []entry) *detectors.Finding {
	f := &detectors.Finding{Component: loser, ExplainedBy: []*auditsiftv1.FindingRef{{Detector: "leader-flapping", Component: loser}}}
	detectors.FillFromEntries(f, losses, nil)
	first, last := losses[0], losses[len(losses)-1]
	f.Unit = wording.LogLineUnit
	f.Title = wording.ShortComponent(loser) + " keeps losing its leader lease"
	f.Actual = fmt.Sprintf("%s lost its lease %s in %s, each time while the logs show no wider trouble. The last says: %s",
		loser, wording.Count(len(losses), "time"), wording.Duration(last.Time().Sub(first.Time())), podlog.Quote(last.Text))
	f.Expected = "A leader keeps its lease until it is stopped, and rides out a slow answer from the API server."
	f.Fix = "Give leader election a client with its own rate limit, and check the pod's CPU limit. " +
		"Lengthen LeaseDuration and RenewDeadline: 137 s and 107 s ride out a minute's outage."
	return f
}
