package api

import (
	"encoding/json"
	"net/http"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
)

// PreviewFormat says how a preview renders a problem.
type PreviewFormat struct {
	// TicketLimits bound the size of the ticket.
	TicketLimits report.Limits
	// Message returns the chat message as JSON.
	Message func(problem.Problem) json.RawMessage
}

// section is a [report.Section] with the API's JSON keys.
type section struct {
	Heading string     `json:"heading"`
	Text    string     `json:"text,omitempty"`
	Table   [][]string `json:"table,omitempty"`
	Quote   []string   `json:"quote,omitempty"`
	Command string     `json:"command,omitempty"`
}

// preview serves the ticket and the chat message that a problem would get now.
func (s server) preview(w http.ResponseWriter, r *http.Request) {
	p, err := s.dispatcher.Problem(r.PathValue("id"))
	if err != nil {
		respond(w, nil, err)
		return
	}
	var answer struct {
		Ticket struct {
			Title    string    `json:"title"`
			Sections []section `json:"sections"`
		} `json:"ticket"`
		Message json.RawMessage `json:"message"`
	}
	document := report.Problem(p.Problem.Problem, p.Findings, s.format.TicketLimits)
	answer.Ticket.Title = document.Title
	for _, each := range document.Sections {
		answer.Ticket.Sections = append(answer.Ticket.Sections, section(each))
	}
	answer.Message = s.format.Message(p.Problem)
	body, err := json.Marshal(answer)
	respond(w, body, err)
}
