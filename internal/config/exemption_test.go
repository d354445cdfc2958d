package config_test

import (
	"testing"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Reading the file is tested by cmd/auditsift/testdata.
func TestExemptionCovers(t *testing.T) {
	target := &auditsiftv1.Target{Resource: "deployments", ApiGroup: "apps", Subresource: "status", Namespace: "e2e-x7", Name: "web"}
	for text, want := range map[string]bool{
		"component=*operator":                  true,
		"component=shop/*":                     true,
		"component=s*p*r":                      true,
		"component=kubelet":                    true,
		"component=shop/operator + kubelet":    true,
		"component=operator":                   false,
		"component=kube*ubelet":                false,
		"resource=deployments":                 true,
		"resource=deployments.apps/status":     true,
		"resource=*/status":                    true,
		"resource=deployments/scale":           false,
		"resource=deployments.batch":           false,
		"namespace=e2e-*, name=web":            true,
		"namespace=e2e-*,name=we?":             false,
		"reason=known, and filed,name=another": false,
	} {
		exemption, err := config.ParseExemption(text)
		expect.OK(t, err)
		expect.Equal(t, text, exemption.Covers("shop/operator + kubelet", target), want)
	}
	expect.Equal(t, "a path, by name", config.Exemption{Name: "/healthz*"}.Covers("c", &auditsiftv1.Target{Path: "/healthz/ping"}), true)
	expect.Equal(t, "a whole component, by one resource", config.Exemption{Component: "c", Resource: "*"}.Covers("c", nil), false)
}
