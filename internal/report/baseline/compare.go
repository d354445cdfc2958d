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

// Status is how a finding stands to the baseline.
type Status string

// The statuses.
const (
	New   Status = "new"
	Worse Status = "worse"
	Known Status = "known"
)

// Standing is a finding's status and, if it is worse, why.
type Standing struct {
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
	// Doubt, if set, is why its absence does not show that it was fixed.
	Doubt string `json:"doubt,omitempty"`
}

// Comparison is how a whole scan stands to the baseline.
type Comparison struct {
	New   int    `json:"new"`
	Worse int    `json:"worse"`
	Known int    `json:"known"`
	Gone  []Gone `json:"gone"`

	byID map[string]Standing
}

// Of returns the standing of a finding that was compared.
func (c *Comparison) Of(f *auditsiftv1.Finding) Standing { return c.byID[f.Id] }

// Compare matches findings by fingerprint, which leaves the cluster out.
func (b *Baseline) Compare(findings []*auditsiftv1.Finding) *Comparison {
	earlier := map[string][]*auditsiftv1.Finding{}
	for _, old := range b.findings {
		earlier[old.Fingerprint] = append(earlier[old.Fingerprint], old)
	}
	comparison, accounted := &Comparison{Gone: []Gone{}, byID: map[string]Standing{}}, map[string]bool{}
	for _, f := range findings {
		accounted[f.Fingerprint] = true
		if olds := earlier[f.Fingerprint]; olds == nil {
			comparison.byID[f.Id] = Standing{Status: New}
			comparison.New++
		} else if reasons := slices.Concat(higherSeverity(f, olds), higherRate(f, olds), newKinds(f, olds)); len(reasons) > 0 {
			comparison.byID[f.Id] = Standing{Worse, reasons}
			comparison.Worse++
		} else {
			comparison.byID[f.Id] = Standing{Status: Known}
			comparison.Known++
		}
	}
	for _, old := range b.findings {
		if !accounted[old.Fingerprint] {
			accounted[old.Fingerprint] = true
			comparison.Gone = append(comparison.Gone, Gone{Fingerprint: old.Fingerprint, Detector: old.Detector, Component: old.Component, Severity: old.Severity, Title: old.Title})
		}
	}
	return comparison
}

func higherSeverity(f *auditsiftv1.Finding, olds []*auditsiftv1.Finding) []string {
	worst := slices.MinFunc(olds, finding.Compare)
	if finding.Rank(f.Severity) <= finding.Rank(worst.Severity) {
		return nil
	}
	return []string{fmt.Sprintf("its severity rose from %s to %s", worst.Severity, f.Severity)}
}

// Both guards against noise err towards "known".
const (
	// shortestSpan keeps a brief burst from reading as a high rate. The baseline's
	// span is not stretched, as that would lower the bar.
	shortestSpan = time.Minute
	// leastExcess is how many more there must be than at the baseline's rate.
	leastExcess = 20
)

// pace is the gaps between a finding's requests, and the seconds that they fill.
type pace struct{ gaps, seconds float64 }

func paceOf(f *auditsiftv1.Finding, atLeast time.Duration) pace {
	if f.FirstSeen == nil || f.LastSeen == nil {
		return pace{0, 1}
	}
	return pace{float64(f.Count + f.UnlistedCount - 1), max(f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime()), atLeast).Seconds()}
}

func (p pace) perHour() float64 { return p.gaps * time.Hour.Seconds() / p.seconds }

func (p pace) String() string {
	if p.perHour() < 10 {
		return fmt.Sprintf("%.2g", p.perHour())
	}
	return text.Number(int64(p.perHour() + 0.5))
}

func higherRate(f *auditsiftv1.Finding, olds []*auditsiftv1.Finding) []string {
	now, before := paceOf(f, shortestSpan), pace{0, 1}
	for _, old := range olds {
		if candidate := paceOf(old, time.Second); candidate.perHour() > before.perHour() {
			before = candidate
		}
	}
	expected := before.gaps * now.seconds / before.seconds
	if before.gaps == 0 || now.gaps < 2*expected || now.gaps < expected+leastExcess {
		return nil
	}
	return []string{fmt.Sprintf("its rate rose from %s to %s %ss an hour", before, now, cmp.Or(f.Unit, "request"))}
}

func newKinds(f *auditsiftv1.Finding, olds []*auditsiftv1.Finding) []string {
	seen := map[string]bool{}
	for _, old := range olds {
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
			seen[kind], added = true, append(added, kind)
		}
	}
	if added == nil {
		return nil
	}
	return []string{"it now includes " + text.List(added, 5)}
}

// kindOf leaves out names, namespaces and paths, which a test run often generates.
func kindOf(target *auditsiftv1.Target) string {
	resource := finding.Object(&auditsiftv1.Target{Resource: target.Resource, ApiGroup: target.ApiGroup, Subresource: target.Subresource})
	return strings.TrimSpace(target.Verb + " " + cmp.Or(resource, "non-resource URLs"))
}
