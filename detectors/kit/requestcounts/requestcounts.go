// Package requestcounts is for writing detectors that read OpenShift's APIRequestCount
// objects, which a must-gather holds even when it has no audit log.
//
// Those objects count each caller's requests by the hour, for the last day. They give
// neither the names of objects nor status codes. Start with [Rule]. The file counts.go
// of package liststorm is a short example.
package requestcounts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Rule judges APIRequestCounts, and reports one finding for each component. It fills in the
// finding's count, times, targets and evidence. It ignores the control plane, kubelets and
// API servers, whose requests are mostly what others have asked of them.
//
// Only ManyTypes is optional.
type Rule struct {
	// Keep reports whether some counts could be a fault. Only those are kept for IsFault,
	// and their number is bounded.
	Keep func(*auditsiftv1.RequestCounts) bool
	// IsFault reports whether a row is a fault.
	IsFault func(Row) bool
	// Describe writes the finding's Title, Actual, Expected and Fix. The rows are the
	// component's faults, the one with the most requests first.
	Describe func(*detectors.Finding, []Row)
	// ManyTypes is how many types of object a component must list or watch to be taken for
	// one that goes through all types, as a backup tool does. With 0, no component is.
	ManyTypes int
}

// State is the state of a [Rule]. It reads APIRequestCounts. Any requests that it is also
// given count only towards ListsManyTypes. Only this package implements State.
type State interface {
	detectors.State
	// ListsManyTypes reports whether a component lists or watches at least the rule's ManyTypes.
	ListsManyTypes(component string) bool

	isRuleState()
}

// NewState returns the state for a cluster that has sent nothing yet.
func (r Rule) NewState() State {
	return &state{Rows: map[string]*storedRow{}, ListedTypes: map[string]loops.Sketch{}, rule: r}
}

const (
	maxRows       = 2048
	maxComponents = 2048
)

type state struct {
	// Rows holds the latest counts of each component, verb and API.
	Rows map[string]*storedRow `json:"rows,omitempty"`
	// Since is the time at which the first APIRequestCount was created. Nothing was counted before then.
	Since int64 `json:"since,omitempty"`
	// ListedTypes holds the types that each component lists or watches.
	ListedTypes map[string]loops.Sketch `json:"walked,omitempty"`
	// Dropped counts the rows that were not kept because there were maxRows already.
	Dropped int64 `json:"dropped,omitempty"`

	rule Rule
}

// storedRow is the stored form of a [Row], with the place in the input that it came from.
type storedRow struct {
	Counts *auditsiftv1.RequestCounts `json:"counts"`
	// At is the time at which the counts were collected.
	At     int64  `json:"at"`
	Source string `json:"source,omitempty"`
	Line   int64  `json:"line,omitempty"`
	Text   string `json:"text"`
}

func (*state) isRuleState() {}

func (s *state) Observe(_ *detectors.Pass, event *detectors.Event) {
	if r := event.Request; r != nil {
		s.noteListedType(r.Component, r.Verb, r.Resource, r.ApiGroup)
		return
	}
	object := event.Log.GetObject()
	counts := object.GetRequestCounts()
	if counts == nil || event.TimeMicros == 0 {
		return
	}
	if created := object.CreatedMicros; created > 0 && (s.Since == 0 || created < s.Since) {
		s.Since = created
	}
	if actsForOthers(counts) {
		return
	}
	s.noteListedType(counts.Component, counts.Verb, counts.Resource, counts.ApiGroup)
	if s.rule.Keep(counts) {
		s.keep(&storedRow{Counts: counts, At: event.TimeMicros, Source: event.Source, Line: event.Line, Text: event.Log.Message})
	}
}

// noteListedType records the type of a list or a watch, until the component has reached ManyTypes.
func (s *state) noteListedType(component, verb, resource, group string) {
	if s.rule.ManyTypes == 0 || verb != "list" && verb != "watch" || s.ListsManyTypes(component) {
		return
	}
	if len(s.ListedTypes) < maxComponents || s.ListedTypes[component] != nil {
		s.ListedTypes[strings.Clone(component)] = s.ListedTypes[component].With(resource + "." + group)
	}
}

func (s *state) ListsManyTypes(component string) bool {
	return s.rule.ManyTypes > 0 && int(s.ListedTypes[component].Estimate()) >= s.rule.ManyTypes
}

// actsForOthers reports whether a caller's requests are mostly what others have asked of it, as an API server's are.
func actsForOthers(counts *auditsiftv1.RequestCounts) bool {
	program, _, _ := strings.Cut(counts.UserAgent, "/")
	return kube.IsControlPlane(counts.Component) ||
		kube.IsControlPlane(program) ||
		counts.Component == kube.Kubelet ||
		strings.HasSuffix(program, "-apiserver")
}

// keep stores a row, unless a later collection of the same counts is stored already.
func (s *state) keep(row *storedRow) {
	c := row.Counts
	key := strings.Join([]string{c.Component, c.Verb, c.ApiGroup, c.ApiVersion, c.Resource}, " ")
	known := s.Rows[key]
	if known == nil && len(s.Rows) >= maxRows {
		s.Dropped++
		return
	}
	// The text breaks a tie, so that the order of arrival does not matter.
	if known == nil || cmp.Or(cmp.Compare(row.At, known.At), cmp.Compare(row.Text, known.Text)) > 0 {
		s.Rows[key] = row
	}
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	faults := map[string][]Row{}
	for _, key := range slices.Sorted(maps.Keys(s.Rows)) {
		stored := s.Rows[key]
		row := Row{Counts: stored.Counts, stored: stored, state: s}
		if !s.rule.IsFault(row) {
			continue
		}
		component := row.Counts.Component
		if pass.Exempt == nil || !pass.Exempt(component, row.target()) {
			faults[component] = append(faults[component], row)
		}
	}
	for component, rows := range faults {
		slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(Total(b.Counts), Total(a.Counts)) })
		f := &detectors.Finding{Component: component, Unit: finding.CountedRequestUnit}
		cite(f, rows)
		s.rule.Describe(f, rows)
		pass.Report(f)
	}
}

// cite fills in a finding's count, targets, times and evidence.
func cite(f *detectors.Finding, rows []Row) {
	const maxQuoted = 6
	// The counts are by the hour, so a finer histogram would show detail that is not known.
	var all loops.Histogram
	for all.Width() < hour {
		all.Level++
	}
	for i, row := range rows {
		f.Count += Total(row.Counts)
		f.Targets = append(f.Targets, row.target())
		for _, bucket := range row.hours(row.Counts.Hourly) {
			if bucket.Count > 0 {
				all.Add(bucket)
			}
		}
		if i < maxQuoted {
			from := row.stored
			evidence := &auditsiftv1.Evidence{Time: loops.Timestamp(from.At), Source: from.Source, Line: from.Line, Text: from.Text}
			f.Evidence = append(f.Evidence, evidence)
		}
	}
	loops.SetTimes(f, &all)
}
