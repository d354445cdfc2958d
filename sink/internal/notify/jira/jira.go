// Package jira keeps problems' tickets in Jira Cloud and Jira Data Center. Once a
// ticket exists, the package only adds comments, its own label and transitions, so it
// cannot overwrite what a person wrote.
//
// Start reading at [New]. jira.go creates and finds tickets, issue.go reads and updates
// them, markup.go renders their text, and call.go makes the calls.
package jira

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

const defaultSearchLag = 2 * time.Minute

// New returns a sink that files in its own project and in the projects that routes name.
func New(options notify.Options) notify.Sink {
	s := &site{Jira: options.Sink.Jira, client: remote.NewClient(options), projects: projectsOf(options.Sink, options.Config.Routes)}
	for _, other := range options.Config.Sinks {
		if other.Jira == nil || other.Jira.URL != s.URL {
			continue
		}
		for _, project := range projectsOf(other, options.Config.Routes) {
			if !slices.Contains(s.projects, project) {
				s.otherSinksProjects = append(s.otherSinksProjects, project)
			}
		}
	}
	return notify.Sink{
		Notifier:      s,
		Tracker:       s,
		Describe:      s.describe,
		FilesTickets:  true,
		ClosesTickets: s.Close,
		FindLag:       cmp.Or(s.SearchLag, defaultSearchLag),
	}
}

// projectsOf returns a sink's own project, and the projects that its routes name.
func projectsOf(of config.Sink, routes []config.Route) []string {
	projects := []string{of.Jira.Project}
	for _, route := range routes {
		if project := route.Jira.Project; project != "" && slices.Contains(route.Sinks, of.Name) && !slices.Contains(projects, project) {
			projects = append(projects, project)
		}
	}
	return projects
}

// site is one sink's view of a Jira site.
type site struct {
	*config.Jira
	client remote.Client
	// projects are the projects that this sink files in.
	projects []string
	// otherSinksProjects are the projects that only other sinks on this site file in.
	// A ticket in such a project belongs to the other sink.
	otherSinksProjects []string
}

func (s *site) isCloud() bool { return s.Edition == config.JiraCloud }

// label returns the label by which a problem's ticket is found again. Its form can never
// change.
func label(p problem.Problem) string { return "auditsift-" + p.Fingerprint }

func (s *site) Create(ctx context.Context, r notify.Report) (notify.Receipt, error) {
	body := remote.JSON(map[string]map[string]json.RawMessage{"fields": s.newFields(r)})
	var created issue
	err := call(ctx, s, http.MethodPost, "/issue", body, &created)
	if err == nil && created.Key == "" {
		err = &notify.Failure{Cause: errors.New("the answer from Jira has no issue key"), Unsure: true}
	}
	return s.receipt(created.Key), err
}

// newFields returns the fields of a new ticket, by their ids.
func (s *site) newFields(r notify.Report) map[string]json.RawMessage {
	object := func(key, value string) json.RawMessage { return remote.JSON(map[string]string{key: value}) }
	summary, description := render(r, s.isCloud())
	fields := map[string]json.RawMessage{
		"project":     object("key", cmp.Or(r.Filing.Project, s.Project)),
		"issuetype":   object("name", cmp.Or(r.Filing.IssueType, s.IssueType, "Bug")),
		"summary":     remote.JSON(summary),
		"description": description,
		"labels":      remote.JSON(append([]string{"auditsift", label(r.Problem)}, r.Filing.Labels...)),
	}
	if r.Filing.Assignee != "" {
		knownBy := "name"
		if s.isCloud() {
			knownBy = "accountId"
		}
		fields["assignee"] = object(knownBy, r.Filing.Assignee)
	}
	var components []json.RawMessage
	for _, name := range r.Filing.Components {
		components = append(components, object("name", name))
	}
	if len(components) > 0 {
		fields["components"] = remote.JSON(components)
	}
	for id, value := range r.Filing.Fields {
		fields[id] = remote.JSON(value)
	}
	return fields
}

func (s *site) describe(r notify.Report) notify.Description {
	action := "create a ticket in " + cmp.Or(r.Filing.Project, s.Project)
	if r.Filing.Assignee != "" {
		action += " for " + r.Filing.Assignee
	}
	if len(r.Filing.Components) > 0 {
		action += ", under " + strings.Join(r.Filing.Components, ", ")
	}
	if len(r.Filing.Fields) > 0 {
		action += ", with " + string(remote.JSON(r.Filing.Fields))
	}
	return notify.Description{Action: action + ", unless one has its label", Body: r.PlainText(Limits)}
}

func (s *site) Find(ctx context.Context, p problem.Problem) (notify.Receipt, error) {
	type search struct {
		JQL        string   `json:"jql"`
		Fields     []string `json:"fields"`
		MaxResults int      `json:"maxResults"`
	}
	path := "/search"
	if s.isCloud() {
		path = "/search/jql"
	}
	var found struct{ Issues []issue }
	// The search names no project, because a ticket can be moved or linked to any. It
	// must ask for a field, or else Cloud leaves out the key too.
	query := search{JQL: "labels = " + quoteJQL(label(p)), Fields: []string{"status"}, MaxResults: 20}
	err := call(ctx, s, http.MethodPost, path, remote.JSON(query), &found)
	found.Issues = slices.DeleteFunc(found.Issues, func(i issue) bool { return slices.Contains(s.otherSinksProjects, i.project()) })
	if err != nil || len(found.Issues) == 0 {
		return notify.Receipt{}, err
	}
	// Of several tickets, prefer one in this sink's projects, and then one that is open.
	rank := func(i issue) (rank int) {
		if !slices.Contains(s.projects, i.project()) {
			rank += 2
		}
		if i.isDone() {
			rank++
		}
		return rank
	}
	best := slices.MinFunc(found.Issues, func(a, b issue) int { return rank(a) - rank(b) })
	if best.Key == "" {
		return notify.Receipt{}, errors.New("the search result from Jira has no issue key")
	}
	return s.receipt(best.Key), nil
}

func quoteJQL(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func (s *site) receipt(key string) notify.Receipt {
	// The gateway for scoped tokens serves no pages, so there is nothing to link to.
	if strings.Contains(s.URL, "/ex/jira/") {
		return notify.Receipt{Key: key}
	}
	return notify.Receipt{Key: key, URL: strings.TrimRight(s.URL, "/") + "/browse/" + url.PathEscape(key)}
}

func (s *site) Check(ctx context.Context) error {
	if err := call(ctx, s, http.MethodGet, "/myself", nil, new(struct{})); err != nil {
		return err
	}
	for _, project := range s.projects {
		err := call(ctx, s, http.MethodGet, "/project/"+url.PathEscape(project), nil, new(struct{}))
		if isNotFound(err) {
			return &notify.Failure{
				Cause:  fmt.Errorf("the account sees no project %s in Jira", project),
				Remedy: "Correct the project's key, or give the account Browse Projects in it.",
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
