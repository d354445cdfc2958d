package report

import (
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Update returns a report of news on a problem, followed by how often and where the problem
// now happens. If whole is set, the rest of the problem's report follows too. The report ends
// with reference, by which a retry can see that the update has already been posted.
func Update(news, reference string, p *auditsiftv1.Problem, findings []*auditsiftv1.Finding, whole bool, limits Limits) Document {
	document := Document{Title: p.Title, Sections: []Section{{Heading: "Update from auditsift", Text: news}}}
	document = clip(document, limits)
	if len(findings) > 0 {
		for _, section := range Problem(p, findings, limits).Sections {
			if section.Heading == headingSeen || section.Heading == headingWhere || whole && section.Heading != headingAbout {
				document.Sections = append(document.Sections, section)
			}
		}
	}
	return document.WithReference(reference)
}

// WithReference returns the document with a last section that holds a reference, by which it can be found again.
func (d Document) WithReference(reference string) Document {
	d.Sections = append(slices.Clip(d.Sections), Section{Heading: "Reference", Text: reference})
	return d
}
