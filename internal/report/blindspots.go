package report

import (
	"fmt"
	"slices"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// blindSpots describes each blind spot once, for all the detectors and clusters that have it.
func (s Scan) blindSpots() []string {
	return s.describeBlindSpots(len(s.BlindSpots), func(spot *auditsiftv1.BlindSpot) string { return spot.Reason + "\n" + spot.Advice })
}

// briefBlindSpots is shorter than blindSpots: it also merges blind spots that differ only in their advice.
func (s Scan) briefBlindSpots() []string {
	const maxDetectors = 4
	return s.describeBlindSpots(maxDetectors, (*auditsiftv1.BlindSpot).GetReason)
}

// describeBlindSpots groups the blind spots by key, and returns a paragraph for each group.
func (s Scan) describeBlindSpots(maxDetectors int, key func(*auditsiftv1.BlindSpot) string) (paragraphs []string) {
	const maxClusters = 5
	var keys []string
	groups := map[string][]*auditsiftv1.BlindSpot{}
	for _, spot := range s.BlindSpots {
		if groups[key(spot)] == nil {
			keys = append(keys, key(spot))
		}
		groups[key(spot)] = append(groups[key(spot)], spot)
	}
	for _, each := range keys {
		group := groups[each]
		who := text.List(distinct(group, (*auditsiftv1.BlindSpot).GetDetector), maxDetectors)
		if s.isFleet() {
			who += " in " + text.List(distinct(group, (*auditsiftv1.BlindSpot).GetCluster), maxClusters)
		}
		// The shortest advice suits the whole group. Longer advice adds what one detector can still see.
		general := slices.MinFunc(group, func(a, b *auditsiftv1.BlindSpot) int { return len(a.Advice) - len(b.Advice) })
		paragraphs = append(paragraphs, fmt.Sprintf("%s: %s. %s", who, general.Reason, general.Advice))
	}
	return paragraphs
}

func distinct(spots []*auditsiftv1.BlindSpot, name func(*auditsiftv1.BlindSpot) string) (names []string) {
	for _, spot := range spots {
		names = append(names, name(spot))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
