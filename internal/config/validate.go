package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/auditsift/auditsift/internal/audit"
)

// mistake is a value that cannot be used, and the keys that lead to it.
type mistake struct {
	path    []string
	message string
}

func wrong(key, message string) *mistake { return &mistake{[]string{key}, message} }

func (m *mistake) under(keys ...string) *mistake {
	if m != nil {
		m.path = append(keys, m.path...)
	}
	return m
}

var resourceName = regexp.MustCompile(`^([a-z0-9-]+|\*)$`)

func (c *Config) validate() *mistake {
	for i, sink := range c.Sinks {
		bad := sink.validate()
		if slices.ContainsFunc(c.Sinks[:i], func(earlier Sink) bool { return earlier.Name == sink.Name }) {
			bad = wrong("name", fmt.Sprintf("two sinks are named %q", sink.Name))
		}
		if bad != nil {
			return bad.under("sinks", strconv.Itoa(i))
		}
	}
	for i, route := range c.Routes {
		if bad := route.validate(c.Sinks); bad != nil {
			return bad.under("routes", strconv.Itoa(i))
		}
	}
	if bad := c.Store.validate(); bad != nil {
		return bad.under("store")
	}
	if bad := c.Auth.validate(); bad != nil {
		return bad.under("auth")
	}
	if c.Only != nil && len(c.Only) == 0 {
		return wrong("only", "only names no detector; leave it out to run them all")
	}
	if i := slices.Index(c.Rules, ""); i >= 0 {
		return wrong(strconv.Itoa(i), "an item of rules must be a file or folder").under("rules")
	}
	for i, exemption := range c.Exemptions {
		if err := exemption.check(); err != nil {
			return wrong(strconv.Itoa(i), err.Error()).under("exemptions")
		}
	}
	for i, pattern := range c.Components.FoldNamespaces {
		if err := audit.CheckNamespacePattern(pattern); err != nil {
			return wrong(strconv.Itoa(i), err.Error()).under("components", "foldNamespaces")
		}
	}
	if i := slices.Index(c.Ingest.KeepLogLines, ""); i >= 0 {
		return wrong(strconv.Itoa(i), `an item of keepLogLines must be a text to look for, or "*" for every line`).under("ingest", "keepLogLines")
	}
	for i, resource := range c.Ingest.DropBodies {
		if !resourceName.MatchString(resource) {
			message := fmt.Sprintf(`%q must be a resource's plural name without its group, such as configmaps, or "*"`, resource)
			return wrong(strconv.Itoa(i), message).under("ingest", "dropBodies")
		}
	}
	return nil
}
