package report

import (
	"fmt"
	"slices"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// blindSpots words each blind spot once for all the detectors and clusters that have it.
func (s Scan) blindSpots() []string {
	return s.wordBlindSpots(len(s.BlindSpots), func(spot *auditsiftv1.BlindSpot) string { return spot.Reason + "\n" + spot.Advice })
}

// briefBlindSpots words once all those that have the same reason.
func (s Scan) briefBlindSpots() []string {
	const mostDetectors = 4
	return s.wordBlindSpots(mostDetectors, (*auditsiftv1.BlindSpot).GetReason)
}

// wordBlindSpots gives a paragraph to the blind spots that have one key.
func (s Scan) wordBlindSpots(mostDetectors int, key func(*auditsiftv1.BlindSpot) string) (paragraphs []string) {
	const mostClusters = 5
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
		who := text.List(distinct(group, (*auditsiftv1.BlindSpot).GetDetector), mostDetectors)
		if s.isFleet() {
			who += " in " + text.List(distinct(group, (*auditsiftv1.BlindSpot).GetCluster), mostClusters)
		}
		// Longer advice adds what one detector can still see.
		plainest := slices.MinFunc(group, func(a, b *auditsiftv1.BlindSpot) int { return len(a.Advice) - len(b.Advice) })
		paragraphs = append(paragraphs, fmt.Sprintf("%s: %s. %s", who, plainest.Reason, plainest.Advice))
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
