package fake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

type issueJSON struct {
	Key    string                     `json:"key,omitempty"`
	Fields map[string]json.RawMessage `json:"fields"`
}

func statusJSON(name, category string) string {
	return fmt.Sprintf(`{"name":%q,"statusCategory":{"key":%q}}`, name, category)
}

// json returns the ticket as the API shows it, with only the fields that were asked for.
func (t *Ticket) json(wanted []string) issueJSON {
	labels, _ := json.Marshal(t.Labels) // Strings always encode.
	var versions []string
	for _, version := range t.FixVersions {
		versions = append(versions, fmt.Sprintf(`{"name":%q}`, version))
	}
	all := map[string]string{
		"status":      statusJSON("To Do", "new"),
		"labels":      string(labels),
		"description": string(t.raw),
		"fixVersions": "[" + strings.Join(versions, ",") + "]",
	}
	if t.Resolution != "" {
		all["status"] = statusJSON("Closed", "done")
		all["resolution"] = fmt.Sprintf(`{"name":%q}`, t.Resolution)
		all["resolutiondate"] = t.resolved.In(time.FixedZone("", -5*3600)).Format(`"2006-01-02T15:04:05.000-0700"`)
	}
	issue := issueJSON{t.Key, map[string]json.RawMessage{}}
	for _, field := range wanted {
		issue.Fields[field] = json.RawMessage(cmp.Or(all[field], "null"))
	}
	return issue
}

func (j *Jira) onTicket(route func(http.ResponseWriter, *http.Request, *Ticket)) http.HandlerFunc {
	return j.signedIn(func(w http.ResponseWriter, r *http.Request) {
		if ticket := j.find(r.PathValue("key")); ticket != nil {
			route(w, r, ticket)
		} else {
			refuse(w, http.StatusNotFound, "Issue does not exist or you do not have permission to see it.")
		}
	})
}

func (j *Jira) get(w http.ResponseWriter, r *http.Request, ticket *Ticket) {
	answer(w, http.StatusOK, ticket.json(strings.Split(r.URL.Query().Get("fields"), ",")))
}

// addLabel handles an edit. It refuses any edit but adding a label, since that could overwrite
// what a person wrote.
func (j *Jira) addLabel(w http.ResponseWriter, r *http.Request, ticket *Ticket) {
	var request struct {
		Update struct{ Labels []struct{ Add string } }
	}
	if err := decodeStrictly(r, &request); err != nil || len(request.Update.Labels) != 1 {
		j.violation(w, http.StatusBadRequest, fmt.Sprint("an edit does more than add a label: ", err))
		return
	}
	ticket.Labels = append(slices.Clip(ticket.Labels), request.Update.Labels[0].Add)
	w.WriteHeader(http.StatusNoContent)
}

func (j *Jira) comments(w http.ResponseWriter, _ *http.Request, ticket *Ticket) {
	comments := []map[string]json.RawMessage{}
	for _, comment := range slices.Backward(ticket.Comments) {
		comments = append(comments, map[string]json.RawMessage{"body": comment.raw})
	}
	answer(w, http.StatusOK, map[string][]map[string]json.RawMessage{"comments": comments})
}

func (j *Jira) comment(w http.ResponseWriter, r *http.Request, ticket *Ticket) {
	var request struct{ Body json.RawMessage }
	var comment Body
	if err := errors.Join(decodeStrictly(r, &request), comment.read(request.Body, j.isCloud())); err != nil {
		j.violation(w, http.StatusBadRequest, err.Error())
		return
	}
	ticket.Comments = append(ticket.Comments, comment)
	answer(w, http.StatusCreated, map[string]string{"id": "1"})
}

type transition struct{ id, name, category, resolution string }

func (t *Ticket) offered() []transition {
	if t.Resolution != "" {
		return []transition{{"11", "Reopen", "new", ""}}
	}
	return []transition{{"41", "Won't Do", "done", "Won't Do"}, {"31", "Done", "done", "Done"}}
}

func (j *Jira) transitions(w http.ResponseWriter, _ *http.Request, ticket *Ticket) {
	var list []json.RawMessage
	for _, t := range ticket.offered() {
		list = append(list, fmt.Appendf(nil, `{"id":%q,"name":%q,"to":%s}`, t.id, t.name, statusJSON(t.name, t.category)))
	}
	answer(w, http.StatusOK, map[string][]json.RawMessage{"transitions": list})
}

func (j *Jira) transition(w http.ResponseWriter, r *http.Request, ticket *Ticket) {
	var request struct{ Transition struct{ ID string } }
	err := decodeStrictly(r, &request)
	index := slices.IndexFunc(ticket.offered(), func(t transition) bool { return t.id == request.Transition.ID })
	if err != nil || index < 0 {
		j.violation(w, http.StatusBadRequest, fmt.Sprint("no such transition: ", err))
		return
	}
	ticket.Resolution = ticket.offered()[index].resolution
	ticket.resolved = time.Now()
	w.WriteHeader(http.StatusNoContent)
}
