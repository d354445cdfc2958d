package query

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/audit"
)

// Filter is the flags that choose records. All must hold.
type Filter struct {
	// Each list holds patterns, of which one must match: a trailing * makes a
	// prefix, and a leading - excludes.
	UIDs, Verbs, Users, FieldManagers, Namespaces, Names, Resources, Subresources, Codes, Stages []string

	FailedOnly bool
	// Before and After are RFC 3339.
	Before, After string
	// Duration, if set, is the longest that a request may have taken.
	Duration time.Duration
	// PodSecurity is "", "pod" or "all".
	PodSecurity string
	// Where is a CEL expression.
	Where string
}

type condition func(record) bool

func (f Filter) conditions() (all []condition, err error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	for _, list := range []struct {
		patterns []string
		value    func(record) string
	}{
		{f.Stages, record.stage}, {f.UIDs, record.GetAuditId}, {mapped(f.Verbs, strings.ToLower), record.GetVerb},
		{f.Users, record.GetUsername}, {f.Namespaces, record.GetNamespace}, {f.Names, record.GetName},
		{f.Subresources, record.GetSubresource}, {f.FieldManagers, fieldManager},
		{f.Codes, func(r record) string { return strconv.Itoa(int(r.Code)) }},
	} {
		all = append(all, anyOf(list.patterns, func(pattern string, r record) bool { return matches(pattern, list.value(r)) },
			func(r record) bool { return list.value(r) == "" }))
	}
	all = append(all, anyOf(f.Resources, matchesResource, func(r record) bool { return r.Resource == "" }))
	if f.FailedOnly {
		all = append(all, func(r record) bool { return r.Code >= http.StatusMultipleChoices })
	}
	if f.Duration > 0 {
		all = append(all, func(r record) bool { return r.Latency() <= f.Duration })
	}
	for _, bound := range []struct {
		flag, text string
		holds      func(received, limit time.Time) bool
	}{{"--before", f.Before, time.Time.Before}, {"--after", f.After, time.Time.After}} {
		if limit, err := time.Parse(time.RFC3339Nano, bound.text); err == nil {
			all = append(all, func(r record) bool { return bound.holds(r.Received(), limit) })
		} else if bound.text != "" {
			return nil, fmt.Errorf("%s must be an RFC 3339 time such as 2026-01-02T15:04:05Z, not %q", bound.flag, bound.text)
		}
	}
	if f.PodSecurity != "" {
		all = append(all, func(r record) bool {
			return (f.PodSecurity == "all" || r.Resource == "pods") && r.Details().Annotations["pod-security.kubernetes.io/audit-violations"] != ""
		})
	}
	return slices.DeleteFunc(all, func(c condition) bool { return c == nil }), nil
}

var codePattern = regexp.MustCompile(`^(-?(\d{1,3}|\d{0,2}\*))?$`)

// check refuses values that could match nothing, which would pass for a clean result.
func (f Filter) check() error {
	stages := audit.StageNames()
	for _, stage := range f.Stages {
		if stage != "" && !slices.ContainsFunc(stages, func(known string) bool { return matches(strings.TrimPrefix(stage, "-"), known) }) {
			return fmt.Errorf("--stage must be one of %s, or empty for all, not %q", strings.Join(stages, ", "), stage)
		}
	}
	for _, code := range f.Codes {
		if !codePattern.MatchString(code) {
			return fmt.Errorf("--http-status-code must be a code such as 404 or 5*, not %q", code)
		}
	}
	if f.Duration < 0 {
		return fmt.Errorf("--duration must be positive, not %s", f.Duration)
	}
	return nil
}

// anyOf returns nil for no patterns. Exclusions win, and alone they allow all
// else. None excludes a record that lacks the field, so -* leaves only those.
func anyOf(patterns []string, match func(string, record) bool, lacks condition) condition {
	var wanted, excluded []string
	for _, pattern := range patterns {
		if rest, ok := strings.CutPrefix(pattern, "-"); ok {
			excluded = append(excluded, rest)
		} else if pattern != "" {
			wanted = append(wanted, pattern)
		}
	}
	if len(wanted)+len(excluded) == 0 {
		return nil
	}
	return func(r record) bool {
		hits := func(pattern string) bool { return match(pattern, r) }
		return (lacks(r) || !slices.ContainsFunc(excluded, hits)) && (len(wanted) == 0 || slices.ContainsFunc(wanted, hits))
	}
}

func matches(pattern, value string) bool {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(value, prefix)
	}
	return pattern == value
}

// matchesResource reads resource.group, in which no dot means the core group.
func matchesResource(pattern string, r record) bool {
	resource, group, _ := strings.Cut(pattern, ".")
	return matches(resource, r.Resource) && matches(group, r.ApiGroup)
}

func fieldManager(r record) string {
	escaped := r.parameter("fieldManager")
	if manager, err := url.QueryUnescape(escaped); err == nil {
		return manager
	}
	return escaped
}

func mapped(texts []string, change func(string) string) (changed []string) {
	for _, text := range texts {
		changed = append(changed, change(text))
	}
	return changed
}
