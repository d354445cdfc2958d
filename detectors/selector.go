package detectors

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/detectors/internal/shape"
	"github.com/auditsift/auditsift/internal/audit/jq"
)

// Selector is a condition on a request that can also be written in jq. The zero
// Selector matches nothing.
type Selector struct {
	match func(*Request) bool
	jq    string
	// never holds the classes of request that it is sure not to match.
	never shape.Set
	// parts are those of a selector made by All.
	parts []Selector
	// isQuick is set if it only compares one of the record's own fields.
	isQuick bool
}

// Where makes a selector. The jq condition must hold for the same records as
// match, and hold no single quote. If it is empty, a finding that rests on the
// selector has no reproduce command.
func Where(jqCondition string, match func(*Request) bool) Selector {
	if jqCondition != "" {
		jqCondition = "(" + jqCondition + ")"
	}
	return Selector{match: match, jq: jqCondition}
}

// Matches reports whether the request meets the condition.
func (s Selector) Matches(r *Request) bool { return s.match != nil && s.match(r) }

// Kinds returns the kinds of event that the selector can match. The set can hold more
// than those: only [Verb]'s Is, [Code], [Succeeded] and [ServerError] narrow it.
func (s Selector) Kinds() EventKinds { return EventKinds(s.classes()) }

// classes are those of the requests that it can match.
func (s Selector) classes() shape.Set {
	if s.match == nil {
		return 0
	}
	return ^s.never
}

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
	values := append([]string{value}, others...)
	s := f.test("| . == "+jq.String(value), func(r *Request) bool { return f.read(r) == value })
	if len(others) > 0 {
		s = f.test("| IN("+jq.Strings(values)+")", func(r *Request) bool { return slices.Contains(values, f.read(r)) })
	}
	if s.isQuick = slices.Contains([]Field{Verb, APIGroup, Resource, Subresource, Namespace, Name}, f); f == Verb {
		s.never = ^shape.Verbs(values)
	}
	return s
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
	return Selector{match: func(r *Request) bool { return r.Code == code }, jq: ".responseStatus.code == " + strconv.Itoa(int(code)), never: ^shape.Code(code), isQuick: true}
}

// Succeeded selects requests answered 2xx that were no dry run.
func Succeeded() Selector {
	return Selector{
		match: func(r *Request) bool {
			// Most URIs have no query, and one byte is quicker to look for.
			return r.Code/100 == 2 && (strings.IndexByte(r.Uri, '=') < 0 || !strings.Contains(r.Uri, "dryRun="))
		},
		jq:    `((.responseStatus.code // 0) / 100 | floor) == 2 and (.requestURI // "" | contains("dryRun=") | not)`,
		never: ^shape.Code(http.StatusOK),
	}
}

// ServerError selects requests answered 5xx.
func ServerError() Selector {
	const least = http.StatusInternalServerError
	return Selector{match: func(r *Request) bool { return r.Code >= least }, jq: ".responseStatus.code >= 500", never: ^shape.Code(least), isQuick: true}
}

// All selects requests that every selector does. Put the rarest first.
func All(first Selector, others ...Selector) Selector {
	parts := append([]Selector{first}, others...)
	every := Selector{jq: joinConditions(parts, " and ")}
	for _, part := range parts {
		if every.never |= ^part.classes(); part.parts == nil {
			part.parts = []Selector{part}
		}
		every.parts = append(every.parts, part.parts...)
	}
	// The quick ones go first. The rest keep their order, as one may guard the next.
	var tests []func(*Request) bool
	for _, isQuick := range []bool{true, false} {
		for _, part := range every.parts {
			if part.isQuick == isQuick {
				tests = append(tests, part.match)
			}
		}
	}
	every.match = func(r *Request) bool {
		for _, holds := range tests {
			if holds == nil || !holds(r) {
				return false
			}
		}
		return true
	}
	return every
}

// Any selects requests that at least one selector does.
func Any(first Selector, others ...Selector) Selector {
	parts := append([]Selector{first}, others...)
	either := Where(joinConditions(parts, " or "), func(r *Request) bool {
		for i := range parts {
			if match := parts[i].match; match != nil && match(r) {
				return true
			}
		}
		return false
	})
	either.never = shape.All
	for _, part := range parts {
		either.never &^= part.classes()
	}
	return either
}

// Not selects the requests that s does not.
func Not(s Selector) Selector {
	condition := s.condition()
	if condition != "" {
		condition += " | not"
	}
	match := s.match
	opposite := Where(condition, func(r *Request) bool { return match == nil || !match(r) })
	opposite.isQuick = s.isQuick
	return opposite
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
