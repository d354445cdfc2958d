// Package finding holds the rules about findings that scan, the detector
// service and the tracker must agree on: identity, order and what is shown.
package finding

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Identify sets where a finding belongs, and with that its id and fingerprint.
// Tickets are found again by fingerprint, so neither may ever change.
func Identify(f *auditsiftv1.Finding, cluster, detector string) {
	f.Cluster, f.Detector = cluster, detector
	f.Id = digest(cluster, detector, f.Component)
	f.Fingerprint = digest(detector, f.Component)
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// Rank orders severities from 1 for info. It is 0 for anything else.
func Rank(severity string) int {
	return 1 + slices.Index([]string{auditsiftv1.SeverityInfo, auditsiftv1.SeverityWarning, auditsiftv1.SeverityCritical}, severity)
}

// Compare puts the worst first.
func Compare(a, b *auditsiftv1.Finding) int {
	return cmp.Or(
		cmp.Compare(Rank(b.Severity), Rank(a.Severity)),
		cmp.Compare(b.Count, a.Count),
		cmp.Compare(a.Detector, b.Detector),
		cmp.Compare(a.Component, b.Component),
		cmp.Compare(a.Cluster, b.Cluster),
	)
}

// Visible returns, worst first, the findings that are neither withdrawn nor
// explained by another. A cause hides only an effect that is no more severe and
// does not outlast it, and of two that explain each other the worse one stays.
func Visible(all []*auditsiftv1.Finding) []*auditsiftv1.Finding {
	standing := slices.DeleteFunc(slices.Clone(all), func(f *auditsiftv1.Finding) bool {
		return f.State == auditsiftv1.StateWithdrawn
	})
	slices.SortFunc(standing, Compare)
	byID := make(map[string]*auditsiftv1.Finding, len(standing))
	for _, f := range standing {
		byID[f.Id] = f
	}
	hidden := map[string]bool{}
	for _, cause := range standing {
		if hidden[cause.Id] {
			continue
		}
		for _, ref := range cause.Explains {
			effect := byID[digest(cause.Cluster, ref.Detector, ref.Component)]
			if effect == nil || effect == cause || Rank(effect.Severity) > Rank(cause.Severity) {
				continue
			}
			if ref.SameObjects && !covers(cause, effect) {
				continue
			}
			if cause.State == auditsiftv1.StateActive || effect.State != auditsiftv1.StateActive {
				hidden[effect.Id] = true
			}
		}
	}
	return slices.DeleteFunc(standing, func(f *auditsiftv1.Finding) bool { return hidden[f.Id] })
}
