package fake

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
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

const jiraUser = "bot@example.com"

var jiraProjects = []string{"OPS", "NET"}

// Jira is Jira Cloud or Data Center with the projects OPS and NET.
type Jira struct {
	server
	// Config is the block of a sink that files in OPS.
	Config    *config.Jira
	searchLag time.Duration
	tickets   []*Ticket
	required  string
}

// Ticket is an issue.
type Ticket struct {
	Key, Summary string
	Labels       []string
	// Fields holds the JSON of each field that the ticket was created with.
	Fields map[string]string
	Body
	Comments []Body
	// Resolution is empty while the ticket is open.
	Resolution  string
	FixVersions []string

	created, resolved time.Time
	deleted           bool
}

// NewJira returns a server on a loopback port. Its search misses a new ticket for searchLag.
func NewJira(t testing.TB, edition string, searchLag time.Duration) *Jira {
	return newJira(t, httptest.NewServer, edition, searchLag)
}

func newJira(t testing.TB, launch launcher, edition string, searchLag time.Duration) *Jira {
	j := &Jira{searchLag: searchLag}
	root, search := "/rest/api/2", "/search"
	if edition == config.JiraCloud {
		root, search = "/rest/api/3", "/search/jql"
	}
	j.start(t, launch, map[string]http.HandlerFunc{
		"POST " + root + search:                     j.search,
		"GET " + root + "/myself":                   j.signedIn(myself),
		"GET " + root + "/project/{key}":            j.signedIn(j.project),
		"POST " + root + "/issue":                   j.signedIn(j.create),
		"GET " + root + "/issue/{key}":              j.onTicket(j.get),
		"PUT " + root + "/issue/{key}":              j.onTicket(j.addLabel),
		"GET " + root + "/issue/{key}/comment":      j.onTicket(j.comments),
		"POST " + root + "/issue/{key}/comment":     j.onTicket(j.comment),
		"GET " + root + "/issue/{key}/transitions":  j.onTicket(j.transitions),
		"POST " + root + "/issue/{key}/transitions": j.onTicket(j.transition),
	})
	j.Config = &config.Jira{URL: j.URL, Edition: edition, Project: jiraProjects[0], User: jiraUser, TokenFile: j.secretFile(JiraToken)}
	return j
}

// Tickets returns every issue so far.
func (j *Jira) Tickets() (tickets []Ticket) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for _, ticket := range j.tickets {
		tickets = append(tickets, *ticket)
	}
	return tickets
}

// Write adds a ticket as a person would, and returns its key.
func (j *Jira) Write(summary string) string {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.add(jiraProjects[0], &Ticket{Summary: summary, Labels: []string{"triaged"}})
}

// Resolve closes a ticket as a person would.
func (j *Jira) Resolve(key, resolution string, fixVersions ...string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	ticket := j.find(key)
	ticket.Resolution, ticket.FixVersions = resolution, fixVersions
	ticket.resolved = time.Now()
}

// Delete removes a ticket from the API.
func (j *Jira) Delete(key string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.find(key).deleted = true
}

// Require makes the server refuse a new ticket that lacks a field. Require("") ends that.
func (j *Jira) Require(field string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.required = field
}

func (j *Jira) add(project string, ticket *Ticket) string {
	ticket.Key = fmt.Sprintf("%s-%d", project, len(j.tickets)+1)
	ticket.created = time.Now()
	j.tickets = append(j.tickets, ticket)
	return ticket.Key
}

func (j *Jira) find(key string) *Ticket {
	for _, ticket := range j.tickets {
		if ticket.Key == key && !ticket.deleted {
			return ticket
		}
	}
	return nil
}

func (j *Jira) isCloud() bool { return j.Config.Edition == config.JiraCloud }

func (j *Jira) authenticated(r *http.Request) bool {
	if j.isCloud() {
		return r.Header.Get("Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte(jiraUser+":"+JiraToken))
	}
	return r.Header.Get("Authorization") == "Bearer "+JiraToken
}

func refuse(w http.ResponseWriter, status int, message string) {
	answer(w, status, map[string][]string{"errorMessages": {message}})
}

func (j *Jira) signedIn(route http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if j.authenticated(r) {
			route(w, r)
		} else {
			refuse(w, http.StatusUnauthorized, "You are not authenticated.")
		}
	}
}

func myself(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, struct{}{}) }

func (j *Jira) project(w http.ResponseWriter, r *http.Request) {
	if slices.Contains(jiraProjects, r.PathValue("key")) {
		answer(w, http.StatusOK, struct{}{})
	} else {
		refuse(w, http.StatusNotFound, "No project could be found.")
	}
}

func (j *Jira) create(w http.ResponseWriter, r *http.Request) {
	var request struct{ Fields map[string]json.RawMessage }
	var project, issueType, assignee struct{ Key, Name, AccountID string }
	ticket := &Ticket{Fields: map[string]string{}}
	err := decodeStrictly(r, &request)
	for id, value := range request.Fields {
		switch id {
		case "summary":
			err = errors.Join(err, json.Unmarshal(value, &ticket.Summary))
		case "labels":
			err = errors.Join(err, json.Unmarshal(value, &ticket.Labels))
		case "description":
			err = errors.Join(err, ticket.read(value, j.isCloud()))
		case "project":
			err = errors.Join(err, json.Unmarshal(value, &project))
		case "issuetype":
			err = errors.Join(err, json.Unmarshal(value, &issueType))
		case "assignee":
			err = errors.Join(err, json.Unmarshal(value, &assignee))
			if (assignee.AccountID != "") != j.isCloud() {
				err = errors.New("an assignee is known to Cloud by accountId, and to Data Center by name")
			}
		}
		ticket.Fields[id] = string(value)
	}
	switch {
	case err != nil:
	case !slices.Contains(jiraProjects, project.Key) || issueType.Name == "":
		err = errors.New("a project and an issue type are required")
	case ticket.Summary == "" || utf8.RuneCountInString(ticket.Summary) > 254 || strings.ContainsAny(ticket.Summary, "\r\n"):
		err = errors.New("the summary must be one line of at most 254 characters")
	case slices.ContainsFunc(ticket.Labels, func(label string) bool { return len(label) > 255 || strings.Contains(label, " ") }):
		err = errors.New("a label has a space or is too long")
	case j.required != "" && request.Fields[j.required] == nil:
		answer(w, http.StatusBadRequest, map[string]map[string]string{"errors": {j.required: "This field is required."}})
		return
	}
	if err != nil {
		j.violation(w, http.StatusBadRequest, err.Error())
		return
	}
	w.Header().Set("Retry-After", "0")
	answer(w, http.StatusCreated, map[string]string{"id": "10001", "key": j.add(project.Key, ticket)})
}

var labelQuery = regexp.MustCompile(`^labels = "([^"\\]+)"$`)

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
	issues := []issueJSON{}
	switch {
	case j.authenticated(r):
		for _, ticket := range j.tickets {
			if slices.Contains(ticket.Labels, query[1]) && time.Since(ticket.created) >= j.searchLag && !ticket.deleted {
				issue := ticket.json(request.Fields)
				if j.isCloud() && len(request.Fields) == 0 {
					issue.Key = ""
				}
				issues = append(issues, issue)
			}
		}
	case j.isCloud(): // Cloud answers a bad token as it would a stranger: with 200 and no issues.
		w.Header().Set("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
	default:
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	answer(w, http.StatusOK, map[string][]issueJSON{"issues": issues})
}
