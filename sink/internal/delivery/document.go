package delivery

import (
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/life"
)

// Document is a report as a ticket's description, or as a comment on it.
func Document(r Report, limits report.Limits) report.Document {
	if r.News.Kind == life.Created {
		return report.Problem(r.Problem.Problem, r.Problem.Findings, limits).WithReference(r.News.ID)
	}
	// A ticket that someone else wrote, or that is opened again, needs the evidence too.
	whole := r.News.Kind == life.Found || r.News.Kind == life.Returned
	return report.Update(r.News.Text, r.News.ID, r.Problem.Problem, r.Problem.Findings, whole, limits)
}
