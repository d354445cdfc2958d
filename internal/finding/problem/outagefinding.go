package problem

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	maxTargets  = 100
	maxEvidence = 12
	maxPeriods  = 96
)

// outageFinding sums the signs of one cluster's outage, which come worst first.
func outageFinding(signs []sign, episodes []episode) *auditsiftv1.Finding {
	f := &auditsiftv1.Finding{
		Component: "control-plane", Severity: auditsiftv1.SeverityCritical, State: auditsiftv1.StateEnded,
		Title:    "Many components began to fail at once, which looks like one outage",
		Actual:   describeOutage(signs, episodes),
		Expected: "The control plane keeps serving its clients, through restarts, upgrades and the rotation of credentials.",
		Fix: "Look for one cause at the time when it began, before looking at any of these components: the health of the API servers and etcd, " +
			"a change to priority and fairness, RBAC or admission webhooks, or a certificate that expired. " +
			"A component that goes on failing after the others have recovered is reported on its own.",
		Evidence: mergeEvidence(signs), Timeline: mergeTimelines(signs),
	}
	finding.Identify(f, signs[0].Cluster, OutageDetector)
	first := slices.MinFunc(signs, func(a, b sign) int { return a.spells[0].from.Compare(b.spells[0].from) })
	last := slices.MaxFunc(signs, func(a, b sign) int { return a.end().Compare(b.end()) })
	f.FirstSeen, f.LastSeen, f.Labels = timestamppb.New(first.spells[0].from), timestamppb.New(last.end()), last.Labels
	for _, s := range signs {
		f.Count, f.UnlistedCount, f.UnlistedTargets = f.Count+s.Count, f.UnlistedCount+s.UnlistedCount, f.UnlistedTargets+s.UnlistedTargets
		f.Revision, f.Undercounted = max(f.Revision, s.Revision), f.Undercounted || s.Undercounted
		f.Explains = append(f.Explains, &auditsiftv1.FindingRef{Detector: s.Detector, Component: s.Component})
		if s.Unit != "" && s.Unit != "request" {
			f.Unit = "record"
		}
		// A later stray makes its finding active again, but not the outage.
		if s.State == auditsiftv1.StateActive && s.LastSeen.AsTime().Sub(last.end()) <= recovery {
			f.State = auditsiftv1.StateActive
		}
	}
	targets := mergeTargets(signs)
	f.Targets = targets[:min(len(targets), maxTargets)]
	for _, unlisted := range targets[len(f.Targets):] {
		f.Count, f.UnlistedCount, f.UnlistedTargets = f.Count-unlisted.Count, f.UnlistedCount+unlisted.Count, f.UnlistedTargets+1
	}
	return f
}

func (s sign) end() time.Time { return s.spells[len(s.spells)-1].to }

func describeOutage(signs []sign, episodes []episode) string {
	const mostTimes, mostComponents = 5, 10
	var times []string
	for _, e := range episodes {
		times = append(times, text.Time(e.firstOnset))
	}
	byDetector, components := map[string][]string{}, map[string]bool{}
	for _, s := range signs {
		byDetector[s.Detector], components[s.Component] = append(byDetector[s.Detector], s.Component), true
	}
	lines := []string{fmt.Sprintf("%s began to fail within minutes of one another, at %s. The signs are:",
		text.Count(len(components), "component"), text.List(times, mostTimes))}
	for _, detector := range slices.Sorted(maps.Keys(byDetector)) {
		lines = append(lines, detector+" in "+text.Line(text.List(byDetector[detector], mostComponents))+".")
	}
	return strings.Join(lines, "\n")
}

// mergeTargets puts the busiest first.
func mergeTargets(signs []sign) (targets []*auditsiftv1.Target) {
	type look struct {
		verb, object string
		code         int32
	}
	known := map[look]*auditsiftv1.Target{}
	for _, s := range signs {
		for _, target := range s.Targets {
			if own := (look{target.Verb, finding.Object(target), target.Code}); known[own] != nil {
				known[own].Count += target.Count
			} else {
				known[own] = proto.CloneOf(target)
				targets = append(targets, known[own])
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b *auditsiftv1.Target) int { return cmp.Compare(b.Count, a.Count) })
	return targets
}

// mergeEvidence takes one record from each sign, and from every kind of sign before
// a second of any.
func mergeEvidence(signs []sign) []*auditsiftv1.Evidence {
	var firsts, others []*auditsiftv1.Evidence
	shown := map[string]bool{}
	for _, s := range signs {
		at := slices.IndexFunc(s.Evidence, func(record *auditsiftv1.Evidence) bool { return !record.Time.AsTime().Before(s.spells[0].from) })
		switch {
		case at < 0:
		case shown[s.Detector]:
			others = append(others, s.Evidence[at])
		default:
			firsts, shown[s.Detector] = append(firsts, s.Evidence[at]), true
		}
	}
	evidence := slices.Concat(firsts, others)
	evidence = evidence[:min(len(evidence), maxEvidence)]
	slices.SortStableFunc(evidence, func(a, b *auditsiftv1.Evidence) int { return a.Time.AsTime().Compare(b.Time.AsTime()) })
	return evidence
}

// mergeTimelines has periods as wide as the widest, or wider if they would be too many.
func mergeTimelines(signs []sign) (timeline []*auditsiftv1.Period) {
	width, counts := int64(60), map[int64]int64{}
	for _, s := range signs {
		for _, each := range s.spells {
			for _, period := range each.periods {
				counts[period.Start.GetSeconds()] += period.Count
				width = max(width, period.Seconds)
			}
		}
	}
	for starts := slices.Sorted(maps.Keys(counts)); ; width *= 2 {
		timeline = nil
		for _, start := range starts {
			if rounded := start - start%width; timeline == nil || timeline[len(timeline)-1].Start.Seconds != rounded {
				timeline = append(timeline, &auditsiftv1.Period{Start: &timestamppb.Timestamp{Seconds: rounded}, Seconds: width})
			}
			timeline[len(timeline)-1].Count += counts[start]
		}
		if len(timeline) <= maxPeriods {
			return timeline
		}
	}
}
