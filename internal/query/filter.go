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

// Filter is the flags that choose records. A record must pass every flag that is set.
type Filter struct {
	// Each of these lists holds patterns, and a record must match one pattern of each list that is not empty.
	// A trailing * makes a pattern a prefix, and a leading - makes it exclude what it matches.
	UIDs, Verbs, Users, FieldManagers, Namespaces, Names, Resources, Subresources, Codes, Stages []string

	// FailedOnly keeps the requests whose status code is 300 or more.
	FailedOnly bool
	// Before and After bound the time at which a request was received. Each is in RFC 3339, or empty for no bound.
	Before, After string
	// Duration is the longest that a request may have taken. Zero means no limit.
	Duration time.Duration
	// PodSecurity keeps the requests that violate a Pod Security standard: "pod" for those on pods,
	// and "all" for those on any resource.
	PodSecurity string
	// Where is a CEL expression that must be true of the record.
	Where string
}

// A condition reports whether a record passes one flag.
type condition func(record) bool

// conditions returns a condition for each flag that is set, except Where.
func (f Filter) conditions() ([]condition, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	before, err := timeCondition("--before", f.Before, time.Time.Before)
	if err != nil {
		return nil, err
	}
	after, err := timeCondition("--after", f.After, time.Time.After)
	if err != nil {
		return nil, err
	}
	all := []condition{
		fieldCondition(f.Stages, record.stage),
		fieldCondition(f.UIDs, record.GetAuditId),
		fieldCondition(lowerCased(f.Verbs), record.GetVerb),
		fieldCondition(f.Users, record.GetUsername),
		fieldCondition(f.Namespaces, record.GetNamespace),
		fieldCondition(f.Names, record.GetName),
		fieldCondition(f.Subresources, record.GetSubresource),
		fieldCondition(f.FieldManagers, fieldManager),
		fieldCondition(f.Codes, statusCode),
		patternCondition(f.Resources, matchesResource, func(r record) bool { return r.Resource == "" }),
		before,
		after,
	}
	if f.FailedOnly {
		all = append(all, func(r record) bool { return r.Code >= http.StatusMultipleChoices })
	}
	if f.Duration > 0 {
		all = append(all, func(r record) bool { return r.Latency() <= f.Duration })
	}
	if f.PodSecurity != "" {
		all = append(all, func(r record) bool {
			isInScope := f.PodSecurity == "all" || r.Resource == "pods"
			return isInScope && r.Details().Annotations["pod-security.kubernetes.io/audit-violations"] != ""
		})
	}
	return slices.DeleteFunc(all, func(c condition) bool { return c == nil }), nil
}

var codePattern = regexp.MustCompile(`^(-?(\d{1,3}|\d{0,2}\*))?$`)

// validate refuses values that can never match, because an empty result would look like a clean one.
func (f Filter) validate() error {
	stages := audit.StageNames()
	for _, pattern := range f.Stages {
		matchesStage := func(stage string) bool { return matches(strings.TrimPrefix(pattern, "-"), stage) }
		if pattern != "" && !slices.ContainsFunc(stages, matchesStage) {
			return fmt.Errorf("--stage must be one of %s, or empty for all, not %q", strings.Join(stages, ", "), pattern)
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

// timeCondition returns the condition for --before or --after, or nil if the flag has no value.
func timeCondition(flag, value string, holds func(received, limit time.Time) bool) (condition, error) {
	if value == "" {
		return nil, nil
	}
	limit, err := time.Parse(time.RFC3339Nano, value)
	if err != nil {
		return nil, fmt.Errorf("%s must be an RFC 3339 time such as 2026-01-02T15:04:05Z, not %q", flag, value)
	}
	return func(r record) bool { return holds(r.Received(), limit) }, nil
}

// fieldCondition is patternCondition for patterns that are matched against one field of the record.
func fieldCondition(patterns []string, field func(record) string) condition {
	match := func(pattern string, r record) bool { return matches(pattern, field(r)) }
	lacksField := func(r record) bool { return field(r) == "" }
	return patternCondition(patterns, match, lacksField)
}

// patternCondition returns the condition for a list of patterns, or nil if there are none.
// An exclusion wins over any other pattern, and a list of only exclusions allows everything else.
// No exclusion applies to a record that lacks the field, so -* leaves exactly those records.
func patternCondition(patterns []string, match func(pattern string, r record) bool, lacksField condition) condition {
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
		matchesRecord := func(pattern string) bool { return match(pattern, r) }
		if !lacksField(r) && slices.ContainsFunc(excluded, matchesRecord) {
			return false
		}
		return len(wanted) == 0 || slices.ContainsFunc(wanted, matchesRecord)
	}
}

func matches(pattern, value string) bool {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(value, prefix)
	}
	return pattern == value
}

// matchesResource takes a pattern of the form resource.group. A pattern with no dot means the core group.
func matchesResource(pattern string, r record) bool {
	resource, group, _ := strings.Cut(pattern, ".")
	return matches(resource, r.Resource) && matches(group, r.ApiGroup)
}

func statusCode(r record) string { return strconv.Itoa(int(r.Code)) }

func fieldManager(r record) string {
	escaped := r.parameter("fieldManager")
	if manager, err := url.QueryUnescape(escaped); err == nil {
		return manager
	}
	return escaped
}

func lowerCased(patterns []string) (lower []string) {
	for _, pattern := range patterns {
		lower = append(lower, strings.ToLower(pattern))
	}
	return lower
}
