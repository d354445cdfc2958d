package webhookfailure

import (
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// podLogRule finds the same fault in the errors that pods log, for input that has no audit log.
func podLogRule(settings detectors.Settings) podlog.Rule {
	return podlog.Rule{
		Detector:    name,
		Key:         lineKey,
		IsFault:     podlog.APIErrorPersistence(settings).IsFault,
		SearchWords: searchWords,
		Describe:    describeLines,
	}
}

// lineKey counts all the failures of one webhook as one message, whoever logs them.
func lineKey(line podlog.Line) podlog.Key {
	if !line.Is(podlog.WebhookFailure) {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.WebhookComponent()}
}

func searchWords(m podlog.Message) []string {
	return []string{"failed calling webhook ", strings.TrimPrefix(m.Component, webhookPrefix)}
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	webhook := strings.TrimPrefix(f.Component, webhookPrefix)
	last := verdict.Faults[0].Latest()
	// The API server logs every failure, and says when it lets the request pass. Any other
	// component hears only of the failures that block its requests.
	if last.IsFromAPIServer() && !strings.Contains(last.Message, "failing closed") {
		f.Title = fmt.Sprintf("Webhook %s keeps failing, and requests pass unchecked", webhook)
	} else {
		f.Title = fmt.Sprintf("Webhook %s keeps failing, and blocks writes", webhook)
		f.Severity = auditsiftv1.SeverityCritical
	}
	f.Actual = fmt.Sprintf("The API server cannot call the webhook %s: %s. The last, from %s, says: %s",
		webhook, podlog.LineRate(f), last.Component, podlog.Excerpt(last.Message))
	f.Expected = expected
	f.Fix = remedy(last.Parts(podlog.WebhookFailure)["answer"]) + " " + deleteIfRemoved
	// Any other finding about these lines is an effect of the webhook's failure, and not its cause.
	f.ExplainedBy = nil
}
