package podlog

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// apiAnswer is an error or warning of the API server that a line can quote.
type apiAnswer struct {
	category Category
	// code is the answer's HTTP status, or 0 for a warning.
	code int32
	// detector is the built-in detector that reports a loop of such answers.
	detector string
}

// apiAnswers are in the order in which [Line.Target] tries them.
var apiAnswers = []apiAnswer{
	{Forbidden, http.StatusForbidden, "forbidden-loop"},
	{RefusedByAdmission, http.StatusForbidden, "forbidden-loop"},
	{Unauthorized, http.StatusUnauthorized, "forbidden-loop"},
	{Invalid, http.StatusUnprocessableEntity, "invalid-request-loop"},
	{Conflict, http.StatusConflict, "update-conflict-loop"},
	{AlreadyExists, http.StatusConflict, "create-conflict-loop"},
	{APINotServed, http.StatusNotFound, "not-found-loop"},
	{NotFound, http.StatusNotFound, "not-found-loop"},
	{Deprecated, 0, "deprecated-api"},
}

// Target returns what the API error or warning in the line is about. It is nil if the
// line quotes none, or does not name a resource or a path.
func (l Line) Target() *detectors.Target {
	index := slices.IndexFunc(apiAnswers, func(answer apiAnswer) bool { return l.Is(answer.category) })
	if index < 0 {
		return nil
	}
	answer := apiAnswers[index]
	parts := l.Parts(answer.category)
	target := &detectors.Target{
		Verb:        parts["verb"],
		ApiGroup:    parts["group"],
		ApiVersion:  parts["version"],
		Resource:    cmp.Or(parts["resource"], kube.ResourceOfKind(parts["kind"])),
		Subresource: parts["subresource"],
		Namespace:   parts["namespace"],
		Name:        parts["name"],
		Path:        parts["path"],
		Code:        answer.code,
	}
	if target.Resource == "" && target.Path == "" {
		return nil
	}
	return target
}

// ForbiddenComponent returns the component of the service account that a [Forbidden]
// line says was denied. For any other line it is the line's own component.
func (l Line) ForbiddenComponent() string {
	account, isAccount := audit.ComponentOfAccount(l.Parts(Forbidden)["user"])
	if !isAccount {
		return l.Component
	}
	// Ingest can fold similar namespaces into one, such as tenant-*. It has done so for
	// the line's own component, but not for the account in the message.
	namespace, _, _ := strings.Cut(l.Component, "/")
	prefix, _, isFolded := strings.Cut(namespace, "*")
	if isFolded && strings.HasPrefix(account, prefix) {
		_, name, _ := strings.Cut(account, "/")
		return namespace + "/" + name
	}
	return account
}

// WebhookComponent returns "webhook/NAME" for the webhook in a [WebhookFailure] line.
func (l Line) WebhookComponent() string { return "webhook/" + l.Parts(WebhookFailure)["name"] }

// UnavailableAPIComponent returns "apiservice/VERSION.GROUP" for the aggregated API in an [APIUnavailable] line.
func (l Line) UnavailableAPIComponent() string {
	parts := l.Parts(APIUnavailable)
	// The autoscaler does not give the version, and every metrics API has long been at v1beta1.
	return "apiservice/" + cmp.Or(parts["version"], "v1beta1") + "." + parts["group"]
}

// PossibleCauses returns references to the findings of built-in detectors that would
// explain the line, for a finding's ExplainedBy. Those findings need not exist.
//
// ownDetector is the name of the detector that asks. A finding cannot explain itself, so
// that detector's findings are included only where the audit log would give them under
// another component, such as the pod's service account.
func (l Line) PossibleCauses(ownDetector string) (causes []*auditsiftv1.FindingRef) {
	add := func(ref *auditsiftv1.FindingRef) {
		isOtherComponent := ref.SameObjects && ref.Component != l.Component
		if ref.Component != "" && (ref.Detector != ownDetector || isOtherComponent) {
			causes = append(causes, ref)
		}
	}
	for _, answer := range apiAnswers {
		if l.Is(answer.category) {
			for _, caller := range l.callers() {
				add(&auditsiftv1.FindingRef{Detector: answer.detector, Component: caller, SameObjects: true})
			}
		}
	}
	if l.Is(WebhookFailure) {
		add(&auditsiftv1.FindingRef{Detector: "webhook-failure", Component: l.WebhookComponent()})
	}
	if l.Is(APIUnavailable) {
		add(&auditsiftv1.FindingRef{Detector: "reconcile-error-loop", Component: l.UnavailableAPIComponent()})
	}
	if l.Is(namesFinalizer) {
		add(&auditsiftv1.FindingRef{Detector: "stuck-finalizer", Component: "finalizer/" + l.Parts(namesFinalizer)["name"]})
	}
	// Each of these detectors can explain only those that come after it, so that no two explain each other.
	ranked := []struct {
		category           Category
		detector, template string
	}{
		{Panic, "panic", ""},
		{LeaseLost, "lease-lost", ""},
		{Throttled, "client-throttled", ""},
		{InformerFailure, "informer-failing", ""},
		{ReconcileError, "reconcile-error-loop", l.Template},
	}
	for _, cause := range ranked {
		if cause.detector == ownDetector {
			break
		}
		if l.Is(cause.category) {
			add(&auditsiftv1.FindingRef{Detector: cause.detector, Component: l.Component, Template: cause.template})
		}
	}
	return causes
}

// callers returns the components under which the audit log may count the requests of the line's writer.
func (l Line) callers() []string {
	callers := []string{l.Component, l.Account, l.ForbiddenComponent()}
	namespace, _, hasNamespace := strings.Cut(l.Component, "/")
	isAccountKnown := l.Account != "" || l.Is(Forbidden)
	// With no account known, any account of the namespace will do if the requests match. An informer's
	// line has no target, since it names a Go type and no resource, but an audit log still shows its 404s.
	if !isAccountKnown && hasNamespace && (l.Target() != nil || l.Is(APINotServed)) {
		callers = append(callers, finding.AnyCallerIn(namespace))
	}
	return slices.Compact(slices.Sorted(slices.Values(callers)))
}
