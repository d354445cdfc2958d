package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/auditsift/auditsift/internal/component"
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
		if err := component.CheckPattern(pattern); err != nil {
			return wrong(strconv.Itoa(i), err.Error()).under("components", "foldNamespaces")
		}
	}
	for i, resource := range c.Ingest.DropBodies {
		if !resourceName.MatchString(resource) {
			message := fmt.Sprintf(`%q must be a resource's plural name without its group, such as configmaps, or "*"`, resource)
			return wrong(strconv.Itoa(i), message).under("ingest", "dropBodies")
		}
	}
	return nil
}

func (s Sink) validate() *mistake {
	switch {
	case s.Name == "":
		return wrong("name", "a sink needs a name")
	case (s.Jira == nil) == (s.Slack == nil):
		return wrong("name", fmt.Sprintf("sink %q needs exactly one of jira and slack", s.Name))
	case s.Jira != nil:
		return s.Jira.validate().under("jira")
	}
	return s.Slack.validate().under("slack")
}

func (j *Jira) validate() *mistake {
	switch {
	case !isWebAddress(j.URL):
		return wrong("url", "jira needs a url such as https://example.atlassian.net, with no credentials in it")
	case j.Edition != JiraCloud && j.Edition != JiraDataCenter:
		return wrong("edition", "jira needs an edition: cloud or datacenter")
	case j.Project == "":
		return wrong("project", "jira needs a project key")
	case j.Edition == JiraCloud && j.User == "":
		return wrong("user", "Jira Cloud needs a user: the email address that the token belongs to")
	case countSet(j.TokenFile, j.TokenEnv) != 1:
		return wrong("tokenEnv", "jira needs exactly one of tokenFile and tokenEnv")
	}
	return nil
}

func (s *Slack) validate() *mistake {
	switch {
	case countSet(s.TokenFile, s.TokenEnv, s.WebhookURLFile, s.WebhookURLEnv) != 1:
		return wrong("", "slack needs exactly one of tokenFile, tokenEnv, webhookURLFile and webhookURLEnv")
	case s.Token().IsSet() && s.Channel == "":
		return wrong("channel", `a Slack bot needs a channel; quote a name that starts with #, as in "#operators"`)
	case s.APIURL != "" && !isWebAddress(s.APIURL):
		return wrong("apiURL", "apiURL must be an address such as https://slack.com/api/")
	}
	return nil
}

func isWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" && parsed.User == nil
}

func countSet(values ...string) int {
	return len(slices.DeleteFunc(values, func(value string) bool { return value == "" }))
}
