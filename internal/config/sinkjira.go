package config

import "time"

// The values of [Jira.Edition].
const (
	JiraCloud      = "cloud"
	JiraDataCenter = "datacenter"
)

// Jira is the block of a sink that files tickets in a Jira project.
type Jira struct {
	URL     string `yaml:"url"`
	Edition string `yaml:"edition"`
	Project string `yaml:"project"`
	// IssueType is the type of a new ticket. The default is Bug.
	IssueType string `yaml:"issueType"`
	// User is the account's email address. Only Jira Cloud needs it.
	User      string `yaml:"user"`
	TokenFile string `yaml:"tokenFile"`
	TokenEnv  string `yaml:"tokenEnv"`
	// SearchLag is how long a new ticket can take to show in a search. The default
	// is 2m. If it is too short, a ticket whose answer was lost is filed twice.
	SearchLag time.Duration `yaml:"searchLag"`
	// Close makes auditsift close a ticket whose problem has stopped in every cluster.
	Close bool `yaml:"close"`
	// CloseTransition and ReopenTransition each name a transition, or the status that
	// the transition leads to. By default the category of that status decides.
	CloseTransition  string `yaml:"closeTransition"`
	ReopenTransition string `yaml:"reopenTransition"`
	// WontFix lists more resolutions and statuses from which a ticket is never reopened.
	WontFix []string `yaml:"wontFix"`
}

// Token says where the API token is, or on Data Center the personal access token.
func (j *Jira) Token() Secret { return Secret{j.TokenFile, j.TokenEnv} }

func (j *Jira) credential() Secret { return j.Token() }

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
