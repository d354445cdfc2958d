// Package forbidden provides the detector forbidden-loop, which finds components that keep
// sending a request that is refused with 401 or 403. The rule is in explain.txt.
//
// Start reading at the patterns, and then rules.judge. logs.go finds the same fault in pod
// logs, and rbac.go writes the RBAC objects that the remedy proposes.
package forbidden

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/sources"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

const name = "forbidden-loop"

// Detector is forbidden-loop.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: sources.Need(sources.PodLogs),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("personMinutes", 12, "minMinutes for a user's kubectl or oc, and for pods that each ask only once"),
		podlog.APIErrorThreshold(),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{MinRequests: 8, MinDuration: 5 * time.Minute, MinMinutes: 4, SlowMinutes: 12}

func newState(settings detectors.Settings) detectors.State {
	r := rules{usual: settings.Persistence(), patient: settings.Persistence()}
	r.patient.MinMinutes = settings.Count("personMinutes")
	r.patient.SlowMinutes = 0
	r.patient.MinPerInstance = 1
	requests := detectors.Tally{
		Patterns: []*detectors.Pattern{unauthenticated, deniedToNode, denied, deniedPath},
		// Beside a Judge, Rule only decides how many minutes are kept. They must be enough for both rules.
		Rule: detectors.Persistence{
			SlowMinutes: r.usual.SlowMinutes,
			MinMinutes:  r.patient.MinMinutes,
			MinDuration: r.usual.MinDuration,
			MaxPause:    r.usual.MaxPause,
		},
		Judge:    r.judge,
		Describe: describe,
		Explains: []string{"not-found-loop", "get-storm", "list-storm"},
		Timeless: true,
	}
	return sources.Join(requests.NewState(), sources.Others{PodLogs: podLogRule(settings).NewState()})
}

// byHand is not empty for a request from kubectl or oc that no service account sent, since a person may have typed it.
var byHand = detectors.NewField(`if (.userAgent // "" | test("^(kubectl|oc)[/.]")) and `+
	`(.user.username // "" | startswith("system:serviceaccount:") | not) then "by hand" else "" end`, readByHand)

func readByHand(r *detectors.Request) string {
	if strings.HasPrefix(r.Username, "system:serviceaccount:") {
		return ""
	}
	end := strings.IndexAny(r.UserAgent, "/.")
	if end >= 0 && (r.UserAgent[:end] == "kubectl" || r.UserAgent[:end] == "oc") {
		return "by hand"
	}
	return ""
}

// refusedBy is byRBAC if RBAC denied a request, and empty if admission did or the log does
// not say. It keeps the two kinds of refusal on one resource apart.
var refusedBy = detectors.NewField(`if .annotations["authorization.k8s.io/decision"] == "forbid" or `+
	`(.responseStatus.message // "" | contains("\u0022 cannot ")) then "`+byRBAC+`" else "" end`, readRefusedBy)

const byRBAC = "RBAC"

func readRefusedBy(r *detectors.Request) string {
	if r.Annotations["authorization.k8s.io/decision"] == "forbid" || strings.Contains(r.Message, `" cannot `) {
		return byRBAC
	}
	return ""
}

var (
	anonymous = detectors.Username.Is("system:anonymous")
	// forbidden leaves out the creates in a namespace that is being deleted, which end by themselves.
	forbidden = detectors.All(
		detectors.Code(http.StatusForbidden),
		detectors.Not(detectors.Message.Contains("because it is being terminated")),
	)

	// unauthenticated counts all of a component's requests that are answered 401 as one group.
	unauthenticated = &detectors.Pattern{
		Match:  detectors.All(detectors.Code(http.StatusUnauthorized), kube.OnResource),
		Object: kube.ResourceFields(byHand),
		Group:  []detectors.Field{detectors.Caller, byHand},
	}
	// deniedToNode counts the node authorizer's refusals for each object on its own. It
	// refuses the objects of any pod that has just come or gone, so only repeats are a fault.
	deniedToNode = &detectors.Pattern{
		Match:  detectors.All(forbidden, detectors.Message.Contains("no relationship found")),
		Object: kube.ObjectFields(),
	}
	// denied counts the other refusals on one resource, whatever the objects' names.
	denied = &detectors.Pattern{
		// An anonymous Kubernetes client has lost its credentials. Any other anonymous caller is a probe.
		Match: detectors.All(
			forbidden,
			kube.OnResource,
			detectors.Any(detectors.Not(anonymous), detectors.UserAgent.Contains(") kubernetes/")),
		),
		Object: kube.CollectionFields(byHand, refusedBy),
		Group:  []detectors.Field{detectors.Caller, byHand, refusedBy, detectors.APIGroup, detectors.Resource},
	}
	// deniedPath counts the refusals of a path such as /metrics.
	deniedPath = &detectors.Pattern{
		Match:  detectors.All(forbidden, detectors.Resource.Is(""), detectors.Not(anonymous)),
		Object: []detectors.Field{byHand, refusedBy, detectors.Path},
	}
)

// rules holds the detector's thresholds.
type rules struct {
	usual detectors.Persistence
	// patient is for a person at a terminal, and for many pods that each ask only once.
	patient detectors.Persistence
}

// judge returns all the loops of a group if together they meet the rule that fits them.
func (r rules) judge(group detectors.Group) []detectors.Loop {
	busiest := group.Loops[0]
	switch {
	case busiest.Pattern == deniedToNode:
		return r.usual.Together(group.Loops)
	case busiest.Pattern == denied && busiest.Get(refusedBy) != byRBAC && busiest.Count() < int64(r.usual.MinPerInstance):
		// A few refusals in each of many namespaces is how namespaces that are being deleted
		// look in an old log, which keeps no message.
		return nil
	case busiest.Get(byHand) != "" || !r.usual.Repeated(group.Loops...):
		return r.patient.Together(group.Loops)
	}
	return r.usual.Together(group.Loops)
}

const (
	impersonate = "impersonate"

	expected = "A component has the permissions that it uses, and does not repeat a request that was refused until " +
		"something has changed."
	renewCredentials = "The token or certificate has expired or been revoked. Read the token file again as it rotates, " +
		"which current client libraries do, or issue new credentials."
	changeRequestOrPolicy = "Change the request, or the policy that refuses it, and back off meanwhile."
)

// isRead reports whether a loop's requests are reads, which admission never sees.
func isRead(loop detectors.Loop) bool {
	return slices.Contains([]string{"get", "list", "watch"}, loop.Get(detectors.Verb))
}

func impersonationTitle(short string, target *detectors.Target) string {
	return fmt.Sprintf("%s keeps trying to impersonate %s without permission", short, target.Resource)
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	short := wording.ShortComponent(f.Component)
	answer := "403 Forbidden"
	switch busiest := loops[0]; {
	case busiest.Pattern == unauthenticated:
		f.Title = short + " keeps calling with credentials that are refused"
		answer = "401 Unauthorized"
	case rightOf(busiest).target.Verb == impersonate:
		f.Title = impersonationTitle(short, rightOf(busiest).target)
	case busiest.Pattern == denied && busiest.Get(refusedBy) != byRBAC && (isRead(busiest) || busiest.Latest().Message == ""):
		f.Title = fmt.Sprintf("%s keeps asking for %s, and is refused", short, wording.Resources(f))
	case busiest.Pattern == denied && busiest.Get(refusedBy) != byRBAC:
		f.Title = fmt.Sprintf("%s keeps sending %s that admission refuses", short, f.Targets[0].Resource)
	default:
		f.Title = fmt.Sprintf("%s keeps asking for %s without permission", short, wording.Resources(f))
	}
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and the API server answers %s: %s.%s",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), answer, wording.RequestRate(f), wording.ServerMessage(loops[0]))
	var missing []right
	for _, loop := range loops {
		if lacksRBACRule(loop) {
			missing = append(missing, rightOf(loop))
		}
	}
	f.Expected = expected
	f.Fix = strings.TrimSpace(wording.Sentences(loops, remedy) + " " + grant(f.Component, missing))
}

// lacksRBACRule reports whether an RBAC rule would end a loop. Nodes and anonymous callers should not be given one.
func lacksRBACRule(loop detectors.Loop) bool {
	user := loop.Latest().Username
	return loop.Get(refusedBy) == byRBAC && user != "system:anonymous" && !strings.HasPrefix(user, "system:node:")
}

// remedy returns the advice for one loop. It is empty where grant gives the advice.
func remedy(loop detectors.Loop) string {
	latest := loop.Latest()
	_, reason, _ := strings.Cut(latest.Message, "is forbidden: ")
	noReason := "The log does not give the reason for refusing " + wording.Object(loop.Target()) + ". "
	switch {
	case lacksRBACRule(loop):
		return ""
	case loop.Pattern == unauthenticated:
		return renewCredentials
	case latest.Username == "system:anonymous":
		return "The client sends no credentials. Give it a kubeconfig or mount its service account's token."
	case loop.Pattern == deniedToNode || loop.Get(refusedBy) == byRBAC:
		return "A node may use only the objects of its own pods. Find what on the node asks for this one, " +
			"and give it a service account of its own."
	case latest.Message == "" && kube.Relayed.Matches(&detectors.Request{Subresource: loop.Get(detectors.Subresource)}):
		return noReason + "Ask kubectl auth can-i, as that user. If it says yes, the 403 is from what the API server relays the request to."
	case latest.Message == "" && isRead(loop):
		return noReason + "Ask kubectl auth can-i, as that user, or repeat the request to see the answer."
	case latest.Message == "":
		return noReason + "Repeat the request with --dry-run=server to see it."
	}
	return changeRequestOrPolicy + " The reason is: " + strings.TrimSuffix(cmp.Or(reason, latest.Message), ".") + "."
}
