// Package jira keeps problems' tickets in Jira Cloud and Jira Data Center. After
// the create it only adds: comments, its own label and transitions. So it cannot
// overwrite what a person wrote.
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
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

const defaultSearchLag = 2 * time.Minute

// Sink returns a sink that files in its own project and in those that routes name.
func Sink(settings config.Sink, all config.Config) delivery.Sink {
	s := &site{Jira: settings.Jira, timeout: settings.CallTimeout(), projects: projectsOf(settings, all.Routes)}
	for _, other := range all.Sinks {
		if other.Jira != nil && other.Jira.URL == s.URL {
			s.foreign = append(s.foreign, slices.DeleteFunc(projectsOf(other, all.Routes), func(project string) bool { return slices.Contains(s.projects, project) })...)
		}
	}
	return delivery.Sink{Sink: settings, Notifier: s, FindLag: cmp.Or(s.SearchLag, defaultSearchLag)}
}

func projectsOf(of config.Sink, routes []config.Route) []string {
	projects := []string{of.Jira.Project}
	for _, route := range routes {
		if project := route.Jira.Project; project != "" && slices.Contains(route.Sinks, of.Name) && !slices.Contains(projects, project) {
			projects = append(projects, project)
		}
	}
	return projects
}

type site struct {
	*config.Jira
	timeout time.Duration
	// foreign are the projects of other sinks on the same site, whose tickets are theirs.
	projects, foreign []string
}

func (s *site) isCloud() bool { return s.Edition == config.JiraCloud }

// label is how a problem's ticket is found again, so it can never change.
func label(p problem.Problem) string { return "auditsift-" + p.Fingerprint }

func (s *site) Create(ctx context.Context, r delivery.Report) (delivery.Receipt, error) {
	summary, description := render(s.isCloud(), func(limits report.Limits) report.Document { return delivery.Document(r, limits) })
	named := func(key, value string) json.RawMessage { return remote.JSON(map[string]string{key: value}) }
	fields := map[string]json.RawMessage{
		"project":   named("key", cmp.Or(r.Filing.Project, s.Project)),
		"issuetype": named("name", cmp.Or(r.Filing.IssueType, s.IssueType, "Bug")),
		"summary":   remote.JSON(summary), "description": description,
		"labels": remote.JSON(append([]string{"auditsift", label(r.Problem)}, r.Filing.Labels...)),
	}
	if r.Filing.Assignee != "" {
		if fields["assignee"] = named("name", r.Filing.Assignee); s.isCloud() {
			fields["assignee"] = named("accountId", r.Filing.Assignee)
		}
	}
	var components []json.RawMessage
	for _, name := range r.Filing.Components {
		components = append(components, named("name", name))
		fields["components"] = remote.JSON(components)
	}
	for id, value := range r.Filing.Fields {
		fields[id] = remote.JSON(value)
	}
	var created issue
	err := call(ctx, s, http.MethodPost, "/issue", remote.JSON(map[string]map[string]json.RawMessage{"fields": fields}), &created)
	if err == nil && created.Key == "" {
		err = &remote.Failure{Cause: errors.New("the answer from Jira has no issue key"), Unsure: true}
	}
	return s.receipt(created.Key), err
}

func (s *site) Find(ctx context.Context, p problem.Problem) (delivery.Receipt, error) {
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
	// A ticket can be moved or linked to any project. Without fields, Cloud leaves out the key too.
	const most = 20
	err := call(ctx, s, http.MethodPost, path, remote.JSON(search{"labels = " + quote(label(p)), []string{"status"}, most}), &found)
	found.Issues = slices.DeleteFunc(found.Issues, func(i issue) bool { return slices.Contains(s.foreign, i.project()) })
	if err != nil || len(found.Issues) == 0 {
		return delivery.Receipt{}, err
	}
	// Of several, one in this sink's projects is best, and then one that is open.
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
		return delivery.Receipt{}, errors.New("the search result from Jira has no issue key")
	}
	return s.receipt(best.Key), nil
}

func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func (s *site) receipt(key string) delivery.Receipt {
	// The gateway for scoped tokens serves no pages.
	if strings.Contains(s.URL, "/ex/jira/") {
		return delivery.Receipt{Key: key}
	}
	return delivery.Receipt{Key: key, URL: strings.TrimRight(s.URL, "/") + "/browse/" + url.PathEscape(key)}
}

func (s *site) Check(ctx context.Context) error {
	if err := call(ctx, s, http.MethodGet, "/myself", nil, new(struct{})); err != nil {
		return err
	}
	for _, project := range s.projects {
		err := call(ctx, s, http.MethodGet, "/project/"+url.PathEscape(project), nil, new(struct{}))
		if isNotFound(err) {
			return &remote.Failure{Cause: fmt.Errorf("the account sees no project %s in Jira", project), Remedy: "Correct the project's key, or give the account Browse Projects in it."}
		} else if err != nil {
			return err
		}
	}
	return nil
}
