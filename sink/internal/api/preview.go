package api

import (
	"encoding/json"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/notify/jira"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
	"github.com/auditsift/auditsift/sink/internal/notify/slack"
)

type section struct {
	Heading string     `json:"heading"`
	Text    string     `json:"text,omitempty"`
	Table   [][]string `json:"table,omitempty"`
	Quote   []string   `json:"quote,omitempty"`
	Command string     `json:"command,omitempty"`
}

// preview is the ticket and the Slack message that a problem would get now.
func preview(c delivery.Case) json.RawMessage {
	var answer struct {
		Ticket struct {
			Title    string    `json:"title"`
			Sections []section `json:"sections"`
		} `json:"ticket"`
		Message json.RawMessage `json:"message"`
	}
	document := report.Problem(c.Problem.Problem, c.Findings, jira.Limits)
	answer.Ticket.Title, answer.Message = document.Title, slack.Preview(c.Problem)
	for _, each := range document.Sections {
		answer.Ticket.Sections = append(answer.Ticket.Sections, section(each))
	}
	return remote.JSON(answer)
}
