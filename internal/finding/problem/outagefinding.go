package problem

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// outageFinding sums the symptoms of one cluster's outage into one finding. The symptoms come worst first.
func outageFinding(symptoms []symptom, episodes []episode) *auditsiftv1.Finding {
	f := &auditsiftv1.Finding{
		Component: "control-plane", Severity: auditsiftv1.SeverityCritical, State: auditsiftv1.StateEnded,
		Title:    "Many components began to fail at once, which looks like one outage",
		Actual:   describeOutage(symptoms, episodes),
		Expected: "The control plane keeps serving its clients, through restarts, upgrades and the rotation of credentials.",
		Fix: "Look for one cause at the time when it began, before looking at any of these components: the health of the API servers and etcd, " +
			"a change to priority and fairness, RBAC or admission webhooks, or a certificate that expired. " +
			"A component that goes on failing after the others have recovered is reported on its own.",
		Evidence: mergeEvidence(symptoms), Timeline: mergeTimelines(symptoms),
	}
	finding.Identify(f, symptoms[0].Cluster, OutageDetector)
	first := slices.MinFunc(symptoms, func(a, b symptom) int { return a.start().Compare(b.start()) })
	last := slices.MaxFunc(symptoms, func(a, b symptom) int { return a.end().Compare(b.end()) })
	f.FirstSeen = timestamppb.New(first.start())
	f.LastSeen = timestamppb.New(last.end())
	f.Labels = last.Labels
	for _, s := range symptoms {
		f.Count += s.Count
		f.UnlistedCount += s.UnlistedCount
		f.UnlistedTargets += s.UnlistedTargets
		f.Revision = max(f.Revision, s.Revision)
		f.Undercounted = f.Undercounted || s.Undercounted
		f.Explains = append(f.Explains, &auditsiftv1.FindingRef{Detector: s.Detector, Component: s.Component})
		if s.Unit != "" && s.Unit != "request" {
			f.Unit = "record"
		}
		// A stray request long afterwards makes its finding active again, but not the outage.
		if s.State == auditsiftv1.StateActive && s.LastSeen.AsTime().Sub(last.end()) <= recoveryTime {
			f.State = auditsiftv1.StateActive
		}
	}
	targets := mergeTargets(symptoms)
	f.Targets = targets[:min(len(targets), maxTargets)]
	for _, unlisted := range targets[len(f.Targets):] {
		f.Count -= unlisted.Count
		f.UnlistedCount += unlisted.Count
		f.UnlistedTargets++
	}
	return f
}

func describeOutage(symptoms []symptom, episodes []episode) string {
	const maxTimes, maxComponents = 5, 10
	var times []string
	for _, e := range episodes {
		times = append(times, text.Time(e.firstOnset))
	}
	byDetector := map[string][]string{}
	components := map[string]bool{}
	for _, s := range symptoms {
		byDetector[s.Detector] = append(byDetector[s.Detector], s.Component)
		components[s.Component] = true
	}
	lines := []string{fmt.Sprintf("%s began to fail within minutes of one another, at %s. The signs are:",
		text.Count(len(components), "component"), text.List(times, maxTimes))}
	for _, detector := range slices.Sorted(maps.Keys(byDetector)) {
		lines = append(lines, detector+" in "+text.SafeLine(text.List(byDetector[detector], maxComponents))+".")
	}
	return strings.Join(lines, "\n")
}

// mergeTargets sums the targets that read alike, and puts the busiest first.
func mergeTargets(symptoms []symptom) (targets []*auditsiftv1.Target) {
	type targetKey struct {
		verb, object string
		code         int32
	}
	known := map[targetKey]*auditsiftv1.Target{}
	for _, s := range symptoms {
		for _, target := range s.Targets {
			key := targetKey{target.Verb, finding.Object(target), target.Code}
			if known[key] != nil {
				known[key].Count += target.Count
			} else {
				known[key] = proto.CloneOf(target)
				targets = append(targets, known[key])
			}
		}
	}
	slices.SortStableFunc(targets, func(a, b *auditsiftv1.Target) int { return cmp.Compare(b.Count, a.Count) })
	return targets
}

// mergeEvidence takes one record from each symptom. If there are too many, it keeps a
// record of every detector before a second record of any.
func mergeEvidence(symptoms []symptom) []*auditsiftv1.Evidence {
	var firsts, others []*auditsiftv1.Evidence
	shown := map[string]bool{}
	for _, s := range symptoms {
		at := slices.IndexFunc(s.Evidence, func(record *auditsiftv1.Evidence) bool { return !record.Time.AsTime().Before(s.start()) })
		switch {
		case at < 0:
		case shown[s.Detector]:
			others = append(others, s.Evidence[at])
		default:
			firsts = append(firsts, s.Evidence[at])
			shown[s.Detector] = true
		}
	}
	evidence := slices.Concat(firsts, others)
	evidence = evidence[:min(len(evidence), maxEvidence)]
	slices.SortStableFunc(evidence, func(a, b *auditsiftv1.Evidence) int { return a.Time.AsTime().Compare(b.Time.AsTime()) })
	return evidence
}

// mergeTimelines sums the symptoms' bursts into one timeline. It doubles the width of the
// periods until there are at most maxPeriods.
func mergeTimelines(symptoms []symptom) []*auditsiftv1.Period {
	width := int64(60)
	countByStart := map[int64]int64{}
	for _, s := range symptoms {
		for _, b := range s.bursts {
			for _, period := range b.periods {
				countByStart[period.Start.GetSeconds()] += period.Count
				width = max(width, period.Seconds)
			}
		}
	}
	timeline := sumIntoPeriods(countByStart, width)
	for len(timeline) > maxPeriods {
		width *= 2
		timeline = sumIntoPeriods(countByStart, width)
	}
	return timeline
}

// sumIntoPeriods sums counts, which are keyed by Unix time, into periods of width seconds.
func sumIntoPeriods(countByStart map[int64]int64, width int64) (timeline []*auditsiftv1.Period) {
	for _, start := range slices.Sorted(maps.Keys(countByStart)) {
		rounded := start - start%width
		if timeline == nil || timeline[len(timeline)-1].Start.Seconds != rounded {
			timeline = append(timeline, &auditsiftv1.Period{Start: &timestamppb.Timestamp{Seconds: rounded}, Seconds: width})
		}
		timeline[len(timeline)-1].Count += countByStart[start]
	}
	return timeline
}
