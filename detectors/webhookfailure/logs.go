package webhookfailure

import (
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func inLogs(settings detectors.Settings) *podlog.Rule {
	return &podlog.Rule{
		Detector: detectorName,
		Take:     takeLine,
		Judge:    podlog.Quoted(settings).Holds,
		Words:    lineWords,
		Describe: describeLines,
	}
}

func takeLine(line podlog.Line) podlog.Key {
	if !line.Signs.Any(logline.WebhookFailure) {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Webhook()}
}

func lineWords(m *podlog.Message) []string {
	return []string{"failed calling webhook ", strings.TrimPrefix(m.Component, prefix)}
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	name, last := strings.TrimPrefix(f.Component, prefix), verdict.Faults[0].Latest()
	// The API server logs every failure, and says when it lets the request pass. Anyone else hears only of those that block.
	if last.IsFromAPIServer() && !strings.Contains(last.Message, "failing closed") {
		f.Title = fmt.Sprintf("Webhook %s keeps failing, and requests pass unchecked", name)
	} else {
		f.Title, f.Severity = fmt.Sprintf("Webhook %s keeps failing, and blocks writes", name), auditsiftv1.SeverityCritical
	}
	f.Actual = fmt.Sprintf("The API server cannot call the webhook %s: %s. The last, from %s, says: %s",
		name, podlog.Pace(f), last.Component, podlog.Quote(last.Message))
	f.Expected = expected
	f.Fix = cause(last.Find(logline.WebhookFailure)["answer"]) + " " + deleteIfRemoved
	// Whatever else its callers log of it is an effect.
	f.ExplainedBy = nil
}
