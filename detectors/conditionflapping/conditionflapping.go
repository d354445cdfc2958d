// Package conditionflapping provides the detector condition-flapping, which finds operators
// whose conditions keep changing. The rule is in explain.txt.
//
// observeLine and observeWrite record each change of a condition. Start reading at
// state.Report, which looks for long runs of changes while the cluster is settled.
package conditionflapping

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

// Detector is condition-flapping.
var Detector = &detectors.Detector{
	Name: "condition-flapping",
	Doc:  doc,
	Need: detectors.Need{
		What:   "operators' pod logs, or ClusterOperator writes with their body",
		Advice: podlog.Need().Advice, Distribution: "openshift",
		Met: func(event *detectors.Event) bool {
			return podlog.IsProgramOutput(event.Log) || len(kube.ClusterOperatorBody(event.Request)) > 0
		},
	},
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("minChanges", 8, "changes of one condition while the cluster is settled"),
		detectors.DurationThreshold("minDuration", 15*time.Minute, "time from the first of them to the last"),
		detectors.DurationThreshold("maxPause", 30*time.Minute, "a longer calm ends the flapping"),
	},
	NewState: newState,
}

func newState(settings detectors.Settings) detectors.State {
	s := &state{
		minChanges:  settings.Count("minChanges"),
		minDuration: settings.Duration("minDuration"),
		maxPause:    settings.Duration("maxPause"),
	}
	s.OnLine = s.observeLine
	s.OnRequest = s.observeWrite
	s.RequestKinds = detectors.Verb.Is("update", "patch").Kinds()
	return s
}

// state has a journal for each condition of each operator. A key's Template is the condition.
// Its Variant is the source, because a log, Events and writes all show the same changes.
type state struct {
	podlog.Journals[change]

	minChanges            int
	minDuration, maxPause time.Duration
}

// change is a condition's change of status.
type change struct {
	To string `json:"to"`
}

type entry = detectors.Entry[change]

const operatorPrefix = "clusteroperator/"

var (
	// watched are the conditions that count, the gravest first.
	watched      = []string{"Available", "Degraded", "Progressing"}
	statusChange = regexp.MustCompile(`\b(Available|Degraded|Progressing) changed from (?:True|False|Unknown) to (True|False|Unknown)`)
)

// observeLine records the changes in a log line or an Event.
func (s *state) observeLine(line podlog.Line) {
	if !line.Is(podlog.ConditionChange) || line.Event.TimeMicros == 0 {
		return
	}
	key := podlog.Key{Component: cmp.Or(line.ChangedOperator(), line.Component), Variant: "log"}
	if line.Object != nil {
		key.Variant = "event"
	}
	if key.Component == "" {
		return
	}
	// A controller's many objects each have conditions of their own.
	if line.ChangedOperator() == "" {
		key.Variant += " " + line.ObjectName()
	}
	for _, match := range statusChange.FindAllStringSubmatch(line.Message, -1) {
		key.Template = match[1]
		// An Event's line starts with a long reference to its object, which is not worth quoting.
		text := line.Message[max(0, strings.Index(line.Message, "Status for ")):]
		note := detectors.Note[change]{Fact: change{To: match[2]}, Vital: true, Text: podlog.Excerpt(text), Words: []string{match[0]}}
		s.Add(key, line.Event, note)
	}
}

// observeWrite records the conditions in a write of a ClusterOperator. Each is recorded at its
// own lastTransitionTime, so that the writes between two changes are copies and add nothing.
func (s *state) observeWrite(event *detectors.Event) {
	body := kube.ClusterOperatorBody(event.Request)
	if len(body) == 0 {
		return
	}
	for _, c := range kube.ClusterOperatorConditions(body) {
		since, err := time.Parse(time.RFC3339, c.LastTransitionTime)
		if err != nil || since.Unix() <= 0 || !slices.Contains(watched, c.Type) {
			continue
		}
		name := operatorPrefix + event.Request.Name
		// The record is that of an object, which has no audit ID to set one write apart from the next.
		record := &detectors.Event{
			TimeMicros: since.UnixMicro(),
			Source:     event.Source,
			Log:        &auditsiftv1.LogLine{Object: new(auditsiftv1.Object)},
		}
		text := fmt.Sprintf("%s became %s=%s, by the body of a write", name, c.Type, c.Status)
		key := podlog.Key{Component: name, Template: c.Type, Variant: "write"}
		s.Add(key, record, detectors.Note[change]{Fact: change{To: c.Status}, Vital: true, Text: text})
		s.AddConditionChange(name, since, time.UnixMicro(event.TimeMicros))
	}
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Evicted())
	timeline := s.Timeline(pass)
	// flapping holds the changes by component and then by condition, from the source that shows most.
	flapping := map[string]map[string][]entry{}
	undercounted := map[string]bool{}
	for _, journal := range s.All() {
		changes := s.flappingChanges(journal.Entries, timeline)
		if len(changes) <= len(flapping[journal.Component][journal.Template]) {
			continue
		}
		if flapping[journal.Component] == nil {
			flapping[journal.Component] = map[string][]entry{}
		}
		flapping[journal.Component][journal.Template] = changes
		undercounted[journal.Component] = undercounted[journal.Component] || journal.Dropped > 0
	}
	for name, byCondition := range flapping {
		f := describe(name, byCondition)
		f.Undercounted = undercounted[name]
		pass.Report(f)
	}
}

// flappingChanges returns the changes of each run that is a fault. It ignores changes during a disruption of the cluster.
func (s *state) flappingChanges(all []entry, timeline podlog.Timeline) (faults []entry) {
	// A run this long stays a fault after it has stopped.
	const lasting = time.Hour
	calm := slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return timeline.IsDisrupted(e.Time()) })
	for _, run := range s.splitAtPauses(calm) {
		last := run[len(run)-1]
		lasted := last.Time().Sub(run[0].Time())
		if len(run) < s.minChanges || lasted < s.minDuration {
			continue
		}
		// Changes come in pairs, there and back, so the interval is that of a pair.
		interval := 2 * lasted / time.Duration(len(run))
		if lasted >= lasting || timeline.IsOngoing(last.Time(), interval) {
			faults = append(faults, run...)
		}
	}
	return faults
}

// splitAtPauses divides changes into runs that have no pause over maxPause.
func (s *state) splitAtPauses(changes []entry) (runs [][]entry) {
	start := 0
	for end := 1; end <= len(changes); end++ {
		if end == len(changes) || changes[end].Time().Sub(changes[end-1].Time()) > s.maxPause {
			runs = append(runs, changes[start:end])
			start = end
		}
	}
	return runs
}

func describe(name string, byCondition map[string][]entry) *detectors.Finding {
	conditions := slices.DeleteFunc(slices.Clone(watched), func(condition string) bool { return byCondition[condition] == nil })
	changes := byCondition[conditions[0]]
	first, last := changes[0], changes[len(changes)-1]
	f := &detectors.Finding{Component: name}
	detectors.FillFromEntries(f, changes, nil)
	short, isOperator := strings.CutPrefix(name, operatorPrefix)
	if isOperator {
		f.Targets = []*detectors.Target{kube.ClusterOperatorTarget(short, f.Count)}
	}
	if conditions[0] == "Degraded" {
		f.ExplainedBy = []*auditsiftv1.FindingRef{{Detector: "degraded-on-transient-error", Component: name}}
	}
	f.Title = fmt.Sprintf("The %s operator keeps changing %s on a settled cluster", short, wording.List(conditions, len(conditions)))
	f.Actual = fmt.Sprintf("%s changed %s %s in %s, while the input shows no install, upgrade or outage. The last says: %s",
		name, conditions[0], wording.Count(len(changes), "time"), wording.Duration(last.Time().Sub(first.Time())), last.Text)
	f.Expected = "A condition changes when the operand's state does. Upgrades and alerts act on each change."
	f.Fix = "Work the conditions out from what is observed, and write them once at the end of a sync. " +
		"Do not reset them as a sync begins, and let a failure last before it shows."
	return f
}
