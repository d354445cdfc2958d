package problem

import (
	"slices"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// OutageDetector is the detector of the finding that stands for an outage. No such
// detector runs: [Group] makes the finding, whose Explains names those it replaces.
const OutageDetector = "outage"

const (
	// outageComponents that begin to fail together are an outage, and
	// suspectComponents may be the start of one.
	outageComponents  = 10
	suspectComponents = 3
)

// foldOutages replaces the signs of each cluster's outage by one finding, and keeps
// the order worst first. It also returns the findings that may yet be so replaced.
func foldOutages(findings []*auditsiftv1.Finding, fleet *census) (folded []*auditsiftv1.Finding, suspect map[*auditsiftv1.Finding]bool) {
	byCluster := map[string][]sign{}
	for _, f := range findings {
		if s, isSign := signOf(f, fleet.cluster(f.Cluster)); isSign {
			byCluster[f.Cluster] = append(byCluster[f.Cluster], s)
		}
	}
	var outages []*auditsiftv1.Finding
	replaced, suspect := map[*auditsiftv1.Finding]bool{}, map[*auditsiftv1.Finding]bool{}
	for _, signs := range byCluster {
		episodes, lesser := episodesOf(signs, outageComponents), episodesOf(signs, suspectComponents)
		var members []sign
		for _, s := range signs {
			if latest := s.spells[len(s.spells)-1]; s.isPartOf(episodes) {
				members = append(members, s)
			} else if slices.ContainsFunc(lesser, latest.beganWith) && !slices.ContainsFunc(episodes, latest.beganWith) {
				suspect[s.Finding] = true
			}
		}
		// Fewer are left only if the rest are problems of their own anyway.
		if len(members) >= suspectComponents {
			outages = append(outages, outageFinding(members, episodes))
			for _, s := range members {
				replaced[s.Finding] = true
			}
		}
	}
	folded = slices.DeleteFunc(slices.Clone(findings), func(f *auditsiftv1.Finding) bool { return replaced[f] })
	for _, outage := range outages {
		at, _ := slices.BinarySearchFunc(folded, outage, finding.Compare)
		folded = slices.Insert(folded, at, outage)
	}
	return folded, suspect
}
