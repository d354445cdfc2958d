package notify

import (
	"strings"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
)

// Report is a piece of news and the problem that the news is about.
type Report struct {
	// Problem has no findings if it was withdrawn.
	Problem problem.Problem
	News    lifecycle.News
	// Filing is where the problem's route wants a new ticket. It is set only for a Create.
	Filing config.Filing
	// Close asks an Update to close the ticket after it has commented, if the ticket
	// is open. Reopen asks it to reopen the ticket, if the ticket is closed.
	Close, Reopen bool
}

// Document returns the report as a ticket's description or, for later news, as a
// comment. The document quotes the id of the news, by which a repeat can be recognised.
func (r Report) Document(limits report.Limits) report.Document {
	if r.News.Kind == lifecycle.Created {
		return report.Problem(r.Problem.Problem, r.Problem.Findings, limits).WithReference(r.News.ID)
	}
	// A ticket that someone else wrote, or that is opened again, needs the evidence too.
	withEvidence := r.News.Kind == lifecycle.Found || r.News.Kind == lifecycle.Returned
	return report.Update(r.News.Text, r.News.ID, r.Problem.Problem, r.Problem.Findings, withEvidence, limits)
}

// PlainText returns [Report.Document] as a terminal shows it.
func (r Report) PlainText(limits report.Limits) string {
	var page report.Text
	page.Document(r.Document(limits), r.Problem.Problem)
	var plain strings.Builder
	_ = page.Flush(&plain) // Writing to a builder cannot fail.
	return plain.String()
}
