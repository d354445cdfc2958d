package tracker

import (
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Problem is a problem with its findings, worst first.
type Problem struct {
	*auditsiftv1.Problem
	Findings []*auditsiftv1.Finding
}

// Problems returns the fleet's problems, in the order of their worst findings.
func (v *View) Problems() []Problem {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.problems != nil {
		return v.problems
	}
	all := make([]*auditsiftv1.Finding, 0, len(v.findings))
	for _, known := range v.findings {
		all = append(all, known.finding)
	}
	v.problems = []Problem{}
	index := map[string]int{}
	for _, f := range finding.Visible(all) {
		if _, known := index[f.Fingerprint]; !known {
			index[f.Fingerprint] = len(v.problems)
			v.problems = append(v.problems, Problem{Problem: &auditsiftv1.Problem{
				Id: f.Fingerprint, Fingerprint: f.Fingerprint, Detector: f.Detector, Component: f.Component,
				Severity: f.Severity, Title: f.Title, State: f.State, Unit: f.Unit,
			}})
		}
		v.problems[index[f.Fingerprint]].add(f)
	}
	for _, key := range slices.Sorted(maps.Keys(v.deliveries)) {
		fingerprint, _, _ := strings.Cut(key, ".")
		if at, known := index[fingerprint]; known {
			v.problems[at].Deliveries = append(v.problems[at].Deliveries, v.deliveries[key])
		}
	}
	return v.problems
}

func (p *Problem) add(f *auditsiftv1.Finding) {
	p.Findings, p.Clusters = append(p.Findings, f), append(p.Clusters, f.Cluster)
	p.Count += f.Count
	if f.State == auditsiftv1.StateActive {
		p.State = f.State
	}
	if p.FirstSeen == nil || f.FirstSeen != nil && f.FirstSeen.AsTime().Before(p.FirstSeen.AsTime()) {
		p.FirstSeen = f.FirstSeen
	}
	if p.LastSeen == nil || f.LastSeen.AsTime().After(p.LastSeen.AsTime()) {
		p.LastSeen = f.LastSeen
	}
}

// Delivery returns nil if the sink has not tried yet.
func (p Problem) Delivery(sink string) *auditsiftv1.Delivery {
	for _, delivery := range p.Deliveries {
		if delivery.Sink == sink {
			return delivery
		}
	}
	return nil
}
