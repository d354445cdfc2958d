package jira

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// call makes one call to Jira's REST API, and decodes the answer into result unless result is
// nil.
func call[Result any](ctx context.Context, s *site, method, path string, body []byte, result *Result) error {
	token, err := remote.Secret(s.Token())
	if err != nil {
		return err
	}
	root, credential, scheme := "/rest/api/2", token, "Bearer "
	if s.isCloud() {
		root, credential, scheme = "/rest/api/3", base64.StdEncoding.EncodeToString([]byte(s.User+":"+token)), "Basic "
	}
	answer, err := s.client.Send(ctx, remote.Request{
		Method: method,
		URL:    strings.TrimRight(s.URL, "/") + root + path,
		Body:   body,
		Header: map[string]string{"Authorization": scheme + credential},
	})
	if err == nil {
		err = read(answer, result, strings.NewReplacer(token, "[token]", credential, "[token]"))
	} else {
		err = fmt.Errorf("calling Jira: %w", err)
	}
	// A GET changes nothing, so its outcome is never in doubt.
	if failure, ok := errors.AsType[*notify.Failure](err); ok && method == http.MethodGet {
		failure.Unsure = false
	}
	return err
}

// read decodes a successful answer into result, and turns any other answer into an error.
// redact removes the credential from whatever the error quotes.
func read[Result any](answer remote.Answer, result *Result, redact *strings.Replacer) error {
	// With an expired token Cloud can answer as if to a stranger: 200 and no issues,
	// or 404, which must not be taken for "not filed yet" or "deleted".
	if login := answer.Header.Get("X-Seraph-LoginReason"); strings.Contains(login, "FAILED") || strings.Contains(login, "DENIED") {
		answer.Status = http.StatusUnauthorized
	}
	if !answer.IsSuccess() {
		explanation, remedy := explain(answer)
		cause := fmt.Errorf("the answer from Jira is %d %s%s", answer.Status, http.StatusText(answer.Status), redact.Replace(explanation))
		return answer.Failure(cause, remedy)
	}
	if result == nil {
		return nil
	}
	if err := json.Unmarshal(answer.Body, result); err != nil {
		return answer.Failure(errors.New("the answer from Jira is not the JSON that its API gives"), "Check the sink's url and edition.")
	}
	return nil
}

func isNotFound(err error) bool { return notify.FailureOf(err).Status == http.StatusNotFound }

// explain returns what Jira said about a refusal, and what a person can do about it.
func explain(answer remote.Answer) (explanation, remedy string) {
	var refusal struct {
		Messages []string          `json:"errorMessages"`
		Fields   map[string]string `json:"errors"`
	}
	_ = json.Unmarshal(answer.Body, &refusal) // A proxy's error page says no more than its status.
	fields := slices.Sorted(maps.Keys(refusal.Fields))
	for _, field := range fields {
		refusal.Messages = append(refusal.Messages, field+": "+refusal.Fields[field])
	}
	if len(refusal.Messages) > 0 {
		explanation = ": " + strings.Join(refusal.Messages, "; ")
	}
	switch status := answer.Status; {
	case status == http.StatusUnauthorized:
		remedy = "Check the user, and replace the token if it has expired."
	case status == http.StatusForbidden:
		remedy = "Give the account Browse Projects, Create Issues, Edit Issues, Add Comments and Transition Issues in the project."
	case status == http.StatusNotFound, status == http.StatusGone, status == http.StatusMethodNotAllowed, answer.IsRedirect():
		remedy = "Check the sink's url and edition."
	case status == http.StatusRequestEntityTooLarge:
		remedy = "The ticket takes no more comments: run auditsift problems link ID KEY with a new one."
	case status == http.StatusBadRequest && len(fields) > 0:
		remedy = "Set " + text.List(fields, 5) + " in the jira settings of a route, or change what the project's screens require."
	case status == http.StatusBadRequest:
		remedy = "Check the project, issue type and fields in the config against what Jira says."
	}
	return explanation, remedy
}
