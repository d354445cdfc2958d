// Package webhookfailure provides the detector webhook-failure, which finds admission webhooks
// that the API server keeps failing to call. The rule is in explain.txt.
//
// The patterns in this file use Blame, so that a finding is about the webhook and not about
// the caller. logs.go finds the same fault in pod logs. Start reading at newState.
package webhookfailure

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/sources"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is webhook-failure.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       sources.Need(sources.PodLogs),
	Thresholds: append(defaults.Thresholds(), podlog.APIErrorThreshold()),
	NewState:   newState,
}

var defaults = detectors.Persistence{MinRequests: 10, MinDuration: 5 * time.Minute, MinMinutes: 4, SlowMinutes: 12, MinPerInstance: 1}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	requests := detectors.Tally{
		Patterns: []*detectors.Pattern{failedClosed, failedOpen},
		Rule:     rule,
		// Both patterns group by the webhook, so all its failures are judged together.
		Judge:    func(group detectors.Group) []detectors.Loop { return rule.Together(group.Loops) },
		Describe: describe,
		Explains: []string{"not-found-loop", "get-storm", "list-storm"},
		Timeless: true,
	}
	return sources.Join(requests.NewState(), sources.Others{PodLogs: podLogRule(settings).NewState()})
}

const (
	name          = "webhook-failure"
	webhookPrefix = "webhook/"

	expected        = "A webhook that is configured answers, and in time."
	deleteIfRemoved = "If what served it was removed, delete its entry from the webhook configuration too."
)

var (
	// failedClosed counts the requests that a failing webhook blocked.
	failedClosed = &detectors.Pattern{
		Match:  kube.WebhookCallFailed,
		Blame:  webhookInMessage,
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{webhookInMessage},
	}
	// failedOpen counts the requests that passed without the webhook's check.
	failedOpen = &detectors.Pattern{
		Match:  detectors.Not(webhookInAnnotation.Is("")),
		Blame:  webhookInAnnotation,
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{webhookInAnnotation},
	}
)

// webhookInMessage is the component of the webhook that the API server's answer names.
var webhookInMessage = detectors.NewField(
	`"`+webhookPrefix+`" + (.responseStatus.message | split(`+wording.StringLiteral(kube.WebhookFailurePrefix)+`)[1] | split("\u0022")[0])`,
	func(r *detectors.Request) string {
		_, rest, _ := strings.Cut(r.Message, kube.WebhookFailurePrefix)
		webhook, _, _ := strings.Cut(rest, `"`)
		return webhookPrefix + webhook
	})

// webhookInAnnotation is the component of the webhook that an audit annotation says failed open.
// Of several, it is the one that sorts first. It is empty if there is none.
var webhookInAnnotation = detectors.NewField(
	`[.annotations | objects | to_entries[] | select(.key | startswith("failed-open.")) | "`+webhookPrefix+`" + .value] | min`,
	func(r *detectors.Request) (first string) {
		for key, webhook := range r.Annotations {
			if strings.HasPrefix(key, "failed-open.") && (first == "" || webhookPrefix+webhook < first) {
				first = webhookPrefix + webhook
			}
		}
		return first
	})

func describe(f *detectors.Finding, loops []detectors.Loop) {
	webhook := strings.TrimPrefix(f.Component, webhookPrefix)
	f.Expected = expected
	closed := detectors.Group{Loops: loops}.Of(failedClosed)
	if len(closed) == 0 {
		f.Explains = nil // The requests succeed, so no caller is made to retry.
		f.Title = fmt.Sprintf("Webhook %s keeps failing, and requests pass unchecked", webhook)
		f.Actual = fmt.Sprintf("The API server cannot call the webhook %s, which fails open, so %s requests for %s are stored "+
			"without it: %s.",
			webhook, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f))
		f.Fix = `The API server's log gives the cause after "Failed calling webhook, failing open". ` +
			"Check the webhook's endpoints, caBundle and timeout. " + deleteIfRemoved
		return
	}
	f.Severity = auditsiftv1.SeverityCritical
	f.Title = fmt.Sprintf("Webhook %s keeps failing, and blocks writes to %s", webhook, wording.Resources(f))
	f.Actual = fmt.Sprintf("The API server cannot call the webhook %s, which fails closed, so %s requests for %s are answered 500: %s.%s",
		webhook, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f), wording.ServerMessage(closed[0]))
	f.Fix = remedy(closed[0].Latest().Message) + " " + deleteIfRemoved
}

// remedy returns the advice for the error with which a call to a webhook failed.
func remedy(message string) string {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) })
	}
	switch {
	case has("no endpoints available"):
		return "The webhook's Service has no ready pod: look at its Deployment and readiness probe."
	case has("x509", "tls:"):
		return "The webhook's certificate is not trusted: renew it, and check its DNS names and the configuration's caBundle."
	case has("deadline exceeded", "i/o timeout", "Timeout"):
		return "The webhook does not answer in time: check that the control plane can reach its port, and its load."
	case has("not found"):
		return "The webhook's Service does not exist: create it, or correct clientConfig."
	}
	return "Check that the webhook's pods run, and listen on the port and path of its clientConfig."
}
