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

// state is one rule at work on one cluster. It evaluates the rule's expressions once for
// each request, and passes the requests that match to a Tally, which counts them.
// Exported fields are stored.
type state struct {
	Tally    detectors.State `json:"tally"`
	Failures failures        `json:"failures"`

	rule  *Rule
	limit limit
	// record is the request being evaluated. It is a field so that it is not allocated each time.
	record cel.Record
	// keys are that request's groupBy values, and keyFields are the Fields through which
	// the Tally reads them.
	keys      []string
	keyFields []detectors.Field
}

var responseCode = detectors.NewField(
	".responseStatus.code // 0 | tostring",
	func(r *detectors.Request) string { return strconv.Itoa(int(r.Code)) },
)

// nonResourcePath is the path of a request such as /version. It is empty for a request to
// a resource, whose path would bring in the object's name.
var nonResourcePath = detectors.NewField(
	`if `+detectors.Resource.JQ()+` == "" then `+detectors.Path.JQ()+` else "" end`,
	func(r *detectors.Request) string {
		if r.Resource != "" {
			return ""
		}
		return detectors.Path.Of(r)
	},
).ShownAs(detectors.Path)

func (r *Rule) newState(settings detectors.Settings) detectors.State {
	s := &state{
		rule:  r,
		limit: limit{count: int64(settings.Count(countThreshold)), window: settings.Duration(windowThreshold)},
		keys:  make([]string, len(r.groupBy)),
	}
	for i, key := range r.groupBy {
		expression, _ := key.KeyJQ()
		s.keyFields = append(s.keyFields, detectors.NewField(expression, func(*detectors.Request) string { return s.keys[i] }))
	}
	pattern := &detectors.Pattern{
		// The Tally is given only requests that match, so the selector supplies nothing but its jq.
		Match:  detectors.Where(r.matchJQ(), func(*detectors.Request) bool { return true }),
		Object: slices.Concat(r.targetFields(), s.keyFields),
		Group:  append([]detectors.Field{detectors.Caller}, s.keyFields...),
	}
	s.Tally = detectors.Tally{
		Patterns: []*detectors.Pattern{pattern},
		Rule:     detectors.Persistence{Window: s.limit.window, MaxPause: s.limit.window},
		Judge:    s.limit.judge,
		Timeless: true,
		Describe: s.describe,
	}.NewState()
	return s
}

// matchJQ returns a jq condition for the requests that the rule counts: those that match,
// and on which no groupBy expression fails. It returns "" if jq cannot express the match.
func (r *Rule) matchJQ() string {
	condition := r.match.ConditionJQ()
	if condition == "" {
		return ""
	}
	conditions := []string{condition}
	for _, key := range r.groupBy {
		if expression, canFail := key.KeyJQ(); canFail {
			conditions = append(conditions, "["+expression+"] != []")
		}
	}
	return strings.Join(conditions, " and ")
}

// targetFields returns the fields that tell a finding's targets apart.
func (r *Rule) targetFields() []detectors.Field {
	fields := []detectors.Field{
		detectors.APIGroup, detectors.Resource, detectors.Subresource, detectors.Namespace, nonResourcePath, responseCode,
	}
	if r.readsObjectName() {
		fields = append(fields, detectors.Name)
	}
	return fields
}

// readsObjectName reports whether the rule's expressions read objectRef.name. Only such a
// rule counts each object apart. Any other rule's count is complete however many objects there are.
func (r *Rule) readsObjectName() bool {
	reads := func(e *cel.Expression) bool { return e.Reads("objectRef.name") }
	return reads(r.match) || slices.ContainsFunc(r.groupBy, reads)
}

// Observe implements [detectors.State].
func (s *state) Observe(pass *detectors.Pass, event *detectors.Event) {
	if !event.Request.GetCounted() {
		return
	}
	s.Failures.Requests++
	if s.Failures.isOverBudget() {
		s.Failures.add(event, errOverBudget)
		return
	}
	s.record = cel.NewRecord(event, nil)
	matched, err := s.evaluate()
	s.record = cel.Record{} // Do not keep the event in memory.
	if err != nil {
		s.Failures.add(event, err)
		return
	}
	if matched {
		s.Tally.Observe(pass, event)
	}
}

// maxKeyBytes bounds a stored groupBy value. A longer value is clipped, and followed by a
// hash of the whole so that different values stay apart.
const maxKeyBytes = 256

// evaluate reports whether s.record matches the rule. If it does, evaluate also fills in s.keys.
func (s *state) evaluate() (bool, error) {
	matched, err := s.rule.match.Holds(&s.record)
	if err != nil {
		return false, fmt.Errorf("match: %w", err)
	}
	if !matched {
		return false, nil
	}
	for i, expression := range s.rule.groupBy {
		key, err := expression.Text(&s.record)
		if err != nil {
			return false, fmt.Errorf("groupBy: %w", err)
		}
		if len(key) > maxKeyBytes {
			key = fmt.Sprintf("%s%016x", text.Clip(key, maxKeyBytes), xxh3.HashString(key))
		}
		s.keys[i] = key
	}
	return true, nil
}

// Report implements [detectors.State].
func (s *state) Report(pass *detectors.Pass) {
	reason, advice := s.Failures.blindSpot()
	if reason != "" && pass.BlindSpot != nil {
		pass.BlindSpot(reason, advice)
	}
	// Exemptions can take so much from a group that what is left no longer reaches the count.
	filtered := *pass
	filtered.Report = func(f *detectors.Finding) {
		if totalCount(f) >= s.limit.count {
			pass.Report(f)
		}
	}
	s.Tally.Report(&filtered)
}
