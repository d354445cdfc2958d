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

// describe fills in a finding's texts from the rule's templates. listed are the finding's
// loops, busiest first.
func (s *state) describe(f *detectors.Finding, listed []detectors.Loop) {
	data := templateData{finding: f, busiest: listed[0], state: s}
	f.Title = text.Clip(oneLine(s.rule.title.fill(data)), maxTitleBytes)
	f.Expected = s.rule.expected.fill(data)
	f.Fix = s.rule.fix.fill(data)
	f.Actual = s.actual(data)
	f.Reproduce = strings.ReplaceAll(f.Reproduce, cel.ComponentPlaceholder, jq.String(f.Component))
	// A clipped groupBy value equals nothing in the log, so the command would count nothing.
	if slices.ContainsFunc(listed, s.hasClippedKey) {
		f.Reproduce = ""
	}
}

func (s *state) hasClippedKey(loop detectors.Loop) bool {
	return slices.ContainsFunc(s.keyFields, func(key detectors.Field) bool { return len(loop.Get(key)) > maxKeyBytes })
}

// actual returns the finding's account of what happened, for which a rule has no template.
func (s *state) actual(data templateData) string {
	requests := text.Count(totalCount(data.finding), "request")
	lines := []string{
		fmt.Sprintf("%s made %s of this kind, and reached the limit of %s within %s:",
			data.finding.Component, requests, text.Number(s.limit.count), text.Duration(s.limit.window)),
		"  " + oneLine(s.rule.match.String()),
	}
	if len(s.rule.groupBy) > 0 {
		lines = append(lines, "They are counted in groups. That of the busiest target has:")
	}
	for i, key := range s.rule.groupBy {
		lines = append(lines, fmt.Sprintf("  %s = %q", oneLine(key.String()), data.groupByValue(i)))
	}
	return text.Clip(strings.Join(lines, "\n"), maxTextBytes)
}
