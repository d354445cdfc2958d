// Package config reads and checks the one YAML file.
package config

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/yamlfile"
)

// Config is the whole file. Its zero value is the default for everything.
type Config struct {
	Sinks []Sink `yaml:"sinks"`
	// Rules are files and folders of YAML rules.
	Rules []string `yaml:"rules"`
	// Only, unless empty, names the detectors to run, and Skip those not to.
	Only []string `yaml:"only"`
	Skip []string `yaml:"skip"`
	// Detectors holds thresholds, by detector and then by name.
	Detectors  map[string]map[string]string `yaml:"detectors"`
	Exemptions []Exemption                  `yaml:"exemptions"`
	Components Components                   `yaml:"components"`
	Ingest     Ingest                       `yaml:"ingest"`
	Notify     Notify                       `yaml:"notify"`

	top yamlfile.Place
}

// Components adjusts how callers are named.
type Components struct {
	// FoldNamespaces are patterns, with * for the part that differs by cluster.
	FoldNamespaces []string `yaml:"foldNamespaces"`
}

// Ingest adjusts what is kept of a log.
type Ingest struct {
	// DropBodies are resources whose bodies stay behind, or "*" for all.
	DropBodies []string `yaml:"dropBodies"`
}

// Notify adjusts when problems are filed.
type Notify struct {
	// Gather is how long a new problem must stay unchanged before it is filed.
	// The default is 3s.
	Gather time.Duration `yaml:"gather"`
}

// Sink has exactly one of Jira and Slack.
type Sink struct {
	// Name is what deliveries are recorded under: a renamed sink is a new one.
	Name  string `yaml:"name"`
	Jira  *Jira  `yaml:"jira"`
	Slack *Slack `yaml:"slack"`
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

// Secret says where a credential is kept.
type Secret struct{ file, variable string }

// IsSet reports whether a place was configured.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read fetches the credential afresh, so that a rotated file takes effect
// without a restart.
func (s Secret) Read() (string, error) {
	value, place := os.Getenv(s.variable), "the environment variable "+s.variable
	if s.file != "" {
		content, err := os.ReadFile(s.file)
		if err != nil {
			return "", fmt.Errorf("cannot read the secret: %w", err)
		}
		value, place = string(content), "the secret file "+s.file
	}
	if value = strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF")); value == "" {
		return "", fmt.Errorf("%s is empty", place)
	}
	return value, nil
}

// CheckSecrets reads every sink's credential. Only commands that deliver need them.
func (c *Config) CheckSecrets() error {
	for _, sink := range c.Sinks {
		var secret Secret
		switch {
		case sink.Jira != nil:
			secret = sink.Jira.Token()
		case sink.Slack.Token().IsSet():
			secret = sink.Slack.Token()
		default:
			secret = sink.Slack.WebhookURL()
		}
		if _, err := secret.Read(); err != nil {
			return fmt.Errorf("sink %q: %w", sink.Name, err)
		}
	}
	return nil
}
