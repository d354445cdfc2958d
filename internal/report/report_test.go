package report_test

import (
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func scanOf(text string) report.Scan {
	scoped := problem.Problem{Problem: &auditsiftv1.Problem{Component: text, Scope: &auditsiftv1.Scope{Text: text}}}
	return report.Scan{Notes: []string{text}, Problems: []problem.Problem{scoped}, Findings: []*auditsiftv1.Finding{{
		Severity: "warning", Component: text, Title: text, Actual: text, Cluster: text,
		Targets: []*auditsiftv1.Target{{Name: text}}, Evidence: []*auditsiftv1.Evidence{{Text: text}},
	}}}
}

func TestTerminalObeysNothingFromALog(t *testing.T) {
	for _, colour := range []bool{false, true} {
		var out strings.Builder
		text := report.Text{Colour: colour}
		text.Scan(scanOf("a\x1b[2J\r\u202eb"))
		text.Problems([]*auditsiftv1.Problem{scanOf("\x1b[2J").Problems[0].Problem})
		expect.OK(t, text.Flush(&out))
		expect.Lacks(t, out.String(), "\x1b[2J", "\r", "\u202e")
		expect.Contains(t, out.String(), `a\x1b[2J\r\u202eb`)
		expect.Equal(t, "has colour", strings.Contains(out.String(), "\x1b["), colour)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	var out strings.Builder
	expect.OK(t, scanOf("- <b>[x](y) | ``` @all").WriteMarkdown(&out))
	const escaped = "\\- \\<b\\>\\[x\\](y) \\| \\`\\`\\` `@all`"
	expect.Contains(t, out.String(), "## "+escaped+"\n", "| "+escaped+" |\n", "````text\n  - <b>[x](y) | ``` @all\n````")
}

func TestScopeInEachOutput(t *testing.T) {
	scan := scanOf("in 3 of 3 clusters with team=<b>\n")
	sections := report.Problem(scan.Problems[0].Problem, scan.Findings, report.Unabridged).Sections
	expect.Contains(t, sections, `{Where 1 cluster. It happens in 3 of 3 clusters with team=<b>\n.`, "later changes come as comments")
	var out strings.Builder
	var text report.Text
	text.Problems([]*auditsiftv1.Problem{scan.Problems[0].Problem})
	expect.OK(t, text.Flush(&out))
	expect.Contains(t, out.String(), "\n          in 3 of 3 clusters with team=<b>\\n\n")
	expect.OK(t, scan.WriteMarkdown(&out))
	expect.Contains(t, out.String(), "## Where problems happen\n", `: in 3 of 3 clusters with team=\<b\>\\n.`)
}

func TestAlign(t *testing.T) {
	expect.Equal(t, "lines", report.Align([][]string{{"N", "Name", "End"}, {"1,200", "日本", "x"}, {"7", "abcde", "y"}}),
		[]string{"    N  Name   End", "1,200  日本   x", "    7  abcde  y"})
}
