// Package finding holds the rules about findings that scan, the detector service and
// the tracker must agree on. Start at [Identify] for a finding's identity, [Compare] for
// its order and [Visible] for whether it is shown. version.go reads the versions in a
// cluster's labels.
package finding

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// The units of findings that do not come from audit events.
const (
	LogLineUnit        = "log line"
	CountedRequestUnit = "counted request"
	ObjectUnit         = "object"
	RestartUnit        = "restart"
)

// RestsOnManifests reports whether a finding's count comes from manifests and not from
// log lines. Such a finding has no lines for a reproduce command to print.
func RestsOnManifests(f *auditsiftv1.Finding) bool {
	return f.Unit == CountedRequestUnit || f.Unit == ObjectUnit || f.Unit == RestartUnit
}

// Identify sets a finding's cluster and detector, and derives its id and fingerprint. The
// fingerprint leaves the cluster out, so it is the same across a fleet. Tickets are found
// again by fingerprint, so the way that both are derived must never change.
func Identify(f *auditsiftv1.Finding, cluster, detector string) {
	f.Cluster, f.Detector = cluster, detector
	parts := []string{cluster, detector, f.Component}
	if f.Template != "" {
		parts = append(parts, f.Template)
	}
	f.Id = digest(parts...)
	f.Fingerprint = digest(parts[1:]...)
}

// Withdrawal returns the message that takes a finding back. The caller sets its revision.
func Withdrawal(cluster, detector, component, template string) *auditsiftv1.Finding {
	f := &auditsiftv1.Finding{Component: component, Template: template, State: auditsiftv1.StateWithdrawn}
	Identify(f, cluster, detector)
	return f
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// SeverityRank returns 1 for info, 2 for warning, 3 for critical and 0 for any other text.
func SeverityRank(severity string) int {
	return 1 + slices.Index([]string{auditsiftv1.SeverityInfo, auditsiftv1.SeverityWarning, auditsiftv1.SeverityCritical}, severity)
}

// Compare orders findings with the worst first: by severity, then by count, then by name.
func Compare(a, b *auditsiftv1.Finding) int {
	return cmp.Or(
		cmp.Compare(SeverityRank(b.Severity), SeverityRank(a.Severity)),
		cmp.Compare(b.Count, a.Count),
		cmp.Compare(a.Detector, b.Detector),
		cmp.Compare(a.Component, b.Component),
		cmp.Compare(a.Template, b.Template),
		cmp.Compare(a.Cluster, b.Cluster),
	)
}
