package text_test

import (
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/text"
)

func TestPathKeepsItsEnd(t *testing.T) {
	image := "gather.tar.xz!/registry-example-org-gather-sha256-" + strings.Repeat("0f", 32)
	for path, want := range map[string]string{
		"a/b/c/d/e/f/g.log": "a/b/c/d/e/f/g.log",
		image + "/namespaces/shop/pods/cart-0/cart/cart/logs/current.log": "…/cart-0/cart/cart/logs/current.log",
		image + "/audit_logs/kube-apiserver/audit.log.gz":                 "…/audit_logs/kube-apiserver/audit.log.gz",
		strings.Repeat("x", 200):                                          strings.Repeat("x", 200),
	} {
		expect.Equal(t, path, text.ShortPath(path), want)
	}
}
