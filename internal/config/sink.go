package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// Notify adjusts when problems are filed and reported on.
type Notify struct {
	// Gather is how long a problem must stay unchanged before anything is said of
	// it. The default is 3s.
	Gather time.Duration `yaml:"gather"`
	// Digest is the least time between two updates on a problem that spreads or
	// worsens. The default is 1h.
	Digest time.Duration `yaml:"digest"`
	// MaxNewPerHour caps each Jira and Slack sink. The default is 50.
	MaxNewPerHour int `yaml:"maxNewPerHour"`
	// SilentAfter is how long a cluster can send nothing. The default is 15m.
	SilentAfter time.Duration `yaml:"silentAfter"`
	// Hold files nothing until someone asks for it.
	Hold bool `yaml:"hold"`
}

// WithDefaults fills in what was left out.
func (n Notify) WithDefaults() Notify {
	n.Gather, n.Digest, n.MaxNewPerHour = cmp.Or(n.Gather, 3*time.Second), cmp.Or(n.Digest, time.Hour), cmp.Or(n.MaxNewPerHour, 50)
	n.SilentAfter = cmp.Or(n.SilentAfter, 15*time.Minute)
	return n
}

// Sink has exactly one of Jira, Slack and Webhook.
type Sink struct {
	// Name is what deliveries are recorded under: a renamed sink is a new one.
	Name    string   `yaml:"name"`
	Jira    *Jira    `yaml:"jira"`
	Slack   *Slack   `yaml:"slack"`
	Webhook *Webhook `yaml:"webhook"`
	// Timeout bounds one call. The default is 20s.
	Timeout time.Duration `yaml:"timeout"`
}

// CallTimeout is Timeout or its default.
func (s Sink) CallTimeout() time.Duration { return cmp.Or(s.Timeout, 20*time.Second) }

// Kind is the key that the sink has.
func (s Sink) Kind() string {
	switch {
	case s.Jira != nil:
		return "jira"
	case s.Slack != nil:
		return "slack"
	}
	return "webhook"
}

// The values of [Jira.Edition].
const (
	JiraCloud      = "cloud"
	JiraDataCenter = "datacenter"
)

// Jira is a project to file tickets in.
type Jira struct {
	URL     string `yaml:"url"`
	Edition string `yaml:"edition"`
	Project string `yaml:"project"`
	// IssueType defaults to Bug.
	IssueType string `yaml:"issueType"`
	// User is the account's email address, for Cloud.
	User      string `yaml:"user"`
	TokenFile string `yaml:"tokenFile"`
	TokenEnv  string `yaml:"tokenEnv"`
	// SearchLag is how long a new ticket can take to show in a search. The
	// default is 2m.
	SearchLag time.Duration `yaml:"searchLag"`
	// Close closes a ticket whose problem has stopped everywhere.
	Close bool `yaml:"close"`
	// CloseTransition and ReopenTransition name a transition or the status that it
	// leads to. By default they are chosen by the category of that status.
	CloseTransition  string `yaml:"closeTransition"`
	ReopenTransition string `yaml:"reopenTransition"`
	// WontFix adds to the resolutions and statuses that nothing reopens.
	WontFix []string `yaml:"wontFix"`
}

// Token is the API token, or Data Center's personal access token.
func (j *Jira) Token() Secret { return Secret{j.TokenFile, j.TokenEnv} }

// Slack is a channel to post to, by bot token or by webhook.
type Slack struct {
	Channel        string `yaml:"channel"`
	TokenFile      string `yaml:"tokenFile"`
	TokenEnv       string `yaml:"tokenEnv"`
	WebhookURLFile string `yaml:"webhookURLFile"`
	WebhookURLEnv  string `yaml:"webhookURLEnv"`
	// APIURL defaults to https://slack.com/api/.
	APIURL string `yaml:"apiURL"`
}

// Token is the bot token.
func (s *Slack) Token() Secret { return Secret{s.TokenFile, s.TokenEnv} }

// WebhookURL is the incoming webhook's address.
func (s *Slack) WebhookURL() Secret { return Secret{s.WebhookURLFile, s.WebhookURLEnv} }

// Webhook is an address to post signed JSON to.
type Webhook struct {
	URL        string `yaml:"url"`
	SecretFile string `yaml:"secretFile"`
	SecretEnv  string `yaml:"secretEnv"`
}

// Secret is the key that posts are signed with.
func (w *Webhook) Secret() Secret { return Secret{w.SecretFile, w.SecretEnv} }

func (s Sink) validate() *mistake {
	switch {
	case s.Name == "":
		return wrong("name", "a sink needs a name")
	case countSet(s.Jira != nil, s.Slack != nil, s.Webhook != nil) != 1:
		return wrong("name", fmt.Sprintf("sink %q needs exactly one of jira, slack and webhook", s.Name))
	case s.Jira != nil:
		return s.Jira.validate().under("jira")
	case s.Slack != nil:
		return s.Slack.validate().under("slack")
	}
	return s.Webhook.validate().under("webhook")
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
	case j.CloseTransition != "" && !j.Close:
		return wrong("closeTransition", "closeTransition has no effect without close: true")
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

func (w *Webhook) validate() *mistake {
	switch {
	case !isWebAddress(w.URL):
		return wrong("url", "webhook needs an http or https url, with no credentials in it")
	case countSet(w.SecretFile, w.SecretEnv) != 1:
		return wrong("secretEnv", "webhook needs exactly one of secretFile and secretEnv, to sign with")
	}
	return nil
}

func isWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" && parsed.User == nil
}

func countSet[T comparable](values ...T) int {
	var unset T
	return len(slices.DeleteFunc(values, func(value T) bool { return value == unset }))
}
