package detectors

import (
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

// Matches reports whether the request meets the condition.
func (s Selector) Matches(r *Request) bool { return s.match != nil && s.match(r) }

func (s Selector) condition() string {
	if s.match == nil {
		return "false"
	}
	return s.jq
}

// Is selects requests whose field is one of the values.
func (f Field) Is(value string, others ...string) Selector {
	values := append([]string{value}, others...)
	condition := "(" + f.jq() + ") == " + jq.String(value)
	if len(others) > 0 {
		condition = "(" + f.jq() + " | IN(" + jq.Strings(values) + "))"
	}
	return Selector{func(r *Request) bool { return slices.Contains(values, f.read(r)) }, condition}
}

// Contains selects requests whose field has the text in it.
func (f Field) Contains(text string) Selector {
	return Selector{
		func(r *Request) bool { return strings.Contains(f.read(r), text) },
		"(" + f.jq() + " | contains(" + jq.String(text) + "))",
	}
}

// Under selects requests whose field is one of the paths, or lies below one:
// "/livez" takes "/livez/ping" but not "/livezone".
func (f Field) Under(root string, others ...string) Selector {
	roots := append([]string{root}, others...)
	folders := make([]string, len(roots))
	for i, root := range roots {
		folders[i] = root + "/"
	}
	return Selector{
		func(r *Request) bool {
			return slices.ContainsFunc(roots, func(root string) bool {
				below, ok := strings.CutPrefix(f.read(r), root)
				return ok && (below == "" || below[0] == '/')
			})
		},
		"([(" + f.jq() + `) + "/" | startswith(` + jq.Strings(folders) + ")] | any)",
	}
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
	conditions := make([]string, len(parts))
	for i, part := range parts {
		conditions[i] = part.condition()
	}
	return Selector{
		func(r *Request) bool {
			for _, part := range parts {
				if !part.Matches(r) {
					return false
				}
			}
			return true
		},
		strings.Join(conditions, " and "),
	}
}

// Not selects the requests that s does not.
func Not(s Selector) Selector {
	return Selector{func(r *Request) bool { return !s.Matches(r) }, "(" + s.condition() + " | not)"}
}
