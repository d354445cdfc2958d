package fake

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/auditsift/auditsift/internal/config"
)

// JiraToken is the only token that the fake Jira takes.
const JiraToken = "jira-secret-token"

const jiraUser, jiraProject = "bot@example.com", "OPS"

// Jira is Jira Cloud or Data Center with one project.
type Jira struct {
	server
	// Config is a sink that files here.
	Config    *config.Jira
	searchLag time.Duration
	tickets   []Ticket
}

// Ticket is a created issue.
type Ticket struct {
	Key, Summary string
	Labels       []string
	// Text is the description's literal text, and Code its code blocks.
	Text    string
	Code    []string
	created time.Time
}

// NewJira returns a server whose search misses a ticket for searchLag.
func NewJira(t testing.TB, edition string, searchLag time.Duration) *Jira {
	j := &Jira{searchLag: searchLag}
	routes := map[string]http.HandlerFunc{"POST /rest/api/2/issue": j.create, "POST /rest/api/2/search": j.search}
	if edition == config.JiraCloud {
		routes = map[string]http.HandlerFunc{"POST /rest/api/3/issue": j.create, "POST /rest/api/3/search/jql": j.search}
	}
	j.start(t, routes)
	j.Config = &config.Jira{URL: j.URL, Edition: edition, Project: jiraProject, User: jiraUser, TokenFile: j.secretFile(JiraToken)}
	return j
}

// Tickets returns every issue so far.
func (j *Jira) Tickets() []Ticket {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return slices.Clone(j.tickets)
}

func (j *Jira) isCloud() bool { return j.Config.Edition == config.JiraCloud }

func (j *Jira) authenticated(r *http.Request) bool {
	if j.isCloud() {
		return r.Header.Get("Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte(jiraUser+":"+JiraToken))
	}
	return r.Header.Get("Authorization") == "Bearer "+JiraToken
}

func (j *Jira) create(w http.ResponseWriter, r *http.Request) {
	if !j.authenticated(r) {
		answer(w, http.StatusUnauthorized, map[string][]string{"errorMessages": {"You are not authenticated."}})
		return
	}
	var request struct {
		Fields struct {
			Project     struct{ Key string }
			IssueType   struct{ Name string }
			Summary     string
			Labels      []string
			Description json.RawMessage
		}
	}
	err := decodeStrictly(r, &request)
	fields := request.Fields
	ticket := Ticket{Key: fmt.Sprintf("%s-%d", jiraProject, len(j.tickets)+1), Summary: fields.Summary, Labels: fields.Labels, created: time.Now()}
	switch {
	case err != nil:
	case fields.Project.Key != jiraProject || fields.IssueType.Name == "":
		err = errors.New("a project and an issue type are required")
	case fields.Summary == "" || utf8.RuneCountInString(fields.Summary) > 254 || strings.ContainsAny(fields.Summary, "\r\n"):
		err = errors.New("the summary must be one line of at most 254 characters")
	case slices.ContainsFunc(fields.Labels, func(label string) bool { return len(label) > 255 || strings.Contains(label, " ") }):
		err = errors.New("a label has a space or is too long")
	case utf8.RuneCount(fields.Description) > 32_767:
		err = errors.New("the description is too long")
	case j.isCloud():
		err = ticket.readADF(fields.Description)
	default:
		err = ticket.readWiki(fields.Description)
	}
	if err != nil {
		j.violation(w, http.StatusBadRequest, err.Error())
		return
	}
	j.tickets = append(j.tickets, ticket)
	w.Header().Set("Retry-After", "0")
	answer(w, http.StatusCreated, map[string]string{"id": fmt.Sprint(10_000 + len(j.tickets)), "key": ticket.Key})
}

func (t *Ticket) readADF(description []byte) error {
	type node struct {
		Type, Text string
		Version    int
		Content    []node
	}
	var root node
	if err := json.Unmarshal(description, &root); err != nil || root.Type != "doc" || root.Version != 1 {
		return errors.New("the description is not an ADF document")
	}
	for _, block := range root.Content {
		if !slices.Contains([]string{"heading", "paragraph", "codeBlock"}, block.Type) {
			return errors.New("unexpected ADF block " + block.Type)
		}
		for _, inline := range block.Content {
			if inline.Type != "text" || inline.Text == "" || block.Type != "codeBlock" && strings.Contains(inline.Text, "\n") {
				return errors.New("an ADF text node is empty, or breaks a line outside a code block")
			}
			if t.Text += inline.Text + "\n"; block.Type == "codeBlock" {
				t.Code = append(t.Code, inline.Text)
			}
		}
	}
	return nil
}

var (
	noformat = regexp.MustCompile(`(?i)\{noformat[^}]*\}`)
	onlyOurs = regexp.MustCompile(`^(\s|h3\. [A-Za-z ]+\n)*$`)
)

func (t *Ticket) readWiki(description []byte) error {
	var markup string
	if err := json.Unmarshal(description, &markup); err != nil {
		return errors.New("the description is not a string")
	}
	parts := noformat.Split(markup, -1)
	for i, part := range parts {
		if t.Text += part; i%2 == 1 {
			t.Code = append(t.Code, strings.Trim(part, "\n"))
		} else if !onlyOurs.MatchString(part) {
			return fmt.Errorf("text outside {noformat} is live markup: %q", part)
		}
	}
	if len(parts)%2 == 0 {
		return errors.New("a {noformat} is not closed")
	}
	return nil
}

var labelQuery = regexp.MustCompile(`^project = "` + jiraProject + `" AND labels = "([^"\\]+)"$`)

func (j *Jira) search(w http.ResponseWriter, r *http.Request) {
	var request struct {
		JQL        string
		Fields     []string
		MaxResults int
	}
	err := decodeStrictly(r, &request)
	query := labelQuery.FindStringSubmatch(request.JQL)
	if err != nil || query == nil {
		j.violation(w, http.StatusBadRequest, fmt.Sprintf("bad search %q (%v)", request.JQL, err))
		return
	}
	issues := []map[string]string{}
	switch {
	case j.authenticated(r):
		for _, ticket := range j.tickets {
			if slices.Contains(ticket.Labels, query[1]) && time.Since(ticket.created) >= j.searchLag {
				issue := map[string]string{"id": "10001", "key": ticket.Key}
				if issues = append(issues, issue); j.isCloud() && len(request.Fields) == 0 {
					delete(issue, "key")
				}
			}
		}
	case j.isCloud():
		w.Header().Set("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
	default:
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	answer(w, http.StatusOK, map[string][]map[string]string{"issues": issues})
}
