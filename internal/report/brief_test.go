package report_test

import (
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func briefOf(t *testing.T, scan report.Scan) string {
	t.Helper()
	scan.Problems = problem.ByFingerprint(scan.Findings)
	var out strings.Builder
	var text report.Text
	text.Brief(scan)
	expect.OK(t, text.Flush(&out))
	return out.String()
}

func TestBriefOfAFleetGrowsWithItsProblemsAlone(t *testing.T) {
	scan := report.Scan{Input: &auditsiftv1.Input{LogLines: 9000, Objects: 1000}}
	for i := range 500 {
		name := "c" + strings.Repeat("x", i%3) + string(rune('\u4e00'+i))
		scan.Clusters = append(scan.Clusters, &auditsiftv1.Cluster{Name: name})
		scan.BlindSpots = append(scan.BlindSpots, &auditsiftv1.BlindSpot{Detector: "watch-leak", Cluster: name, Reason: "it needs watches", Advice: "Log them."})
		scan.Findings = append(scan.Findings, &auditsiftv1.Finding{
			Fingerprint: "f", Detector: "forbidden-loop", Cluster: name, Component: "shop/cart", Severity: "warning", Title: "cart is refused", Count: 2,
			Fix: "Let it list pods. Apply this:\n\n  kind: Role",
		})
	}
	brief := briefOf(t, scan)
	expect.Contains(t, brief, "1 problem, from 500 findings in 8,000 log lines and 1,000 objects from 500 clusters.\n",
		"WARNING   cart is refused\n  Owner   shop/cart\n  Seen    1,000 requests in ", " and 497 more (forbidden-loop)\n  Fix     Let it list pods.\n")
	expect.Equal(t, "lines", strings.Count(brief, "\n"), 11)
}

func TestBriefObeysNothingFromALog(t *testing.T) {
	const hostile = "a\x1b[2J\r\u202eb"
	brief := briefOf(t, report.Scan{Findings: []*auditsiftv1.Finding{{Severity: hostile, Detector: hostile, Component: hostile, Title: hostile, Fix: hostile, Unit: hostile}}})
	expect.Lacks(t, brief, "\x1b", "\r", "\u202e")
	expect.Contains(t, brief, `a\x1b[2J\r\u202eb`)
}
