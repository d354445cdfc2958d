// Package problem groups a fleet's findings into problems, in the same way for scan and
// for the tracker. Start at [Group]. Besides grouping, it folds the many symptoms of a
// control-plane outage into one finding (outage.go), and looks for the cluster labels
// that a problem is confined to (scope.go).
package problem

import (
	"slices"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Problem is a problem with its findings, worst first.
type Problem struct {
	*auditsiftv1.Problem
	Findings []*auditsiftv1.Finding
	// MayBeOutage is set while the problem looks like an early symptom of an outage.
	// If the outage is confirmed, the outage's problem replaces this one.
	MayBeOutage bool
}

// Group returns the problems that some findings make up, in the order of their worst
// findings. It leaves out findings that are withdrawn or explained, replaces the symptoms
// of an outage by one finding, and gives each problem its scope among the clusters. It
// changes neither argument.
func Group(findings []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster) []Problem {
	fleet := newFleetIndex(clusters)
	folded, suspect := foldOutages(finding.Visible(findings), fleet)
	problems := ByFingerprint(folded)
	for i, p := range problems {
		problems[i].MayBeOutage = !slices.ContainsFunc(p.Findings, func(f *auditsiftv1.Finding) bool { return !suspect[f] })
	}
	addScopes(problems, fleet)
	return problems
}

// ByFingerprint only groups findings by fingerprint, without the other steps of [Group]. The findings must come worst first.
func ByFingerprint(findings []*auditsiftv1.Finding) []Problem {
	problems := []Problem{}
	index := map[string]int{}
	for _, f := range findings {
		if _, known := index[f.Fingerprint]; !known {
			index[f.Fingerprint] = len(problems)
			problems = append(problems, Problem{Problem: &auditsiftv1.Problem{
				Id: f.Fingerprint, Fingerprint: f.Fingerprint, Detector: f.Detector, Component: f.Component, Template: f.Template,
				Severity: f.Severity, Title: f.Title, State: f.State, Unit: f.Unit,
			}})
		}
		problems[index[f.Fingerprint]].add(f)
	}
	return problems
}

func (p *Problem) add(f *auditsiftv1.Finding) {
	p.Findings = append(p.Findings, f)
	p.Clusters = append(p.Clusters, f.Cluster)
	p.Count += f.Count
	if f.State == auditsiftv1.StateActive {
		p.State = f.State
		p.RequestsPerDay += f.Waste.GetRequestsPerDay()
	}
	if p.FirstSeen == nil || f.FirstSeen != nil && f.FirstSeen.AsTime().Before(p.FirstSeen.AsTime()) {
		p.FirstSeen = f.FirstSeen
	}
	if p.LastSeen == nil || f.LastSeen.AsTime().After(p.LastSeen.AsTime()) {
		p.LastSeen = f.LastSeen
	}
}

// Delivery returns the problem's delivery to a sink, or nil if there is none.
func (p Problem) Delivery(sink string) *auditsiftv1.Delivery {
	for _, delivery := range p.Deliveries {
		if delivery.Sink == sink {
			return delivery
		}
	}
	return nil
}
