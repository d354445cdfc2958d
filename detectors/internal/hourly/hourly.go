// Package hourly judges OpenShift's APIRequestCount objects, which count each
// caller's requests by the hour, and give neither names nor status codes.
package hourly

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Rule reports one finding for each component.
type Rule struct {
	// Takes picks the counts that can be faults.
	Takes func(*auditsiftv1.RequestCounts) bool
	Judge func(*Row) bool
	// Describe adds the words. The rows are busiest first.
	Describe func(*detectors.Finding, []*Row)
	// WalkerTypes, if set, is how many types a component lists or watches if it walks them all.
	WalkerTypes int
}

// Row is one component's use of one verb on one API, as last collected.
type Row struct {
	Counts *auditsiftv1.RequestCounts `json:"counts"`
	At     int64                      `json:"at"`
	Source string                     `json:"source,omitempty"`
	Line   int64                      `json:"line,omitempty"`
	Text   string                     `json:"text"`

	of *Counts
}

// Counts is the state of a [Rule].
type Counts struct {
	Rows map[string]*Row `json:"rows,omitempty"`
	// Since is when the first APIRequestCount was created. Nothing was counted before.
	Since int64 `json:"since,omitempty"`
	// Walked holds, by component, the types that it lists or watches.
	Walked  map[string]loops.Sketch `json:"walked,omitempty"`
	Dropped int64                   `json:"dropped,omitempty"`

	rule Rule
}

const maxRows, maxComponents = 2048, 2048

// NewState returns an empty state.
func (r Rule) NewState() *Counts {
	return &Counts{Rows: map[string]*Row{}, Walked: map[string]loops.Sketch{}, rule: r}
}

// Observe takes any event.
func (c *Counts) Observe(event *detectors.Event) {
	object := event.Log.GetObject()
	counts := object.GetRequestCounts()
	if counts == nil || event.TimeMicros == 0 {
		return
	}
	if object.CreatedMicros > 0 {
		c.Since = min(object.CreatedMicros, cmp.Or(c.Since, object.CreatedMicros))
	}
	if actsForOthers(counts) {
		return
	}
	c.noteWalk(counts.Component, counts.Verb, counts.Resource, counts.ApiGroup)
	if c.rule.Takes(counts) {
		c.keep(&Row{Counts: counts, At: event.TimeMicros, Source: event.Source, Line: event.Line, Text: event.Log.Message})
	}
}

// ObserveRequest lets an audit log too show who walks every type.
func (c *Counts) ObserveRequest(r *detectors.Request) {
	c.noteWalk(r.Component, r.Verb, r.Resource, r.ApiGroup)
}

func (c *Counts) noteWalk(component, verb, resource, group string) {
	if c.rule.WalkerTypes == 0 || verb != "list" && verb != "watch" || c.WalksEveryType(component) {
		return
	}
	if len(c.Walked) < maxComponents || c.Walked[component] != nil {
		c.Walked[strings.Clone(component)] = c.Walked[component].With(resource + "." + group)
	}
}

// WalksEveryType reports whether a component lists or watches the rule's WalkerTypes.
func (c *Counts) WalksEveryType(component string) bool {
	return c.rule.WalkerTypes > 0 && int(c.Walked[component].Estimate()) >= c.rule.WalkerTypes
}

// actsForOthers reports whether a caller's requests are mostly what others have asked of it, as an API server's are.
func actsForOthers(counts *auditsiftv1.RequestCounts) bool {
	program, _, _ := strings.Cut(counts.UserAgent, "/")
	return kube.IsControlPlane(counts.Component) || kube.IsControlPlane(program) || counts.Component == kube.Kubelet || strings.HasSuffix(program, "-apiserver")
}

func (c *Counts) keep(row *Row) {
	key := strings.Join([]string{row.Counts.Component, row.Counts.Verb, row.Counts.ApiGroup, row.Counts.ApiVersion, row.Counts.Resource}, " ")
	switch known := c.Rows[key]; {
	case known == nil && len(c.Rows) >= maxRows:
		c.Dropped++
	case known == nil || cmp.Or(cmp.Compare(row.At, known.At), cmp.Compare(row.Text, known.Text)) > 0:
		c.Rows[key] = row
	}
}

// Findings returns one for each component that has a fault.
func (c *Counts) Findings(pass *detectors.Pass) (findings []*detectors.Finding) {
	faults := map[string][]*Row{}
	for _, key := range slices.Sorted(maps.Keys(c.Rows)) {
		row := *c.Rows[key]
		row.of = c
		if c.rule.Judge(&row) && (pass.Exempt == nil || !pass.Exempt(row.Counts.Component, row.target())) {
			faults[row.Counts.Component] = append(faults[row.Counts.Component], &row)
		}
	}
	for component, rows := range faults {
		slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Compare(Total(b.Counts), Total(a.Counts)) })
		f := &detectors.Finding{Component: component, Unit: finding.CountedRequestUnit}
		cite(f, rows)
		c.rule.Describe(f, rows)
		findings = append(findings, f)
	}
	return findings
}

func cite(f *detectors.Finding, rows []*Row) {
	const mostQuoted = 6
	var all loops.Histogram
	for all.Width() < time.Hour.Microseconds() {
		all.Level++
	}
	for i, row := range rows {
		f.Count += Total(row.Counts)
		f.Targets = append(f.Targets, row.target())
		for _, hour := range row.hours() {
			if hour.Count > 0 {
				all.Add(hour)
			}
		}
		if i < mostQuoted {
			f.Evidence = append(f.Evidence, &auditsiftv1.Evidence{
				Time:   loops.Timestamp(row.At),
				Source: row.Source,
				Line:   row.Line,
				Text:   row.Text,
			})
		}
	}
	loops.SetTimes(f, &all)
}

func (r *Row) target() *detectors.Target {
	return &detectors.Target{
		Verb:       r.Counts.Verb,
		ApiGroup:   r.Counts.ApiGroup,
		ApiVersion: r.Counts.ApiVersion,
		Resource:   r.Counts.Resource,
		Count:      Total(r.Counts),
	}
}

// IsOfWalker reports whether the row's component walks every type.
func (r *Row) IsOfWalker() bool { return r.of.WalksEveryType(r.Counts.Component) }
