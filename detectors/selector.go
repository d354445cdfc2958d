package detectors

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/internal/jq"
)

// Selector is a condition on a request that can also be written in jq. The zero
// Selector matches nothing.
type Selector struct {
	match func(*Request) bool
	jq    string
}

// Where makes a selector. The jq condition must hold for the same records as
// match, and hold no single quote. If it is empty, a finding that rests on the
// selector has no reproduce command.
func Where(jqCondition string, match func(*Request) bool) Selector {
	if jqCondition != "" {
		jqCondition = "(" + jqCondition + ")"
	}
	return Selector{match, jqCondition}
}

// Matches reports whether the request meets the condition.
func (s Selector) Matches(r *Request) bool { return s.match != nil && s.match(r) }

// condition is empty if jq cannot say it.
func (s Selector) condition() string {
	if s.match == nil {
		return "false"
	}
	return s.jq
}

// test selects by a jq filter on the field's value.
func (f Field) test(filter string, match func(*Request) bool) Selector {
	if f.jq == "" {
		return Selector{match: match}
	}
	return Where(f.jq+` // "" `+filter, match)
}

// Is selects requests whose field is one of the values.
func (f Field) Is(value string, others ...string) Selector {
	if len(others) == 0 {
		return f.test("| . == "+jq.String(value), func(r *Request) bool { return f.read(r) == value })
	}
	values := append([]string{value}, others...)
	return f.test("| IN("+jq.Strings(values)+")", func(r *Request) bool { return slices.Contains(values, f.read(r)) })
}

// Contains selects requests whose field has the text in it.
func (f Field) Contains(text string) Selector {
	return f.test("| contains("+jq.String(text)+")", func(r *Request) bool { return strings.Contains(f.read(r), text) })
}

// Like selects requests whose field matches a regular expression, which must
// mean the same to Go and to jq. It panics on one that is not valid.
func (f Field) Like(expression string) Selector {
	compiled := regexp.MustCompile(expression)
	return f.test("| test("+jq.String(expression)+")", func(r *Request) bool { return compiled.MatchString(f.read(r)) })
}

// Under selects requests whose field is one of the paths, or lies below one:
// "/livez" takes "/livez/ping" but not "/livezone".
func (f Field) Under(root string, others ...string) Selector {
	roots := append([]string{root}, others...)
	folders := make([]string, len(roots))
	for i, root := range roots {
		folders[i] = root + "/"
	}
	return f.test(`| [. + "/" | startswith(`+jq.Strings(folders)+")] | any", func(r *Request) bool {
		return slices.ContainsFunc(roots, func(root string) bool {
			below, ok := strings.CutPrefix(f.read(r), root)
			return ok && (below == "" || below[0] == '/')
		})
	})
}

// Code selects requests answered with this HTTP status.
func Code(code int32) Selector {
	return Selector{func(r *Request) bool { return r.Code == code }, ".responseStatus.code == " + strconv.Itoa(int(code))}
}

// Succeeded selects requests answered 2xx that were no dry run.
func Succeeded() Selector {
	return Selector{
		func(r *Request) bool { return r.Code/100 == 2 && !strings.Contains(r.Uri, "dryRun=") },
		`((.responseStatus.code // 0) / 100 | floor) == 2 and (.requestURI // "" | contains("dryRun=") | not)`,
	}
}

// All selects requests that every selector does. Put the rarest first.
func All(first Selector, others ...Selector) Selector {
	parts := append([]Selector{first}, others...)
	return Selector{func(r *Request) bool {
		for _, part := range parts {
			if !part.Matches(r) {
				return false
			}
		}
		return true
	}, joinConditions(parts, " and ")}
}

// Any selects requests that at least one selector does.
func Any(first Selector, others ...Selector) Selector {
	parts := append([]Selector{first}, others...)
	return Where(joinConditions(parts, " or "), func(r *Request) bool {
		for _, part := range parts {
			if part.Matches(r) {
				return true
			}
		}
		return false
	})
}

// Not selects the requests that s does not.
func Not(s Selector) Selector {
	condition := s.condition()
	if condition != "" {
		condition += " | not"
	}
	return Where(condition, func(r *Request) bool { return !s.Matches(r) })
}

func joinConditions(parts []Selector, operator string) string {
	conditions := make([]string, len(parts))
	for i, part := range parts {
		if conditions[i] = part.condition(); conditions[i] == "" {
			return ""
		}
	}
	return strings.Join(conditions, operator)
}
