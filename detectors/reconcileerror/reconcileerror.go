// Package reconcileerror provides the detector reconcile-error-loop, which finds controllers
// that keep failing on one object with one error. The rule is in explain.txt.
//
// Start reading at lineKey, which decides who is blamed for a line. rules.stuckObjects then
// judges each object's lines on their own.
package reconcileerror

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

//go:embed explain.txt
var doc string

const name = "reconcile-error-loop"

// Detector is reconcile-error-loop.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       podlog.Need(),
	Thresholds: podlog.DefaultPersistence().Thresholds(),
	NewState:   newState,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{podlog.DefaultPersistence().Configured(settings)}
	return podlog.Rule{Detector: name, Key: lineKey, IsFault: r.isFault, SearchWords: searchWords, Describe: r.describe}.NewState()
}

const (
	workloadPrefix = "workload/"
	// missingAPI is the Template of every finding about an aggregated API.
	missingAPI = "the aggregated API does not answer"
	// unnamed stands for the object of a line that names none.
	unnamed = "-"
)

// lineKey counts a component's reconcile errors by their template, for each object. It blames
// an aggregated API that does not answer, or a workload, in place of the component that logs it.
func lineKey(line podlog.Line) podlog.Key {
	switch {
	case line.Is(podlog.StuckDeletion), line.IsFromKubelet():
		return podlog.Key{}
	case line.Is(podlog.APIUnavailable):
		return podlog.Key{Component: line.UnavailableAPIComponent(), Template: missingAPI, Variant: line.Template, Object: unnamed}
	case !line.Is(podlog.ReconcileError) || !line.IsWarningOrWorse():
		return podlog.Key{}
	}
	key := podlog.Key{Component: line.Component, Template: line.Template, Object: line.ObjectName()}
	switch {
	// Kubernetes' own controllers only report what is wrong with someone's workload, so the line must name one.
	case line.IsFromKubernetes() && !strings.Contains(key.Object, "/"):
		return podlog.Key{}
	case line.IsFromKubernetes():
		key.Component = workloadOf(key.Object)
		key.Variant = key.Object
	case key.Object == "":
		key.Object = unnamed
	}
	return key
}

// workloadOf returns the component for an object such as "shop/web-7d9f8b6c5". It names the object
// as its pods' logs would be, so that a Deployment's ReplicaSets, or a CronJob's Jobs, are one workload.
func workloadOf(object string) string {
	const podSuffix = "-xxxxx"
	namespace, name, _ := strings.Cut(object, "/")
	return workloadPrefix + kube.ComponentOfWorkload(namespace, kube.WorkloadOfPod(name+podSuffix))
}

// rules holds the detector's thresholds.
type rules struct{ podlog.Persistence }

func (r rules) isFault(m podlog.Message, timeline podlog.Timeline) bool {
	return len(r.stuckObjects(m, timeline)) > 0
}

// stuckObjects returns the objects on which a message's error keeps coming, with no success in between.
func (r rules) stuckObjects(m podlog.Message, timeline podlog.Timeline) []string {
	if m.Count() < int64(r.MinLines) {
		return nil
	}
	return slices.DeleteFunc(m.Objects(), func(object string) bool {
		if !r.IsFaultForObject(m, object, timeline) || m.IsSporadic(object) {
			return true
		}
		// A conflict is expected now and then, and the next try resolves it.
		return m.Latest().Is(podlog.Conflict|podlog.AlreadyExists) && !m.NeverSucceeds(object)
	})
}

// searchWords adds the name of a workload or an API that is blamed, since the controller logs the same words about others.
func searchWords(m podlog.Message) []string {
	words := podlog.TemplateLiterals(m.Latest().Template)
	if strings.HasPrefix(m.Component, workloadPrefix) {
		return append(words, m.Variant)
	}
	if m.Template == missingAPI {
		return append(words, m.Latest().Parts(podlog.APIUnavailable)["group"])
	}
	return words
}

func (r rules) describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	last := fault.Latest()
	if f.Template == missingAPI {
		describeMissingAPI(f, last)
		return
	}
	// A controller that logs an error and then returns it has it logged twice. The template that
	// sorts first explains the other, so that only one of the two findings is shown.
	for _, other := range verdict.OtherFaults {
		if isSameError(fault, other) && fault.InStepWith(other) && other.Template < fault.Template {
			twin := &auditsiftv1.FindingRef{Detector: name, Component: other.Component, Template: other.Template}
			f.ExplainedBy = append(f.ExplainedBy, twin)
		}
	}
	named := slices.DeleteFunc(r.stuckObjects(fault, verdict.Timeline), func(object string) bool { return object == unnamed })
	objects := wording.List(named, 3)
	if objects != "" {
		objects = " on " + objects
	}
	shortError := podlog.ShortTemplate(podlog.TemplateError(f.Template))
	f.Title = fmt.Sprintf("%s keeps failing to reconcile: %s", wording.ShortComponent(f.Component), shortError)
	f.Actual = fmt.Sprintf("%s fails%s again and again with the same error: %s. The last says: %s",
		last.Component, objects, podlog.LineRate(f), podlog.Excerpt(last.Message))
	f.Expected = "A reconcile that fails is retried until it succeeds. An error that no retry can mend is reported on the object, " +
		"and left until the object changes."
	f.Fix = remedy(last)
	if workload, isWorkload := strings.CutPrefix(f.Component, workloadPrefix); isWorkload {
		f.Title = fmt.Sprintf("The workload %s cannot be reconciled: %s", workload, shortError)
		f.Expected = "A workload's spec is one that the cluster can carry out."
		f.Fix = "Mend what the error names, in the workload or in its namespace's quota and policies. " +
			"The controller that logs it is not at fault."
	}
}

// isSameError reports whether either message holds the error of the other.
func isSameError(a, b podlog.Message) bool {
	return strings.Contains(a.Template, podlog.TemplateError(b.Template)) || strings.Contains(b.Template, podlog.TemplateError(a.Template))
}

func describeMissingAPI(f *detectors.Finding, last podlog.Line) {
	api := strings.TrimPrefix(f.Component, "apiservice/")
	f.Title = fmt.Sprintf("The API %s does not answer, and its clients keep retrying", api)
	f.Actual = fmt.Sprintf("%s cannot use %s: %s. The last says: %s", last.Component, api, podlog.LineRate(f), podlog.Excerpt(last.Message))
	f.Expected = "An API that is registered, or that an autoscaler relies on, is served."
	f.Fix = "Restore the server behind the APIService " + api + ", or install it if an autoscaler needs it. " +
		"If it was removed on purpose, delete the APIService too."
}

func remedy(last podlog.Line) string {
	switch {
	case last.Is(podlog.Conflict):
		return "Each retry starts from a stale copy, or loses to another writer. Read the object again before each update, or use a patch."
	case last.Is(podlog.ConnectionFailure):
		return "Restore what the controller cannot reach, or correct its address. Show the failure in the object's conditions meanwhile."
	case strings.Contains(last.Template, "not found"):
		return "If what is not found is optional, treat its absence as normal, and watch for it. If it is required, create it, " +
			"and say so in a status condition."
	}
	return "Mend what the error names. If only a change to the object can, report it in a status condition and stop retrying, " +
		"as with reconcile.TerminalError."
}
