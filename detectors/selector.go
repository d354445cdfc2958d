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
	// excluded holds the shapes of request that the selector is sure not to match.
	excluded shape.Set
	// parts are the selectors that All joined to make this one. They are nil for any other selector.
	parts []Selector
	// isCheap is set if the selector only compares one of the record's own fields.
	isCheap bool
}

// Where makes a selector from a Go function and the same condition in jq. The jq condition
// must hold for the same records as match, and contain no single quote. If the condition
// is empty, a finding that rests on the selector has no reproduce command.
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
func (s Selector) Kinds() EventKinds { return EventKinds(s.shapes()) }

// shapes returns the shapes of the requests that the selector can match.
func (s Selector) shapes() shape.Set {
	if s.match == nil {
		return 0
	}
	return ^s.excluded
}

// condition returns the selector in jq, or "" if jq cannot express it.
func (s Selector) condition() string {
	if s.match == nil {
		return "false"
	}
	return s.jq
}

// where makes a selector whose jq condition is a filter on the field's value.
func (f Field) where(filter string, match func(*Request) bool) Selector {
	if f.jq == "" {
		return Selector{match: match}
	}
	return Where(f.jq+` // "" `+filter, match)
}

// Is selects requests whose field is one of the values.
func (f Field) Is(value string, others ...string) Selector {
	values := append([]string{value}, others...)
	s := f.where("| . == "+jq.String(value), func(r *Request) bool { return f.read(r) == value })
	if len(others) > 0 {
		s = f.where("| IN("+jq.Strings(values)+")", func(r *Request) bool { return slices.Contains(values, f.read(r)) })
	}
	s.isCheap = slices.Contains([]Field{Verb, APIGroup, Resource, Subresource, Namespace, Name}, f)
	if f == Verb {
		s.excluded = ^shape.Verbs(values)
	}
	return s
}

// Contains selects requests whose field has the text in it.
func (f Field) Contains(text string) Selector {
	return f.where("| contains("+jq.String(text)+")", func(r *Request) bool { return strings.Contains(f.read(r), text) })
}

// Like selects requests whose field matches a regular expression, which must
// mean the same to Go and to jq. Like panics if the expression is not valid.
func (f Field) Like(expression string) Selector {
	compiled := regexp.MustCompile(expression)
	return f.where("| test("+jq.String(expression)+")", func(r *Request) bool { return compiled.MatchString(f.read(r)) })
}

// Under selects requests whose field is one of the paths, or lies below one:
// "/livez" takes "/livez/ping" but not "/livezone".
func (f Field) Under(root string, others ...string) Selector {
	roots := append([]string{root}, others...)
	folders := make([]string, len(roots))
	for i, root := range roots {
		folders[i] = root + "/"
	}
	return f.where(`| [. + "/" | startswith(`+jq.Strings(folders)+")] | any", func(r *Request) bool {
		return slices.ContainsFunc(roots, func(root string) bool {
			below, ok := strings.CutPrefix(f.read(r), root)
			return ok && (below == "" || below[0] == '/')
		})
	})
}

// Code selects requests answered with this HTTP status.
func Code(code int32) Selector {
	return Selector{
		match:    func(r *Request) bool { return r.Code == code },
		jq:       ".responseStatus.code == " + strconv.Itoa(int(code)),
		excluded: ^shape.Code(code),
		isCheap:  true,
	}
}

// Succeeded selects requests answered 2xx that were not dry runs.
func Succeeded() Selector {
	return Selector{
		match: func(r *Request) bool {
			// Most URIs have no query, and one byte is quicker to look for.
			return r.Code/100 == 2 && (strings.IndexByte(r.Uri, '=') < 0 || !strings.Contains(r.Uri, "dryRun="))
		},
		jq:       `((.responseStatus.code // 0) / 100 | floor) == 2 and (.requestURI // "" | contains("dryRun=") | not)`,
		excluded: ^shape.Code(http.StatusOK),
	}
}

// ServerError selects requests answered 5xx.
func ServerError() Selector {
	return Selector{
		match:    func(r *Request) bool { return r.Code >= http.StatusInternalServerError },
		jq:       ".responseStatus.code >= 500",
		excluded: ^shape.Code(http.StatusInternalServerError),
		isCheap:  true,
	}
}

// All selects the requests that every selector matches. For speed, put first the
// selector that matches least often.
func All(first Selector, others ...Selector) Selector {
	parts := append([]Selector{first}, others...)
	every := Selector{jq: joinConditions(parts, " and ")}
	for _, part := range parts {
		every.excluded |= ^part.shapes()
		if part.parts == nil {
			every.parts = append(every.parts, part)
		} else {
			every.parts = append(every.parts, part.parts...)
		}
	}
	tests := cheapFirst(every.parts)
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

// cheapFirst returns the selectors' functions with the cheap ones first. The rest keep
// their order, because a selector may rely on the one before it having matched.
func cheapFirst(selectors []Selector) []func(*Request) bool {
	var cheap, rest []func(*Request) bool
	for _, s := range selectors {
		if s.isCheap {
			cheap = append(cheap, s.match)
		} else {
			rest = append(rest, s.match)
		}
	}
	return append(cheap, rest...)
}

// Any selects the requests that at least one selector matches.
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
	either.excluded = shape.All
	for _, part := range parts {
		either.excluded &^= part.shapes()
	}
	return either
}

// Not selects the requests that s does not match.
func Not(s Selector) Selector {
	condition := s.condition()
	if condition != "" {
		condition += " | not"
	}
	match := s.match
	opposite := Where(condition, func(r *Request) bool { return match == nil || !match(r) })
	opposite.isCheap = s.isCheap
	return opposite
}

// joinConditions returns "" if any of the selectors has no jq condition.
func joinConditions(parts []Selector, operator string) string {
	conditions := make([]string, len(parts))
	for i, part := range parts {
		conditions[i] = part.condition()
		if conditions[i] == "" {
			return ""
		}
	}
	return strings.Join(conditions, operator)
}
