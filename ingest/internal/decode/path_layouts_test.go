package decode

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// pathLayoutCases has at least one path for each of pathLayouts. want is NAMESPACE/POD/CONTAINER.
var pathLayoutCases = []struct{ name, path, want string }{
	{"must-gather", "gather.tar!namespaces/shop/pods/web/app/app/logs/current.log", "shop/web/app"},
	{"/var/log/pods", "/var/log/pods/shop_web_0f8e4c1a-93d7-4b5e-8a21-6c3d9e7f1b20/app/0.log", "shop/web/app"},
	{"/var/log/containers", "/var/log/containers/web_shop_app-" + strings.Repeat("0f", 32) + ".log", "shop/web/app"},
	{"CI job", "artifacts/pods/shop_web_app_previous.log", "shop/web/app"},
	{"cluster-info dump", "dump/shop/web/logs.txt", "shop/web/"},
	{"support bundle", "bundle/pod-logs/shop/web-0/app.previous.log", "shop/web-0/app"},
	{"Troubleshoot", "cluster-resources/pods/logs/shop/web/app-previous.log", "shop/web/app"},
	{"Rancher", "rke2/podlogs/cattle-fleet-system-fleet-agent-0-previous", "cattle-fleet-system/fleet-agent-0/"},
	{"sosreport", "sos_commands/kubernetes/kubectl_--namespace_shop_logs_web_-c_app", "shop/web/app"},
	{"folder named like a pod", "saved/web-7d9c6b5f4d-x2x9k/app.txt", "/web-7d9c6b5f4d-x2x9k/app"},
}

func TestPathLayouts(t *testing.T) {
	var firstMatches []int
	for _, c := range pathLayoutCases {
		got := producerFromPath(c.path)
		expect.Equal(t, c.name, got.namespace+"/"+got.pod+"/"+got.container, c.want)

		firstMatches = append(firstMatches, slices.IndexFunc(pathLayouts, func(layout *regexp.Regexp) bool {
			return layout.MatchString(c.path)
		}))
	}
	expectCaseForEachEntry(t, "pathLayouts", len(pathLayouts), firstMatches)
}
