// Package forbidden finds components that keep being refused.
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
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/internal/sources"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

const name = "forbidden-loop"

// Detector is forbidden-loop.
var Detector = &detectors.Detector{
	Name: name,
	Doc:  doc,
	Need: sources.Need(sources.Quoted),
	Thresholds: append(detectors.Persistence{MinRequests: 8, MinDuration: 5 * time.Minute, MinMinutes: 4, SlowMinutes: 12}.Thresholds(),
		detectors.CountThreshold("personMinutes", 12, "minMinutes for a user's kubectl or oc, and for pods that each ask only once"), podlog.QuotedThreshold),
	NewState: func(settings detectors.Settings) detectors.State {
		rule, patient := settings.Persistence(), settings.Persistence()
		patient.MinMinutes, patient.SlowMinutes, patient.MinPerInstance = settings.Count("personMinutes"), 0, 1
		judge := func(group detectors.Group) []detectors.Loop {
			switch busiest := group.Loops[0]; {
			case busiest.Pattern == deniedToNode:
			case busiest.Pattern == denied && busiest.Get(refusal) != byRBAC && busiest.Count() < int64(rule.MinPerInstance):
				// Old logs keep no message, and this is what namespaces that are being deleted look like.
				return nil
			case busiest.Get(byHand) != "", !rule.Repeated(group.Loops...):
				return patient.Together(group.Loops)
			}
			return rule.Together(group.Loops)
		}
		requests := detectors.Tally{
			Patterns: []*detectors.Pattern{unauthenticated, deniedToNode, denied, deniedPath},
			Rule: detectors.Persistence{
				SlowMinutes: rule.SlowMinutes,
				MinMinutes:  patient.MinMinutes,
				MinDuration: rule.MinDuration,
				MaxPause:    rule.MaxPause,
			},
			Judge:    judge,
			Timeless: true,
			Describe: describe,
			Explains: []string{"not-found-loop", "get-storm", "list-storm"},
		}
		return sources.Join(requests.NewState(), nil, inLogs(settings))
	},
}

var (
	// byHand is not empty for the tools that people type commands into.
	byHand = detectors.NewField(`if (.userAgent // "" | test("^(kubectl|oc)[/.]")) and (.user.username // "" | startswith("system:serviceaccount:") | not) then "by hand" else "" end`, func(r *detectors.Request) string {
		if strings.HasPrefix(r.Username, "system:serviceaccount:") {
			return ""
		}
		if end := strings.IndexAny(r.UserAgent, "/."); end >= 0 && (r.UserAgent[:end] == "kubectl" || r.UserAgent[:end] == "oc") {
			return "by hand"
		}
		return ""
	})
	// refusal keeps what RBAC denies apart from what admission does, on one resource.
	refusal = detectors.NewField(`if .annotations["authorization.k8s.io/decision"] == "forbid" or (.responseStatus.message // "" | contains("\u0022 cannot ")) then "`+byRBAC+`" else "" end`,
		func(r *detectors.Request) string {
			if r.Annotations["authorization.k8s.io/decision"] == "forbid" || strings.Contains(r.Message, `" cannot `) {
				return byRBAC
			}
			return ""
		})

	anonymous = detectors.Username.Is("system:anonymous")
	forbidden = detectors.All(
		detectors.Code(http.StatusForbidden),
		detectors.Not(detectors.Message.Contains("because it is being terminated")),
	)

	unauthenticated = &detectors.Pattern{
		Match:  detectors.All(detectors.Code(http.StatusUnauthorized), kube.OnResource),
		Object: kube.ResourceFields(byHand),
		Group:  []detectors.Field{detectors.Caller, byHand},
	}
	// The node authorizer refuses the objects of a pod that has just come or gone.
	// Only the same one, again and again, is a fault.
	deniedToNode = &detectors.Pattern{
		Match:  detectors.All(forbidden, detectors.Message.Contains("no relationship found")),
		Object: kube.ObjectFields(),
	}
	denied = &detectors.Pattern{
		// A Kubernetes client that is anonymous has lost its credentials. Anything else is a probe.
		Match: detectors.All(
			forbidden,
			kube.OnResource,
			detectors.Any(detectors.Not(anonymous), detectors.UserAgent.Contains(") kubernetes/")),
		),
		Object: kube.CollectionFields(byHand, refusal),
		Group:  []detectors.Field{detectors.Caller, byHand, refusal, detectors.APIGroup, detectors.Resource},
	}
	deniedPath = &detectors.Pattern{
		Match:  detectors.All(forbidden, detectors.Resource.Is(""), detectors.Not(anonymous)),
		Object: []detectors.Field{byHand, refusal, detectors.Path},
	}
)

const (
	byRBAC      = "RBAC"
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
	short, answer := wording.ShortComponent(f.Component), "403 Forbidden"
	switch busiest := loops[0]; {
	case busiest.Pattern == unauthenticated:
		f.Title, answer = short+" keeps calling with credentials that are refused", "401 Unauthorized"
	case rightOf(busiest).target.Verb == impersonate:
		f.Title = impersonationTitle(short, rightOf(busiest).target)
	case busiest.Pattern == denied && busiest.Get(refusal) != byRBAC && (isRead(busiest) || busiest.Latest().Message == ""):
		f.Title = fmt.Sprintf("%s keeps asking for %s, and is refused", short, wording.Resources(f))
	case busiest.Pattern == denied && busiest.Get(refusal) != byRBAC:
		f.Title = fmt.Sprintf("%s keeps sending %s that admission refuses", short, f.Targets[0].Resource)
	default:
		f.Title = fmt.Sprintf("%s keeps asking for %s without permission", short, wording.Resources(f))
	}
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and the API server answers %s: %s.%s",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), answer, wording.RequestRate(f), wording.ServerMessage(loops[0]))
	var missing []right
	for _, loop := range loops {
		if lacksRule(loop) {
			missing = append(missing, rightOf(loop))
		}
	}
	f.Expected = expected
	f.Fix = strings.TrimSpace(wording.Sentences(loops, remedy) + " " + grant(f.Component, missing))
}

func lacksRule(loop detectors.Loop) bool {
	user := loop.Latest().Username
	return loop.Get(refusal) == byRBAC && user != "system:anonymous" && !strings.HasPrefix(user, "system:node:")
}

func remedy(loop detectors.Loop) string {
	latest := loop.Latest()
	_, reason, _ := strings.Cut(latest.Message, "is forbidden: ")
	switch {
	case lacksRule(loop):
		return ""
	case loop.Pattern == unauthenticated:
		return renewCredentials
	case latest.Username == "system:anonymous":
		return "The client sends no credentials. Give it a kubeconfig or mount its service account's token."
	case loop.Pattern == deniedToNode || loop.Get(refusal) == byRBAC:
		return "A node may use only the objects of its own pods. Find what on the node asks for this one, " +
			"and give it a service account of its own."
	case latest.Message == "" && kube.Relayed.Matches(&detectors.Request{Subresource: loop.Get(detectors.Subresource)}):
		return "The log does not give the reason for refusing " + wording.Object(loop.Target()) +
			". Ask kubectl auth can-i, as that user. If it says yes, the 403 is from what the API server relays the request to."
	case latest.Message == "" && isRead(loop):
		return "The log does not give the reason for refusing " + wording.Object(loop.Target()) + ". Ask kubectl auth can-i, " +
			"as that user, or repeat the request to see the answer."
	case latest.Message == "":
		return "The log does not give the reason for refusing " + wording.Object(loop.Target()) + ". Repeat the request with " +
			"--dry-run=server to see it."
	}
	return changeRequestOrPolicy + " The reason is: " + strings.TrimSuffix(cmp.Or(reason, latest.Message), ".") + "."
}
