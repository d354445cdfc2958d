package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/audit/jq"
	"github.com/auditsift/auditsift/internal/text"
)

const (
	defaultExpected = "Fewer such requests than {{threshold}} in any {{window}}."
	maxTitleBytes   = 240
	maxTextBytes    = 4000
)

func (s *state) describe(f *detectors.Finding, listed []detectors.Loop) {
	busiest := facts{finding: f, loop: listed[0], state: s}
	f.Title = text.Clip(oneLine(s.rule.title.fill(busiest)), maxTitleBytes)
	f.Expected, f.Fix, f.Actual = s.rule.expected.fill(busiest), s.rule.fix.fill(busiest), s.actual(busiest)
	f.Reproduce = strings.ReplaceAll(f.Reproduce, cel.ComponentPlaceholder, jq.String(f.Component))
	if slices.ContainsFunc(listed, s.hasClippedKey) {
		f.Reproduce = ""
	}
}

func (s *state) hasClippedKey(loop detectors.Loop) bool {
	return slices.ContainsFunc(s.keyFields, func(key detectors.Field) bool { return len(loop.Get(key)) > maxKeyBytes })
}

func (s *state) actual(busiest facts) string {
	lines := []string{
		fmt.Sprintf("%s made %s of this kind, and reached the limit of %s within %s:",
			busiest.finding.Component, text.Count(busiest.count(), "request"), text.Number(s.limit.count), text.Duration(s.limit.window)),
		"  " + oneLine(s.rule.match.String()),
	}
	if len(s.rule.groupBy) > 0 {
		lines = append(lines, "They are counted in groups. That of the busiest target has:")
	}
	for i, key := range s.rule.groupBy {
		lines = append(lines, fmt.Sprintf("  %s = %q", oneLine(key.String()), busiest.key(i)))
	}
	return text.Clip(strings.Join(lines, "\n"), maxTextBytes)
}
