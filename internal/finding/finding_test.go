package finding_test

import (
	"testing"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Tickets are labelled with these. They are the first 16 hex digits of
// printf 'not-found-loop\0shop/web' | sha256sum, and of the same after 'prod\0'.
func TestIdentityIsFrozen(t *testing.T) {
	f := &auditsiftv1.Finding{Component: "shop/web"}
	finding.Identify(f, "prod", "not-found-loop")
	expect.Equal(t, "fingerprint", f.Fingerprint, "56b239682b39a5e5")
	expect.Equal(t, "id", f.Id, "7d853e743ff76ca0")
}

func TestVisible(t *testing.T) {
	of := func(detector, severity, state string, count int64, explains string) *auditsiftv1.Finding {
		f := &auditsiftv1.Finding{Component: "c", Severity: severity, State: state, Count: count, Explains: []*auditsiftv1.FindingRef{{Detector: explains, Component: "c"}}}
		finding.Identify(f, "prod", detector)
		return f
	}
	for name, c := range map[string]struct {
		a, b *auditsiftv1.Finding
		want string
	}{
		"an effect is hidden":             {of("a", "warning", "active", 1, "b"), of("b", "warning", "active", 9, ""), "a"},
		"a worse effect is not":           {of("a", "info", "active", 1, "b"), of("b", "warning", "active", 9, ""), "ba"},
		"nor one that outlasts its cause": {of("a", "warning", "ended", 1, "b"), of("b", "warning", "active", 9, ""), "ba"},
		"a withdrawn cause hides nothing": {of("a", "warning", "withdrawn", 1, "b"), of("b", "warning", "active", 9, ""), "b"},
		"one of a cycle stays":            {of("a", "warning", "active", 1, "b"), of("b", "warning", "active", 9, "a"), "b"},
	} {
		got := ""
		for _, f := range finding.Visible([]*auditsiftv1.Finding{c.a, c.b}) {
			got += f.Detector
		}
		expect.Equal(t, name, got, c.want)
	}
}
