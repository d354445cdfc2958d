// Package servererrors finds APIs that keep answering 5xx.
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
	Thresholds: detectors.Persistence{MinRequests: 12, MinDuration: 6 * time.Minute, MinMinutes: 6, MaxPause: 10 * time.Minute, MinPerInstance: 1}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := settings.Persistence()
		judge := func(group detectors.Group) []detectors.Loop {
			failures := group.Of(ofCore, ofExtension, ofDiscovery)
			if len(failures) == 0 || !failures[0].Proved() && isTrickle(failures[0], group.Of(served)) {
				return nil
			}
			return rule.Together(failures)
		}
		return detectors.Tally{Patterns: []*detectors.Pattern{served, ofCore, ofExtension, ofDiscovery}, Rule: rule, Judge: judge, Timeless: true, Describe: describe}.NewState()
	},
}

const (
	apiServer = "kube-apiserver"
	prefix    = "apiservice/"
	// ownGroups matches the API groups that kube-apiserver defines.
	ownGroups = `^([a-z]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|` +
		`flowcontrol.apiserver|networking|node|rbac.authorization|resource|scheduling|storage).k8s.io)$`
)

var (
	failed = detectors.All(detectors.ServerError(), detectors.Not(kube.WebhookCallFailed), detectors.Not(kube.ServerErrorCausedByClient), detectors.Not(kube.Relayed), detectors.Not(kube.StreamingList))

	core    = detectors.NewField(`"`+apiServer+`"`, func(*detectors.Request) string { return apiServer })
	service = detectors.NewField(detectors.Path.JQ()+` | split("/") | "`+prefix+`" + .[3] + "." + .[2]`, func(r *detectors.Request) string {
		steps := append(strings.Split(detectors.Path.Of(r), "/"), "", "", "")
		return prefix + steps[3] + "." + steps[2]
	})

	ofCore = &detectors.Pattern{
		Match: detectors.All(failed, kube.OnResource, detectors.Any(detectors.APIGroup.Like(ownGroups), detectors.Message.Contains("etcdserver"), detectors.Code(http.StatusGatewayTimeout))),
		Blame: core, Object: kube.ResourceFields(), Group: []detectors.Field{detectors.APIGroup, detectors.Resource},
	}
	served      = &detectors.Pattern{Match: detectors.All(detectors.Succeeded(), kube.OnResource), Blame: core, Also: true, Group: ofCore.Group, Excuses: true}
	ofExtension = &detectors.Pattern{Match: detectors.All(failed, kube.OnResource), Blame: service, Object: kube.ResourceFields(), Group: []detectors.Field{service}}
	ofDiscovery = &detectors.Pattern{
		Match: detectors.All(failed, detectors.Path.Like(`^/apis/[^/]+[.][^/]+/[^/]+/?$`)),
		Blame: service, Object: []detectors.Field{detectors.Path}, Group: ofExtension.Group,
	}
)

// isTrickle reports whether under one in fifty requests with the same verb fails.
func isTrickle(failures detectors.Loop, served []detectors.Loop) bool {
	minutes := failures.Minutes()
	return len(minutes) > 0 && slices.ContainsFunc(served, func(loop detectors.Loop) bool {
		from, to := minutes[0].First, minutes[len(minutes)-1].Last.Add(time.Minute)
		return loop.Get(detectors.Verb) == failures.Get(detectors.Verb) && loop.Since(from)-loop.Since(to) > 50*failures.Since(from)
	})
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	name, latest := strings.TrimPrefix(f.Component, prefix), loops[0].Latest()
	answer := strings.TrimSpace(fmt.Sprint(latest.Code, " ", http.StatusText(int(latest.Code))))
	f.Title = fmt.Sprintf("The API %s keeps answering %s", name, answer)
	if f.Component == apiServer {
		f.Title = fmt.Sprintf("%s keeps answering %s for %s", apiServer, answer, wording.Resources(f))
	}
	f.Actual = fmt.Sprintf("The %s requests for %s are answered %s: %s.%s", wording.Verbs(f), wording.Objects(f.Targets), answer, wording.RequestRate(f), wording.ServerMessage(loops[0]))
	f.Expected = "An API that is registered answers its requests."
	switch {
	case strings.Contains(latest.Message, "conversion webhook"):
		f.Fix = "The conversion webhook of the CustomResourceDefinition fails. Check its Service and caBundle, or serve only the stored version."
	case strings.Contains(latest.Message, "etcd"):
		f.Fix = "etcd is failing or too slow. Check its members' health, its disk latency and its space quota."
	case f.Component == apiServer:
		f.Fix = "Search the API server's log for the audit IDs in the evidence: it has the cause. Time-outs usually come from etcd, a slow webhook or a very large list."
	case latest.Code != http.StatusServiceUnavailable:
		f.Fix = "Search for the audit IDs in the evidence in the log of the server behind the APIService " + name + ", which for a CRD is kube-apiserver."
	default:
		f.Fix = "The Available condition of the APIService " + name + " says why it cannot be reached. Mend the server behind it, or delete the APIService " +
			"if that was removed: while it fails, discovery is incomplete and namespaces cannot finish being deleted."
	}
}
