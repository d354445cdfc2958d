package problem

import (
	"slices"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// OutageDetector is the detector name of the finding that stands for an outage. No such
// detector runs: [Group] makes the finding, and lists the findings that it replaces in Explains.
const OutageDetector = "outage"

const (
	// outageComponents is how many components must begin to fail together to make an outage.
	outageComponents = 10
	// suspectComponents is how many components that begin to fail together may be the start of an outage.
	suspectComponents = 3
)

// findingSet is a set of findings, by identity.
type findingSet map[*auditsiftv1.Finding]bool

// foldOutages replaces the symptoms of each cluster's outage by one finding, and keeps the
// order worst first. It also returns the findings that an outage may yet replace.
func foldOutages(findings []*auditsiftv1.Finding, fleet *fleetIndex) (folded []*auditsiftv1.Finding, suspect findingSet) {
	byCluster := map[string][]symptom{}
	for _, f := range findings {
		if s, isSymptom := asSymptom(f, fleet.cluster(f.Cluster)); isSymptom {
			byCluster[f.Cluster] = append(byCluster[f.Cluster], s)
		}
	}
	var outages []*auditsiftv1.Finding
	replaced := findingSet{}
	suspect = findingSet{}
	for _, symptoms := range byCluster {
		onsets := onsetsOf(symptoms)
		confirmed := findEpisodes(onsets, outageComponents)
		suspected := findEpisodes(onsets, suspectComponents)
		var members []symptom
		for _, s := range symptoms {
			latest := s.lastBurst()
			if s.isPartOf(confirmed) {
				members = append(members, s)
			} else if slices.ContainsFunc(suspected, latest.beganWith) && !slices.ContainsFunc(confirmed, latest.beganWith) {
				suspect[s.Finding] = true
			}
		}
		// An episode has so few members only if its other components are problems of their own anyway.
		if len(members) < suspectComponents {
			continue
		}
		outages = append(outages, outageFinding(members, confirmed))
		for _, s := range members {
			replaced[s.Finding] = true
		}
	}
	folded = slices.DeleteFunc(slices.Clone(findings), func(f *auditsiftv1.Finding) bool { return replaced[f] })
	for _, outage := range outages {
		at, _ := slices.BinarySearchFunc(folded, outage, finding.Compare)
		folded = slices.Insert(folded, at, outage)
	}
	return folded, suspect
}
