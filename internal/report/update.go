package report

import (
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Update is news on a problem, with how often and where it now happens, or with
// whole the entire report. The reference lets a retry see that it has been posted.
func Update(news, reference string, p *auditsiftv1.Problem, findings []*auditsiftv1.Finding, whole bool, limits Limits) Document {
	document := Document{Title: p.Title, Sections: []Section{{Heading: "Update from auditsift", Text: news}}}
	if document = clip(document, limits); len(findings) > 0 {
		for _, section := range Problem(p, findings, limits).Sections {
			if section.Heading == headingSeen || section.Heading == headingWhere || whole && section.Heading != headingAbout {
				document.Sections = append(document.Sections, section)
			}
		}
	}
	return document.WithReference(reference)
}

// WithReference ends a document with a word to know it by.
func (d Document) WithReference(reference string) Document {
	d.Sections = append(slices.Clip(d.Sections), Section{Heading: "Reference", Text: reference})
	return d
}

// Document adds any report on a problem.
func (t *Text) Document(document Document, p *auditsiftv1.Problem) {
	t.document(document, p.Severity, p.Detector, p.Component)
}
