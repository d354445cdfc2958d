package jira

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

type named struct{ Name string }

type status struct {
	Name     string
	Category struct{ Key string } `json:"statusCategory"`
}

// issue is a ticket as Jira's API returns it. It has only the fields that were asked for.
type issue struct {
	Key    string
	Fields struct {
		Status      status
		Resolution  named
		ResolvedAt  string `json:"resolutiondate"`
		ChangedAt   string `json:"statuscategorychangedate"`
		FixVersions []named
		Labels      []string
		Description json.RawMessage
	}
}

const doneCategory = "done"

func (i issue) isDone() bool { return i.Fields.Status.Category.Key == doneCategory }

func (i issue) project() string {
	project, _, _ := strings.Cut(i.Key, "-")
	return project
}

var issueKey = regexp.MustCompile(`^[A-Z][A-Z0-9_]*-[0-9]+$`)

func (*site) ParseKey(typed string) (string, error) {
	key := strings.ToUpper(strings.TrimSpace(typed))
	if !issueKey.MatchString(key) {
		return "", fmt.Errorf("%q is not an issue key such as OPS-12", key)
	}
	return key, nil
}

func issuePath(key string) string { return "/issue/" + url.PathEscape(key) }

// get reads some fields of a ticket. fields is a list with commas between.
func (s *site) get(ctx context.Context, key, fields string) (found issue, err error) {
	err = call(ctx, s, http.MethodGet, issuePath(key)+"?fields="+fields, nil, &found)
	if isNotFound(err) {
		err = &notify.Failure{
			Cause: fmt.Errorf("%s: %w", key, notify.ErrGone),
			Remedy: "Give the account access to it, or run auditsift problems link ID KEY for another ticket, " +
				"or auditsift problems file ID for a new one.",
		}
	}
	return found, err
}

func (s *site) Inspect(ctx context.Context, key string) (notify.Ticket, error) {
	found, err := s.get(ctx, key, "status,resolution,resolutiondate,statuscategorychangedate,fixVersions")
	ticket := notify.Ticket{Receipt: s.receipt(cmp.Or(found.Key, key))}
	if err != nil || !found.isDone() {
		return ticket, err
	}
	fields := found.Fields
	ticket.Closure = &lifecycle.Closure{
		At:       cmp.Or(parseTime(fields.ResolvedAt), parseTime(fields.ChangedAt)),
		Declined: s.isWontFix(fields.Resolution.Name) || s.isWontFix(fields.Status.Name),
	}
	for _, version := range fields.FixVersions {
		ticket.Closure.FixVersions = append(ticket.Closure.FixVersions, version.Name)
	}
	return ticket, nil
}

// parseTime returns the zero time if the value is missing. Jira leaves the colon out of the
// zone.
func parseTime(value string) time.Time {
	for _, layout := range []string{"2006-01-02T15:04:05Z0700", time.RFC3339} {
		if at, err := time.Parse(layout, value); err == nil {
			return at.UTC()
		}
	}
	return time.Time{}
}

var (
	// wontFix lists the resolutions and statuses from which a ticket is never reopened.
	wontFix = []string{
		"Won't Fix", "Won't Do", "Declined", "Rejected", "Duplicate",
		"Not a Bug", "Works as Designed", "Obsolete", "Cancelled", "Canceled",
	}
	notAlphanumeric = regexp.MustCompile(`[^\pL\pN]`)
)

func (s *site) isWontFix(name string) bool {
	return slices.ContainsFunc(slices.Concat(wontFix, s.WontFix), func(other string) bool { return sameName(name, other) })
}

// sameName compares two names, and ignores case, spaces and punctuation.
func sameName(a, b string) bool {
	return strings.EqualFold(notAlphanumeric.ReplaceAllString(a, ""), notAlphanumeric.ReplaceAllString(b, ""))
}

func (s *site) Label(ctx context.Context, key string, p problem.Problem) error {
	current, err := s.get(ctx, key, "labels")
	if err != nil || slices.Contains(current.Fields.Labels, label(p)) {
		return err
	}
	edit := remote.JSON(map[string]map[string][]map[string]string{"update": {"labels": {{"add": label(p)}}}})
	return call[struct{}](ctx, s, http.MethodPut, issuePath(key), edit, nil)
}

// Update comments, and then closes or reopens the ticket. It can be repeated, because each
// step first looks whether it has been taken.
func (s *site) Update(ctx context.Context, receipt notify.Receipt, r notify.Report) error {
	current, err := s.get(ctx, receipt.Key, "status,description")
	if err != nil {
		return err
	}
	if !bytes.Contains(current.Fields.Description, []byte(r.News.ID)) {
		if err := s.comment(ctx, receipt.Key, r); err != nil {
			return err
		}
	}
	switch {
	case r.Close && !current.isDone():
		return s.transition(ctx, receipt.Key, "closeTransition", s.CloseTransition, doneCategory)
	case r.Reopen && current.isDone():
		return s.transition(ctx, receipt.Key, "reopenTransition", s.ReopenTransition, "new", "indeterminate")
	}
	return nil
}

// comment adds the news, unless one of the latest comments already quotes its id.
func (s *site) comment(ctx context.Context, key string, r notify.Report) error {
	var latest struct{ Comments []json.RawMessage }
	if err := call(ctx, s, http.MethodGet, issuePath(key)+"/comment?orderBy=-created&maxResults=50", nil, &latest); err != nil {
		return err
	}
	quotesID := func(comment json.RawMessage) bool { return bytes.Contains(comment, []byte(r.News.ID)) }
	if slices.ContainsFunc(latest.Comments, quotesID) {
		return nil
	}
	_, body := render(r, s.isCloud())
	return call[struct{}](ctx, s, http.MethodPost, issuePath(key)+"/comment", remote.JSON(map[string]json.RawMessage{"body": body}), nil)
}

// transition moves a ticket by the transition with the given name. If name is empty, it takes
// the first transition into one of the status categories. setting is the config key that holds
// the name, for the remedy.
func (s *site) transition(ctx context.Context, key, setting, name string, categories ...string) error {
	var offered struct {
		Transitions []struct {
			ID, Name string
			To       status
		}
	}
	if err := call(ctx, s, http.MethodGet, issuePath(key)+"/transitions", nil, &offered); err != nil {
		return err
	}
	for _, category := range categories {
		for _, t := range offered.Transitions {
			isNamed := name != "" && (sameName(t.Name, name) || sameName(t.To.Name, name))
			isDefault := name == "" && t.To.Category.Key == category && !s.isWontFix(t.Name) && !s.isWontFix(t.To.Name)
			if isNamed || isDefault {
				body := remote.JSON(map[string]map[string]string{"transition": {"id": t.ID}})
				return call[struct{}](ctx, s, http.MethodPost, issuePath(key)+"/transitions", body, nil)
			}
		}
	}
	names := []string{}
	for _, t := range offered.Transitions {
		names = append(names, t.Name)
	}
	return &notify.Failure{
		Cause:  fmt.Errorf("%s has no transition that fits; it offers %q", key, names),
		Remedy: "Name one as the sink's " + setting + ", give the account Transition Issues, or move the ticket by hand.",
	}
}
