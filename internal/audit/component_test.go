package audit_test

import (
	"testing"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// A changed name would file every known problem again.
func TestNamesAreFrozen(t *testing.T) {
	folder := audit.NewNamespaceFolder([]string{"tenant-*-system"})
	for _, c := range []struct{ username, agent, want string }{
		{"system:serviceaccount:shop:web", "other/v1", "shop/web"},
		{"system:serviceaccount:clusters-5c1f:control-plane-operator", "", "clusters-*/control-plane-operator"},
		{"system:serviceaccount:tenant-42-system:agent", "", "tenant-*-system/agent"},
		{"system:serviceaccount:tenant-42:agent", "", "tenant-42/agent"},
		{"system:node:worker-7", "multus/v4", "kubelet"},
		{"system:admin", "config-operator-manager", "config-operator-manager"},
		{"system:kube-scheduler", "kube-scheduler/v1.31.0 (linux/amd64) kubernetes/abc/scheduler", "kube-scheduler"},
		{"system:admin", "Go-http-client/2.0", "system:admin"},
		{"dev@example.com", "kubectl/v1.31.0 (darwin/arm64)", "dev@example.com"},
		{"system:anonymous", "", "system:anonymous"},
		{"", "labeller/v1", "labeller"},
		{"", "curl/8.0", "unauthenticated"},
	} {
		request := new(auditsiftv1.Request)
		request.Component, request.ComponentKind = audit.ComponentOf(c.username, c.agent)
		folder.Fold(request)
		folder.Fold(request)
		expect.Equal(t, c.username+" "+c.agent, request.Component, c.want)
	}
}
