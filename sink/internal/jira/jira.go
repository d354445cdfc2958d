// Package jira files problems in Jira Cloud and Jira Data Center.
package jira

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/remote"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

const defaultSearchLag = 2 * time.Minute

// Sink returns a sink that files in one project.
func Sink(name string, settings *config.Jira) delivery.Sink {
	project := &project{settings}
	return delivery.Sink{Name: name, Notifier: project, Finder: project, FindLag: cmp.Or(settings.SearchLag, defaultSearchLag)}
}

type project struct{ *config.Jira }

func (p *project) isCloud() bool { return p.Edition == config.JiraCloud }

// label is how a problem's ticket is found again, so it can never change.
func label(problem tracker.Problem) string { return "auditsift-" + problem.Fingerprint }

type issue struct {
	Key string `json:"key"`
}

func (p *project) Send(ctx context.Context, problem tracker.Problem) (delivery.Receipt, error) {
	type fields struct {
		Project     map[string]string `json:"project"`
		IssueType   map[string]string `json:"issuetype"`
		Summary     string            `json:"summary"`
		Labels      []string          `json:"labels"`
		Description json.RawMessage   `json:"description"`
	}
	summary, description, err := ticket(problem, p.isCloud())
	if err != nil {
		return delivery.Receipt{}, err
	}
	var created issue
	err = call(ctx, p, "/issue", &created, map[string]fields{"fields": {
		Project:   map[string]string{"key": p.Project},
		IssueType: map[string]string{"name": cmp.Or(p.IssueType, "Bug")},
		Summary:   summary, Description: description,
		Labels: []string{"auditsift", label(problem)},
	}})
	if err == nil && created.Key == "" {
		err = &remote.Failure{Cause: errors.New("the answer from Jira has no issue key"), Unsure: true}
	}
	return p.receipt(created), err
}

func (p *project) Find(ctx context.Context, problem tracker.Problem) (delivery.Receipt, error) {
	type search struct {
		JQL        string   `json:"jql"`
		Fields     []string `json:"fields"`
		MaxResults int      `json:"maxResults"`
	}
	path := "/search"
	if p.isCloud() {
		path = "/search/jql"
	}
	var found struct {
		Issues []issue `json:"issues"`
	}
	// Without fields, Cloud leaves out the key too.
	err := call(ctx, p, path, &found, search{"project = " + quote(p.Project) + " AND labels = " + quote(label(problem)), []string{"summary"}, 1})
	if err != nil || len(found.Issues) == 0 {
		return delivery.Receipt{}, err
	}
	if found.Issues[0].Key == "" {
		return delivery.Receipt{}, errors.New("the search result from Jira has no issue key")
	}
	return p.receipt(found.Issues[0]), nil
}

func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func (p *project) receipt(filed issue) delivery.Receipt {
	// The gateway for scoped tokens serves no pages.
	if strings.Contains(p.URL, "/ex/jira/") {
		return delivery.Receipt{Key: filed.Key}
	}
	return delivery.Receipt{Key: filed.Key, URL: strings.TrimRight(p.URL, "/") + "/browse/" + url.PathEscape(filed.Key)}
}

func call[Result, Request any](ctx context.Context, p *project, path string, result *Result, request Request) error {
	token, err := p.Token().Read()
	if err != nil {
		return err
	}
	api, credential, scheme := "/rest/api/2", token, "Bearer "
	if p.isCloud() {
		api, credential, scheme = "/rest/api/3", base64.StdEncoding.EncodeToString([]byte(p.User+":"+token)), "Basic "
	}
	answer, err := remote.Post(ctx, strings.TrimRight(p.URL, "/")+api+path, scheme+credential, request)
	if err != nil {
		return fmt.Errorf("calling Jira: %w", err)
	}
	// With an expired token Cloud can answer a search as if to a stranger: 200 and
	// no issues, which must not be taken for "not filed yet".
	if login := answer.Header.Get("X-Seraph-LoginReason"); strings.Contains(login, "FAILED") || strings.Contains(login, "DENIED") {
		answer.Status = http.StatusUnauthorized
	}
	if answer.Status/100 != 2 {
		explanation := strings.NewReplacer(token, "[token]", credential, "[token]").Replace(explain(answer))
		return answer.Failure(fmt.Errorf("the answer from Jira is %d %s%s", answer.Status, http.StatusText(answer.Status), explanation))
	}
	if json.Unmarshal(answer.Body, result) != nil {
		return answer.Failure(errors.New("the answer from Jira is not JSON; check the sink's url"))
	}
	return nil
}

func explain(answer remote.Answer) (text string) {
	var refusal struct {
		Messages []string          `json:"errorMessages"`
		Fields   map[string]string `json:"errors"`
	}
	_ = json.Unmarshal(answer.Body, &refusal) // A proxy's error page says no more than its status.
	for _, field := range slices.Sorted(maps.Keys(refusal.Fields)) {
		refusal.Messages = append(refusal.Messages, field+": "+refusal.Fields[field])
	}
	if len(refusal.Messages) > 0 {
		text = ": " + strings.Join(refusal.Messages, "; ")
	}
	switch {
	case answer.Status == http.StatusUnauthorized:
		text += " (check the user, and that the token has not expired)"
	case answer.Status == http.StatusForbidden:
		text += " (the account needs Browse Projects and Create Issues in the project)"
	case answer.Status == http.StatusNotFound, answer.Status == http.StatusGone, answer.Status/100 == 3:
		text += " (check the sink's url and edition)"
	}
	return text
}
