// Package webhookfailure finds admission webhooks that keep failing.
package webhookfailure

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/internal/sources"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is webhook-failure.
var Detector = &detectors.Detector{
	Name: detectorName,
	Doc:  doc,
	Need: sources.Need(sources.Quoted),
	Thresholds: append(detectors.Persistence{
		MinRequests:    10,
		MinDuration:    5 * time.Minute,
		MinMinutes:     4,
		SlowMinutes:    12,
		MinPerInstance: 1,
	}.Thresholds(), podlog.QuotedThreshold),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := settings.Persistence()
		judge := func(group detectors.Group) []detectors.Loop { return rule.Together(group.Loops) }
		requests := detectors.Tally{
			Patterns: []*detectors.Pattern{failedClosed, failedOpen},
			Rule:     rule,
			Judge:    judge,
			Timeless: true,
			Describe: describe,
			Explains: []string{"not-found-loop", "get-storm", "list-storm"},
		}
		return sources.Join(requests.NewState(), nil, inLogs(settings))
	},
}

const (
	detectorName = "webhook-failure"
	prefix       = "webhook/"

	expected        = "A webhook that is configured answers, and in time."
	deleteIfRemoved = "If what served it was removed, delete its entry from the webhook configuration too."
)

var (
	inMessage = detectors.NewField(`"`+prefix+`" + (.responseStatus.message | split(`+wording.StringLiteral(kube.WebhookFailurePrefix)+`)[1] | split("\u0022")[0])`, func(r *detectors.Request) string {
		_, name, _ := strings.Cut(r.Message, kube.WebhookFailurePrefix)
		name, _, _ = strings.Cut(name, `"`)
		return prefix + name
	})
	inAnnotation = detectors.NewField(`[.annotations | objects | to_entries[] | select(.key | startswith("failed-open.")) | "`+prefix+`" + .value] | min`, func(r *detectors.Request) (first string) {
		for key, name := range r.Annotations {
			if strings.HasPrefix(key, "failed-open.") && (first == "" || prefix+name < first) {
				first = prefix + name
			}
		}
		return first
	})

	failedClosed = &detectors.Pattern{
		Match:  kube.WebhookCallFailed,
		Blame:  inMessage,
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{inMessage},
	}
	failedOpen = &detectors.Pattern{
		Match:  detectors.Not(inAnnotation.Is("")),
		Blame:  inAnnotation,
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{inAnnotation},
	}
)

func describe(f *detectors.Finding, loops []detectors.Loop) {
	name := strings.TrimPrefix(f.Component, prefix)
	f.Expected, f.Fix = expected, deleteIfRemoved
	closed := detectors.Group{Loops: loops}.Of(failedClosed)
	if len(closed) == 0 {
		f.Explains = nil // Nobody is made to retry.
		f.Title = fmt.Sprintf("Webhook %s keeps failing, and requests pass unchecked", name)
		f.Actual = fmt.Sprintf("The API server cannot call the webhook %s, which fails open, so %s requests for %s are stored "+
			"without it: %s.",
			name, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f))
		f.Fix = `The API server's log gives the cause after "Failed calling webhook, failing open". Check the webhook's endpoints, caBundle and timeout. ` + f.Fix
		return
	}
	f.Severity = auditsiftv1.SeverityCritical
	f.Title = fmt.Sprintf("Webhook %s keeps failing, and blocks writes to %s", name, wording.Resources(f))
	f.Actual = fmt.Sprintf("The API server cannot call the webhook %s, which fails closed, so %s requests for %s are answered 500: %s.%s",
		name, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f), wording.ServerMessage(closed[0]))
	f.Fix = cause(closed[0].Latest().Message) + " " + f.Fix
}

func cause(message string) string {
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
