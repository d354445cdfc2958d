package report

import (
	"bytes"
	"encoding/xml"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestJUnitIsValidWhateverTheLogsHeld(t *testing.T) {
	const hostile = "]]></failure>&#xA;\"\x00\x1b\xff\uFFFE\n"
	scan := Scan{
		Clusters: []*auditsiftv1.Cluster{{Detectors: []string{"failing", "minor", "blind", "clean"}}},
		Findings: []*auditsiftv1.Finding{
			{Detector: "failing", Severity: "warning", Component: hostile, Title: hostile, Actual: hostile, Evidence: []*auditsiftv1.Evidence{{Text: hostile}}},
			{Detector: "minor", Severity: "info", Title: "a small thing"},
		},
		BlindSpots: []*auditsiftv1.BlindSpot{{Detector: "blind", Reason: hostile}, {Detector: "minor", Reason: "no bodies"}},
		Notes:      []string{hostile},
	}
	var out bytes.Buffer
	expect.OK(t, scan.WriteJUnit(&out, "warning"))
	var parsed junitReport
	expect.OK(t, xml.Unmarshal(out.Bytes(), &parsed))
	suite := parsed.Suite
	expect.Equal(t, "tests, failures and skipped", []int{suite.Tests, suite.Failures, suite.Skipped}, []int{4, 1, 1})
	expect.Contains(t, suite.Cases[0].Failure.Message, `]]></failure>&#xA;"\x00\x1b`)
	expect.Contains(t, suite.Cases[1].Output, "a small thing", "no bodies")
	expect.Contains(t, suite.Cases[2].Skipped.Message, "blind: ]]>")
	expect.Equal(t, "the clean case", suite.Cases[3], junitCase{Name: "clean", Class: "auditsift"})
}
