// Package conditionflapping finds operators whose conditions keep changing.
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
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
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
			return podlog.IsWritten(event.Log) || len(kube.ClusterOperatorBody(event.Request)) > 0
		},
	},
	Thresholds: []detectors.Threshold{
		detectors.CountThreshold("minChanges", 8, "changes of one condition while the cluster is settled"),
		detectors.DurationThreshold("minDuration", 15*time.Minute, "time from the first of them to the last"),
		detectors.DurationThreshold("maxPause", 30*time.Minute, "a longer calm ends the flapping"),
	},
	NewState: func(settings detectors.Settings) detectors.State {
		s := &state{minChanges: settings.Count("minChanges"), minDuration: settings.Duration("minDuration"), maxPause: settings.Duration("maxPause")}
		s.Take, s.TakeRequest, s.Requests = s.take, s.takeWrite, detectors.Verb.Is("update", "patch").Kinds()
		return s
	},
}

// state has a story for each condition of each operator, in each kind of source, since they all show the same changes.
// A key's Template is the condition.
type state struct {
	podlog.Stories[change]

	minChanges            int
	minDuration, maxPause time.Duration
}

type change struct {
	To string `json:"to"`
}

type entry = detectors.Entry[change]

const prefix = "clusteroperator/"

var (
	// watched are the conditions, the gravest first.
	watched = []string{"Available", "Degraded", "Progressing"}
	changed = regexp.MustCompile(`\b(Available|Degraded|Progressing) changed from (?:True|False|Unknown) to (True|False|Unknown)`)
)

func (s *state) take(line podlog.Line) {
	if !line.Signs.Any(logline.ConditionChange) || line.Event.TimeMicros == 0 {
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
		key.Variant += " " + line.About()
	}
	for _, match := range changed.FindAllStringSubmatch(line.Message, -1) {
		key.Template = match[1]
		// An Event's line starts with all of a reference to its object.
		text := line.Message[max(0, strings.Index(line.Message, "Status for ")):]
		s.Add(key, line.Event, detectors.Note[change]{Fact: change{match[2]}, Vital: true, Text: podlog.Quote(text), Words: []string{match[0]}})
	}
}

// takeWrite goes by each condition's own time of change, so that the writes between two changes add nothing.
func (s *state) takeWrite(event *detectors.Event) {
	body := kube.ClusterOperatorBody(event.Request)
	if len(body) == 0 {
		return
	}
	for _, c := range kube.ClusterOperatorConditions(body) {
		since, err := time.Parse(time.RFC3339, c.LastTransitionTime)
		if err != nil || since.Unix() <= 0 || !slices.Contains(watched, c.Type) {
			continue
		}
		name := prefix + event.Request.Name
		shown := &detectors.Event{TimeMicros: since.UnixMicro(), Source: event.Source, Log: &auditsiftv1.LogLine{Object: new(auditsiftv1.Object)}}
		text := fmt.Sprintf("%s became %s=%s, by the body of a write", name, c.Type, c.Status)
		s.Add(podlog.Key{
			Component: name,
			Template:  c.Type,
			Variant:   "write",
		}, shown, detectors.Note[change]{Fact: change{c.Status}, Vital: true, Text: text})
		s.Scene.ObserveChange(name, since.UnixMicro(), event.TimeMicros)
	}
}

func (s *state) Report(pass *detectors.Pass) {
	pass.Overflowed(s.Dropped)
	view := s.Scene.View(pass)
	// flapping is by component and then by condition.
	flapping, isShort := map[string]map[string][]entry{}, map[string]bool{}
	for _, story := range s.InOrder() {
		changes := s.flaps(story.Entries, view)
		if len(changes) <= len(flapping[story.Component][story.Template]) {
			continue
		}
		if flapping[story.Component] == nil {
			flapping[story.Component] = map[string][]entry{}
		}
		flapping[story.Component][story.Template] = changes
		isShort[story.Component] = isShort[story.Component] || story.Dropped > 0
	}
	for name, byCondition := range flapping {
		f := describe(name, byCondition)
		f.Undercounted = isShort[name]
		pass.Report(f)
	}
}

// flaps returns the changes of each run that is a fault.
func (s *state) flaps(all []entry, view podlog.View) (faults []entry) {
	const lasting = time.Hour
	calm := slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return view.InUnrest(e.TimeMicros) })
	for start, end := 0, 1; start < len(calm); end++ {
		if end < len(calm) && calm[end].Time().Sub(calm[end-1].Time()) <= s.maxPause {
			continue
		}
		run := calm[start:end]
		start = end
		last := run[len(run)-1]
		lasted := last.Time().Sub(run[0].Time())
		// Changes come in pairs, there and back.
		interval := 2 * lasted / time.Duration(len(run))
		if len(run) >= s.minChanges && lasted >= s.minDuration && (lasted >= lasting || view.GoesOn(last.TimeMicros, interval)) {
			faults = append(faults, run...)
		}
	}
	return faults
}

func describe(name string, byCondition map[string][]entry) *detectors.Finding {
	conditions := slices.DeleteFunc(slices.Clone(watched), func(condition string) bool { return byCondition[condition] == nil })
	changes := byCondition[conditions[0]]
	first, last := changes[0], changes[len(changes)-1]
	f := &detectors.Finding{Component: name}
	detectors.FillFromEntries(f, changes, nil)
	short, isOperator := strings.CutPrefix(name, prefix)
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
