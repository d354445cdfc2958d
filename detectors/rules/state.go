package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/text"
)

// state is one rule at work on one cluster. It evaluates the expressions once
// for each request, and hands the Tally those that match.
type state struct {
	Tally    detectors.State `json:"tally"`
	Failures failures        `json:"failures"`

	rule  *Rule
	limit limit
	// keyFields read keys, which are the groupBy values of the request in hand.
	keyFields []detectors.Field
	keys      []string
	record    cel.Record
}

var (
	code = detectors.NewField(".responseStatus.code // 0 | tostring", func(r *detectors.Request) string { return strconv.Itoa(int(r.Code)) })
	// nonResourcePath leaves out an object's path, which would bring in its name.
	nonResourcePath = detectors.NewField(`if `+detectors.Resource.JQ()+` == "" then `+detectors.Path.JQ()+` else "" end`, func(r *detectors.Request) string {
		if r.Resource != "" {
			return ""
		}
		return detectors.Path.Of(r)
	}).ShownAs(detectors.Path)
)

func (r *Rule) newState(settings detectors.Settings) detectors.State {
	s := &state{rule: r, limit: limit{int64(settings.Count(countThreshold)), settings.Duration(windowThreshold)}, keys: make([]string, len(r.groupBy))}
	conditions := []string{r.match.ConditionJQ()}
	for i, key := range r.groupBy {
		expression, canFail := key.KeyJQ()
		if s.keyFields = append(s.keyFields, detectors.NewField(expression, func(*detectors.Request) string { return s.keys[i] })); canFail {
			conditions = append(conditions, "["+expression+"] != []")
		}
	}
	if conditions[0] == "" {
		conditions = nil
	}
	target := []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Subresource, detectors.Namespace, nonResourcePath, code}
	if r.keepsNames() {
		target = append(target, detectors.Name)
	}
	s.Tally = detectors.Tally{
		Patterns: []*detectors.Pattern{{
			Match:  detectors.Where(strings.Join(conditions, " and "), func(*detectors.Request) bool { return true }),
			Object: slices.Concat(target, s.keyFields),
			Group:  append([]detectors.Field{detectors.Caller}, s.keyFields...),
		}},
		Rule:  detectors.Persistence{Window: s.limit.window, MaxPause: s.limit.window},
		Judge: s.limit.judge, Timeless: true, Describe: s.describe,
	}.NewState()
	return s
}

// keepsNames is false for a rule that has no interest in names, so that its count
// is whole however many objects there are.
func (r *Rule) keepsNames() bool {
	reads := func(e *cel.Expression) bool { return e.Reads("objectRef.name") }
	return reads(r.match) || slices.ContainsFunc(r.groupBy, reads)
}

func (s *state) Observe(pass *detectors.Pass, event *detectors.Event) {
	if !event.Request.GetCounted() {
		return
	}
	matched, err := false, s.Failures.admit()
	if err == nil {
		s.record = cel.NewRecord(event, nil)
		matched, err = s.evaluate()
		s.record = cel.Record{}
	}
	if err != nil {
		s.Failures.add(event, err)
	} else if matched {
		s.Tally.Observe(pass, event)
	}
}

// maxKeyBytes bounds a stored groupBy value. A longer one ends in a hash of the whole.
const maxKeyBytes = 256

func (s *state) evaluate() (matched bool, err error) {
	if matched, err = s.rule.match.Holds(&s.record); err != nil {
		return false, fmt.Errorf("match: %w", err)
	}
	for i := 0; matched && i < len(s.keys); i++ {
		key, err := s.rule.groupBy[i].Text(&s.record)
		if err != nil {
			return false, fmt.Errorf("groupBy: %w", err)
		}
		if s.keys[i] = key; len(key) > maxKeyBytes {
			s.keys[i] = fmt.Sprintf("%s%016x", text.Clip(key, maxKeyBytes), xxh3.HashString(key))
		}
	}
	return matched, nil
}

func (s *state) Report(pass *detectors.Pass) {
	if reason, advice := s.Failures.blindSpot(); reason != "" && pass.BlindSpot != nil {
		pass.BlindSpot(reason, advice)
	}
	guarded := *pass
	// Exemptions can leave too little of a group that reached the count.
	guarded.Report = func(f *detectors.Finding) {
		if f.Count+f.UnlistedCount >= s.limit.count {
			pass.Report(f)
		}
	}
	s.Tally.Report(&guarded)
}
