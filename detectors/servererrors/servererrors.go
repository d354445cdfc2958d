// Package servererrors provides the detector server-errors, which finds APIs that keep
// answering 5xx. The rule is in explain.txt. Its patterns use Blame, so that a finding
// is about the server that fails and not about the caller. Start reading at judge.
package servererrors

import (
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is server-errors.
var Detector = &detectors.Detector{
	Name:       "server-errors",
	Doc:        doc,
	Need:       detectors.NeedAuditLog(),
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

var defaults = detectors.Persistence{
	MinRequests:    12,
	MinDuration:    6 * time.Minute,
	MinMinutes:     6,
	MaxPause:       10 * time.Minute,
	MinPerInstance: 1,
}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	return detectors.Tally{
		Patterns: []*detectors.Pattern{success, coreFailure, extensionFailure, discoveryFailure},
		Rule:     rule,
		Judge:    func(group detectors.Group) []detectors.Loop { return judge(rule, group) },
		Describe: describe,
		Timeless: true,
	}.NewState()
}

const (
	apiServer        = "kube-apiserver"
	apiServicePrefix = "apiservice/"
	// ownGroups matches the API groups that kube-apiserver defines.
	ownGroups = `^([a-z]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|` +
		`coordination|discovery|events|flowcontrol.apiserver|networking|node|rbac.authorization|resource|scheduling|storage).k8s.io)$`
)

var (
	// failed selects the 5xx answers that are the API's own fault.
	failed = detectors.All(
		detectors.ServerError(),
		detectors.Not(kube.WebhookCallFailed),
		detectors.Not(kube.ServerErrorCausedByClient),
		detectors.Not(kube.Relayed),
		detectors.Not(kube.StreamingList),
	)

	// kubeAPIServer and apiService name the component to blame.
	kubeAPIServer = detectors.NewField(`"`+apiServer+`"`, func(*detectors.Request) string { return apiServer })
	apiService    = detectors.NewField(detectors.Path.JQ()+` | split("/") | "`+apiServicePrefix+`" + .[3] + "." + .[2]`,
		func(r *detectors.Request) string {
			// The path is /apis/GROUP/VERSION/.... The padding makes a shorter one safe to index.
			steps := append(strings.Split(detectors.Path.Of(r), "/"), "", "", "")
			return apiServicePrefix + steps[3] + "." + steps[2]
		})

	// coreFailure counts the failures of Kubernetes' own APIs, and the time-outs and etcd errors of any API.
	coreFailure = &detectors.Pattern{
		Match: detectors.All(
			failed,
			kube.OnResource,
			detectors.Any(
				detectors.APIGroup.Like(ownGroups),
				detectors.Message.Contains("etcdserver"),
				detectors.Code(http.StatusGatewayTimeout),
			),
		),
		Blame:  kubeAPIServer,
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{detectors.APIGroup, detectors.Resource},
	}
	// success counts the requests that succeed on the same resource, for isRare.
	success = &detectors.Pattern{
		Match:   detectors.All(detectors.Succeeded(), kube.OnResource),
		Blame:   kubeAPIServer,
		Also:    true,
		Group:   coreFailure.Group,
		Excuses: true,
	}
	// extensionFailure counts the other failures, which are those of an aggregated API or a custom resource.
	extensionFailure = &detectors.Pattern{
		Match:  detectors.All(failed, kube.OnResource),
		Blame:  apiService,
		Object: kube.ResourceFields(),
		Group:  []detectors.Field{apiService},
	}
	// discoveryFailure counts the failures of such an API's discovery document.
	discoveryFailure = &detectors.Pattern{
		Match:  detectors.All(failed, detectors.Path.Like(`^/apis/[^/]+[.][^/]+/[^/]+/?$`)),
		Blame:  apiService,
		Object: []detectors.Field{detectors.Path},
		Group:  extensionFailure.Group,
	}
)

// judge returns the failures of one API if together they meet the rule.
func judge(rule detectors.Persistence, group detectors.Group) []detectors.Loop {
	failures := group.Of(coreFailure, extensionFailure, discoveryFailure)
	if len(failures) == 0 {
		return nil
	}
	if busiest := failures[0]; !busiest.Proved() && isRare(busiest, group.Of(success)) {
		return nil
	}
	return rule.Together(failures)
}

// isRare reports whether under one in fifty requests with the same verb failed, during the minutes of the failures.
func isRare(failures detectors.Loop, successes []detectors.Loop) bool {
	const successesPerFailure = 50
	minutes := failures.Minutes()
	if len(minutes) == 0 {
		return false
	}
	from := minutes[0].First
	to := minutes[len(minutes)-1].Last.Add(time.Minute)
	return slices.ContainsFunc(successes, func(loop detectors.Loop) bool {
		if loop.Get(detectors.Verb) != failures.Get(detectors.Verb) {
			return false
		}
		return loop.Since(from)-loop.Since(to) > successesPerFailure*failures.Since(from)
	})
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	name := strings.TrimPrefix(f.Component, apiServicePrefix)
	latest := loops[0].Latest()
	answer := strings.TrimSpace(fmt.Sprint(latest.Code, " ", http.StatusText(int(latest.Code))))
	f.Title = fmt.Sprintf("The API %s keeps answering %s", name, answer)
	if f.Component == apiServer {
		f.Title = fmt.Sprintf("%s keeps answering %s for %s", apiServer, answer, wording.Resources(f))
	}
	f.Actual = fmt.Sprintf("The %s requests for %s are answered %s: %s.%s",
		wording.Verbs(f), wording.Objects(f.Targets), answer, wording.RequestRate(f), wording.ServerMessage(loops[0]))
	f.Expected = "An API that is registered answers its requests."
	switch {
	case strings.Contains(latest.Message, "conversion webhook"):
		f.Fix = "The conversion webhook of the CustomResourceDefinition fails. Check its Service and caBundle, " +
			"or serve only the stored version."
	case strings.Contains(latest.Message, "etcd"):
		f.Fix = "etcd is failing or too slow. Check its members' health, its disk latency and its space quota."
	case f.Component == apiServer:
		f.Fix = "Search the API server's log for the audit IDs in the evidence: it has the cause. Time-outs usually come from etcd, " +
			"a slow webhook or a very large list."
	case latest.Code != http.StatusServiceUnavailable:
		f.Fix = "Search for the audit IDs in the evidence in the log of the server behind the APIService " + name + ", which for a " +
			"CRD is kube-apiserver."
	default:
		f.Fix = "The Available condition of the APIService " + name + " says why it cannot be reached. Mend the server behind it, " +
			"or delete the APIService " +
			"if that was removed: while it fails, discovery is incomplete and namespaces cannot finish being deleted."
	}
}
