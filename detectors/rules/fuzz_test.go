package rules

import (
	"os"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func FuzzEveryRefusalNamesItsLine(f *testing.F) {
	example, err := os.ReadFile("../../examples/rules/cluster-habits.yaml")
	expect.OK(f, err)
	f.Add(string(example))
	f.Add("rules:\n- &a {name: a, match: !!str true, count: 1, window: 1m, title: T, fix: F, groupBy: [verb]}\n- <<: *a\n  name: b\n- ~\n")
	f.Add("<<: *a")
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := Load([]File{{"r.yaml", content}}, nil); err != nil && !strings.HasPrefix(err.Error(), "r.yaml: line ") {
			t.Error(err)
		}
	})
}
