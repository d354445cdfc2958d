package baseline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Status says whether the baseline has a finding, and whether the finding has become worse.
type Status string

// The statuses.
const (
	New   Status = "new"
	Worse Status = "worse"
	Known Status = "known"
)

// Verdict is a finding's status and, if the status is Worse, the reasons.
type Verdict struct {
	Status  Status   `json:"status"`
	Reasons []string `json:"reasons,omitempty"`
}

// Gone is a problem of the baseline that the scan does not have.
type Gone struct {
	Fingerprint string `json:"fingerprint"`
	Detector    string `json:"detector"`
	Component   string `json:"component"`
	Severity    string `json:"severity"`
	Title       string `json:"title"`
	// Doubt, if set, says why the problem's absence does not show that it was fixed.
	Doubt string `json:"doubt,omitempty"`
}

// Comparison is the result of comparing a whole scan with the baseline.
type Comparison struct {
	New   int    `json:"new"`
	Worse int    `json:"worse"`
	Known int    `json:"known"`
	Gone  []Gone `json:"gone"`

	byID map[string]Verdict
}

// Of returns the verdict on a finding that was compared.
func (c *Comparison) Of(f *auditsiftv1.Finding) Verdict { return c.byID[f.Id] }

// Compare matches findings with the baseline's by fingerprint, so their clusters need not be the same.
func (b *Baseline) Compare(findings []*auditsiftv1.Finding) *Comparison {
	byFingerprint := map[string][]*auditsiftv1.Finding{}
	for _, old := range b.findings {
		byFingerprint[old.Fingerprint] = append(byFingerprint[old.Fingerprint], old)
	}
	comparison := &Comparison{Gone: []Gone{}, byID: map[string]Verdict{}}
	reported := map[string]bool{}
	for _, f := range findings {
		reported[f.Fingerprint] = true
		verdict := judge(f, byFingerprint[f.Fingerprint])
		comparison.byID[f.Id] = verdict
		switch verdict.Status {
		case New:
			comparison.New++
		case Worse:
			comparison.Worse++
		case Known:
			comparison.Known++
		}
	}
	for _, old := range b.findings {
		if reported[old.Fingerprint] {
			continue
		}
		reported[old.Fingerprint] = true
		comparison.Gone = append(comparison.Gone, Gone{
			Fingerprint: old.Fingerprint, Detector: old.Detector, Component: old.Component, Severity: old.Severity, Title: old.Title,
		})
	}
	return comparison
}

// judge compares a finding with the baseline's findings of the same fingerprint.
func judge(f *auditsiftv1.Finding, earlier []*auditsiftv1.Finding) Verdict {
	if len(earlier) == 0 {
		return Verdict{Status: New}
	}
	reasons := slices.Concat(higherSeverity(f, earlier), higherRate(f, earlier), newKinds(f, earlier))
	if len(reasons) > 0 {
		return Verdict{Status: Worse, Reasons: reasons}
	}
	return Verdict{Status: Known}
}

func higherSeverity(f *auditsiftv1.Finding, earlier []*auditsiftv1.Finding) []string {
	worst := slices.MinFunc(earlier, finding.Compare)
	if finding.SeverityRank(f.Severity) <= finding.SeverityRank(worst.Severity) {
		return nil
	}
	return []string{fmt.Sprintf("its severity rose from %s to %s", worst.Severity, f.Severity)}
}

// These two limits keep noise from making a finding worse. In doubt, the finding is known.
const (
	// minSpan keeps a brief burst from reading as a high rate. The baseline's
	// span is not stretched, as that would lower the bar.
	minSpan = time.Minute
	// minExcess is how many more requests there must be than the baseline's rate predicts.
	minExcess = 20
)

// A rate is the number of intervals between a finding's requests, and the seconds that they take together.
type rate struct{ intervals, seconds float64 }

func rateOf(f *auditsiftv1.Finding, atLeast time.Duration) rate {
	if f.FirstSeen == nil || f.LastSeen == nil {
		return rate{seconds: 1}
	}
	span := max(f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime()), atLeast)
	return rate{intervals: float64(f.Count + f.UnlistedCount - 1), seconds: span.Seconds()}
}

func (r rate) perHour() float64 { return r.intervals * time.Hour.Seconds() / r.seconds }

func (r rate) String() string {
	if r.perHour() < 10 {
		return fmt.Sprintf("%.2g", r.perHour())
	}
	return text.Number(int64(r.perHour() + 0.5))
}

func higherRate(f *auditsiftv1.Finding, earlier []*auditsiftv1.Finding) []string {
	now := rateOf(f, minSpan)
	before := rate{seconds: 1}
	for _, old := range earlier {
		if candidate := rateOf(old, time.Second); candidate.perHour() > before.perHour() {
			before = candidate
		}
	}
	expected := before.intervals * now.seconds / before.seconds
	if before.intervals == 0 || now.intervals < 2*expected || now.intervals < expected+minExcess {
		return nil
	}
	return []string{fmt.Sprintf("its rate rose from %s to %s %ss an hour", before, now, cmp.Or(f.Unit, "request"))}
}

func newKinds(f *auditsiftv1.Finding, earlier []*auditsiftv1.Finding) []string {
	seen := map[string]bool{}
	for _, old := range earlier {
		// Any kind may be among the targets that the baseline did not list.
		if old.UnlistedTargets > 0 {
			return nil
		}
		for _, target := range old.Targets {
			seen[kindOf(target)] = true
		}
	}
	var added []string
	for _, target := range f.Targets {
		if kind := kindOf(target); !seen[kind] {
			seen[kind] = true
			added = append(added, kind)
		}
	}
	if added == nil {
		return nil
	}
	return []string{"it now includes " + text.List(added, 5)}
}

// kindOf returns a target's verb and resource. It leaves out names, namespaces and paths,
// which a test run often generates.
func kindOf(target *auditsiftv1.Target) string {
	resource := finding.Object(&auditsiftv1.Target{Resource: target.Resource, ApiGroup: target.ApiGroup, Subresource: target.Subresource})
	return strings.TrimSpace(target.Verb + " " + cmp.Or(resource, "non-resource URLs"))
}
