package podlog

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/logline"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// answer is an API error or warning that a line can quote, and the detector that reports a loop of them.
type answer struct {
	sign     logline.Signs
	code     int32
	detector string
}

// answers are in the order in which [Line.Target] tries them.
var answers = []answer{
	{logline.Forbidden, http.StatusForbidden, "forbidden-loop"},
	{logline.RefusedByAdmission, http.StatusForbidden, "forbidden-loop"},
	{logline.Unauthorized, http.StatusUnauthorized, "forbidden-loop"},
	{logline.Invalid, http.StatusUnprocessableEntity, "invalid-request-loop"},
	{logline.Conflict, http.StatusConflict, "update-conflict-loop"},
	{logline.AlreadyExists, http.StatusConflict, "create-conflict-loop"},
	{logline.APINotServed, http.StatusNotFound, "not-found-loop"},
	{logline.NotFound, http.StatusNotFound, "not-found-loop"},
	{logline.Deprecated, 0, "deprecated-api"},
}

// Target is what the API error or warning in a line is about. It is nil if the line quotes none, or does not say.
func (l Line) Target() *detectors.Target {
	index := slices.IndexFunc(answers, func(a answer) bool { return l.Signs.Any(a.sign) })
	if index < 0 {
		return nil
	}
	parts := l.Find(answers[index].sign)
	target := &detectors.Target{
		Verb:     parts["verb"],
		ApiGroup: parts["group"], ApiVersion: parts["version"], Resource: cmp.Or(parts["resource"], kube.ResourceOfKind(parts["kind"])),
		Subresource: parts["subresource"],
		Namespace:   parts["namespace"], Name: parts["name"], Path: parts["path"], Code: answers[index].code,
	}
	if target.Resource+target.Path == "" {
		return nil
	}
	return target
}

// Refused is the component whose request a line says was forbidden.
func (l Line) Refused() string {
	if account, isAccount := audit.ComponentOfAccount(l.Find(logline.Forbidden)["user"]); isAccount {
		// The line's own component has had its namespace folded.
		namespace, _, _ := strings.Cut(l.Component, "/")
		stem, _, isFolded := strings.Cut(namespace, "*")
		if _, name, _ := strings.Cut(account, "/"); isFolded && strings.HasPrefix(account, stem) {
			return namespace + "/" + name
		}
		return account
	}
	return l.Component
}

// Webhook is the component of the webhook that a line says could not be called.
func (l Line) Webhook() string { return "webhook/" + l.Find(logline.WebhookFailure)["name"] }

// MissingAPI is the component of the aggregated API that a line says is unavailable.
func (l Line) MissingAPI() string {
	parts := l.Find(logline.APIUnavailable)
	// The autoscaler does not give the version, and each metrics API has long had this one.
	return "apiservice/" + cmp.Or(parts["version"], "v1beta1") + "." + parts["group"]
}

// Causes are the findings that would explain a line. Of the detector named own, they
// take in only those that the audit log gives under the pod's service account.
func (l Line) Causes(own string) (causes []*auditsiftv1.FindingRef) {
	add := func(detector, name, template string, sameObjects bool) {
		if name != "" && (detector != own || sameObjects && name != l.Component) {
			causes = append(causes, &auditsiftv1.FindingRef{Detector: detector, Component: name, Template: template, SameObjects: sameObjects})
		}
	}
	for _, quoted := range answers {
		if l.Signs.Any(quoted.sign) {
			for _, caller := range l.callers() {
				add(quoted.detector, caller, "", true)
			}
		}
	}
	if l.Signs.Any(logline.WebhookFailure) {
		add("webhook-failure", l.Webhook(), "", false)
	}
	if l.Signs.Any(logline.APIUnavailable) {
		add("reconcile-error-loop", l.MissingAPI(), "", false)
	}
	if l.Signs.Any(logline.NamesFinalizer) {
		add("stuck-finalizer", "finalizer/"+l.Find(logline.NamesFinalizer)["name"], "", false)
	}
	// Each of these can explain only those that come after it.
	for _, rank := range []struct {
		sign               logline.Signs
		detector, template string
	}{
		{logline.Panic, "panic", ""},
		{logline.LeaseLost, "lease-lost", ""},
		{logline.Throttled, "client-throttled", ""},
		{logline.InformerFailure, "informer-failing", ""},
		{logline.ReconcileError, "reconcile-error-loop", l.Template},
	} {
		if rank.detector == own {
			break
		}
		if l.Signs.Any(rank.sign) {
			add(rank.detector, l.Component, rank.template, false)
		}
	}
	return causes
}

// callers are the components that the audit log may know a line's writer as.
func (l Line) callers() []string {
	callers := []string{l.Component, l.Account, l.Refused()}
	namespace, _, hasNamespace := strings.Cut(l.Component, "/")
	// An informer names a Go type and no resource, but an audit log that is there shows its 404s as a loop.
	if l.Account == "" && hasNamespace && !l.Signs.Any(logline.Forbidden) && (l.Target() != nil || l.Signs.Any(logline.APINotServed)) {
		callers = append(callers, finding.AnyCallerIn(namespace))
	}
	return slices.Compact(slices.Sorted(slices.Values(callers)))
}
