package delivery

import (
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
)

// Document is a report as a ticket's description, or as a comment on it.
func Document(r Report, limits report.Limits) report.Document {
	if r.News.Kind == lifecycle.Created {
		return report.Problem(r.Problem.Problem, r.Problem.Findings, limits).WithReference(r.News.ID)
	}
	// A ticket that someone else wrote, or that is opened again, needs the evidence too.
	whole := r.News.Kind == lifecycle.Found || r.News.Kind == lifecycle.Returned
	return report.Update(r.News.Text, r.News.ID, r.Problem.Problem, r.Problem.Findings, whole, limits)
}
