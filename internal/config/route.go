package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Route sends the problems that it matches to some sinks.
type Route struct {
	Match Match `yaml:"match"`
	// Sinks are the names of the sinks. The key is required; an empty list sends the problems nowhere.
	Sinks []string `yaml:"sinks"`
	Jira  Filing   `yaml:"jira"`
	// Continue lets later routes add sinks. By default, the first route that matches decides.
	Continue bool `yaml:"continue"`
}

// Match is the conditions of a route. A problem matches if one of its findings meets
// them all. In a value, * stands for any text.
type Match struct {
	Detector  string `yaml:"detector"`
	Component string `yaml:"component"`
	// Severity is the lowest severity that matches. The default is warning.
	Severity string            `yaml:"severity"`
	Labels   map[string]string `yaml:"labels"`
}

// Filing is where a ticket goes within a Jira site.
type Filing struct {
	// Project and IssueType default to the sink's.
	Project    string   `yaml:"project"`
	IssueType  string   `yaml:"issueType"`
	Components []string `yaml:"components"`
	// Assignee is an account ID on Cloud, and a username on Data Center.
	Assignee string   `yaml:"assignee"`
	Labels   []string `yaml:"labels"`
	// Fields are further fields by their id, in whatever shape Jira's API takes each.
	Fields map[string]any `yaml:"fields"`
}

// reservedFields cannot be set in Filing.Fields, because auditsift or another key of Filing sets them.
var reservedFields = []string{"project", "issuetype", "summary", "description", "labels", "components", "assignee"}

func (r Route) validate(sinks []Sink) *mistake {
	if r.Sinks == nil {
		return wrong("", "a route needs sinks; write sinks: [] to send its problems nowhere")
	}
	if r.Match.Severity != "" && finding.SeverityRank(r.Match.Severity) == 0 {
		return wrong("severity", "severity must be info, warning or critical").under("match")
	}
	hasJira := false
	for i, name := range r.Sinks {
		index := slices.IndexFunc(sinks, func(s Sink) bool { return s.Name == name })
		if index < 0 {
			return wrongItem("sinks", i, fmt.Sprintf("there is no sink named %q", name))
		}
		hasJira = hasJira || sinks[index].Jira != nil
	}
	if !hasJira && !r.Jira.isEmpty() {
		return wrong("jira", "the route has jira settings but no Jira sink")
	}
	return r.Jira.validate().under("jira")
}

func (f Filing) isEmpty() bool {
	return f.Project == "" && f.IssueType == "" && f.Assignee == "" && len(f.Components) == 0 && len(f.Labels) == 0 && len(f.Fields) == 0
}

func (f Filing) validate() *mistake {
	for i, label := range f.Labels {
		if len(strings.Fields(label)) != 1 || len(label) > 255 {
			return wrongItem("labels", i, "a Jira label is one word of at most 255 characters")
		}
	}
	for _, field := range slices.Sorted(maps.Keys(f.Fields)) {
		if slices.Contains(reservedFields, field) {
			return wrong(field, field+" cannot be set under fields").under("fields")
		}
		if _, err := json.Marshal(f.Fields[field]); err != nil {
			return wrong(field, field+" has a value that JSON cannot hold").under("fields")
		}
	}
	return nil
}

// RoutesOf returns, by name, the sinks that a problem with these findings goes to, and how
// each sink files it. If anySeverity is set, a route that names no severity matches info too.
func (c *Config) RoutesOf(findings []*auditsiftv1.Finding, anySeverity bool) map[string]Filing {
	routes := c.Routes
	if len(routes) == 0 {
		routes = []Route{{}}
		for _, each := range c.Sinks {
			routes[0].Sinks = append(routes[0].Sinks, each.Name)
		}
	}
	chosen := map[string]Filing{}
	for _, route := range routes {
		if anySeverity {
			route.Match.Severity = cmp.Or(route.Match.Severity, auditsiftv1.SeverityInfo)
		}
		if !slices.ContainsFunc(findings, route.Match.allows) {
			continue
		}
		for _, name := range route.Sinks {
			if _, taken := chosen[name]; !taken {
				chosen[name] = route.Jira
			}
		}
		if !route.Continue {
			break
		}
	}
	return chosen
}

func (m Match) allows(f *auditsiftv1.Finding) bool {
	for key, pattern := range m.Labels {
		value, has := f.Labels[key]
		spellings := []string{value}
		// A pattern such as 4.13 also matches the patches of that release.
		if slices.Contains(finding.VersionLabels, key) {
			spellings = append(spellings, finding.ParseVersion(value).Minor())
		}
		if !has || !GlobAllows(pattern, spellings...) {
			return false
		}
	}
	minSeverity := cmp.Or(m.Severity, auditsiftv1.SeverityWarning)
	return finding.SeverityRank(f.Severity) >= finding.SeverityRank(minSeverity) &&
		GlobAllows(m.Detector, f.Detector) &&
		GlobAllowsComponent(m.Component, f.Component)
}
