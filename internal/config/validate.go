package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/auditsift/auditsift/internal/audit"
)

// A mistake is a value that cannot be used. Its path is the keys and list indexes
// that lead to the value, from which Load finds the line.
type mistake struct {
	path    []string
	message string
}

// wrong returns a mistake in the value of a key.
func wrong(key, message string) *mistake { return &mistake{[]string{key}, message} }

// wrongItem returns a mistake in an item of the list under a key.
func wrongItem(key string, index int, message string) *mistake {
	return wrong(strconv.Itoa(index), message).under(key)
}

// under puts the keys of enclosing sections before the mistake's path. It returns nil for a nil mistake.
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
		return wrongItem("rules", i, "an item of rules must be a file or folder")
	}
	for i, exemption := range c.Exemptions {
		if err := exemption.validate(); err != nil {
			return wrongItem("exemptions", i, err.Error())
		}
	}
	for i, pattern := range c.Components.FoldNamespaces {
		if err := audit.CheckNamespacePattern(pattern); err != nil {
			return wrongItem("foldNamespaces", i, err.Error()).under("components")
		}
	}
	return c.Ingest.validate().under("ingest")
}

func (in Ingest) validate() *mistake {
	if i := slices.Index(in.KeepLogLines, ""); i >= 0 {
		return wrongItem("keepLogLines", i, `an item of keepLogLines must be a text to look for, or "*" for every line`)
	}
	for i, resource := range in.DropBodies {
		if !resourceName.MatchString(resource) {
			message := fmt.Sprintf(`%q must be a resource's plural name without its group, such as configmaps, or "*"`, resource)
			return wrongItem("dropBodies", i, message)
		}
	}
	return nil
}
