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

// The units of findings that do not come from audit events.
const (
	LogLineUnit        = "log line"
	CountedRequestUnit = "counted request"
	ObjectUnit         = "object"
	RestartUnit        = "restart"
)

// RestsOnManifests reports whether a finding's count is stated in manifests. It then has no lines that a command could print.
func RestsOnManifests(f *auditsiftv1.Finding) bool {
	return f.Unit == CountedRequestUnit || f.Unit == ObjectUnit || f.Unit == RestartUnit
}

// Identify sets where a finding belongs, and with that its id and fingerprint.
// Tickets are found again by fingerprint, so neither may ever change.
func Identify(f *auditsiftv1.Finding, cluster, detector string) {
	f.Cluster, f.Detector = cluster, detector
	parts := []string{cluster, detector, f.Component}
	if f.Template != "" {
		parts = append(parts, f.Template)
	}
	f.Id = digest(parts...)
	f.Fingerprint = digest(parts[1:]...)
}

// Withdrawal returns the message that takes a finding back. It has no revision yet.
func Withdrawal(cluster, detector, component, template string) *auditsiftv1.Finding {
	f := &auditsiftv1.Finding{Component: component, Template: template, State: auditsiftv1.StateWithdrawn}
	Identify(f, cluster, detector)
	return f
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
		cmp.Compare(a.Template, b.Template),
		cmp.Compare(a.Cluster, b.Cluster),
	)
}
