// Package reconcileerror finds controllers that keep failing on one object.
package reconcileerror

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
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
	Thresholds: podlog.Retried.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		r := rules{podlog.Retried.With(settings)}
		return podlog.Rule{Detector: name, Take: take, Judge: r.judge, Words: words, Describe: r.describe}.NewState()
	},
}

const (
	workloadPrefix = "workload/"
	missingAPI     = "the aggregated API does not answer"
	// unnamed stands for the object of a line that names none.
	unnamed = "-"
)

func take(line podlog.Line) podlog.Key {
	switch {
	case line.Signs.Any(logline.StuckDeletion), line.IsFromKubelet():
		return podlog.Key{}
	case line.Signs.Any(logline.APIUnavailable):
		return podlog.Key{Component: line.MissingAPI(), Template: missingAPI, Variant: line.Template, Object: unnamed}
	case !line.Signs.Any(logline.ReconcileError) || !logline.IsComplaint(line.LogLine):
		return podlog.Key{}
	}
	key := podlog.Key{Component: line.Component, Template: line.Template, Object: line.About()}
	switch {
	// A stock controller only reports what is wrong with someone's workload.
	case line.IsFromStock() && !strings.Contains(key.Object, "/"):
		return podlog.Key{}
	case line.IsFromStock():
		key.Component, key.Variant = workloadOf(key.Object), key.Object
	case key.Object == "":
		key.Object = unnamed
	}
	return key
}

// workloadOf names an object as its pods' logs would, so that a Deployment's ReplicaSets, or a CronJob's Jobs, are one workload.
func workloadOf(object string) string {
	const podSuffix = "-xxxxx"
	namespace, name, _ := strings.Cut(object, "/")
	return workloadPrefix + kube.ComponentOfWorkload(namespace, kube.WorkloadOfPod(name+podSuffix))
}

type rules struct{ podlog.Persistence }

func (r rules) judge(m *podlog.Message, view podlog.View) bool {
	return len(r.stuckObjects(m, view)) > 0
}

func (r rules) stuckObjects(m *podlog.Message, view podlog.View) []string {
	if m.Count < int64(r.MinLines) {
		return nil
	}
	return slices.DeleteFunc(m.ObjectNames(), func(object string) bool {
		course := m.Objects[object]
		if !r.HoldsFor(course, m, view) || course.IsSporadic() {
			return true
		}
		// A conflict is expected now and then, and the next try resolves it.
		return m.Latest().Signs.Any(logline.Conflict|logline.AlreadyExists) && !course.NeverSucceeds()
	})
}

// words add the name of whoever is blamed, since a stock controller says the same of others.
func words(m *podlog.Message) []string {
	words := logline.Literals(m.Last.Template)
	if strings.HasPrefix(m.Component, workloadPrefix) {
		return append(words, m.Variant)
	}
	if m.Template == missingAPI {
		return append(words, m.Latest().Find(logline.APIUnavailable)["group"])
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
	// A controller that logs an error and then returns it has it logged twice.
	for _, other := range verdict.Others {
		isFuller := strings.Contains(other.Template, logline.Cause(fault.Template)) || strings.Contains(fault.Template, logline.Cause(other.Template))
		if isFuller && fault.InStepWith(other) && other.Template < fault.Template {
			f.ExplainedBy = append(f.ExplainedBy, &auditsiftv1.FindingRef{Detector: name, Component: other.Component, Template: other.Template})
		}
	}
	objects := wording.List(slices.DeleteFunc(r.stuckObjects(fault, verdict.View), func(object string) bool { return object == unnamed }), 3)
	if objects != "" {
		objects = " on " + objects
	}
	gist := podlog.Gist(logline.Cause(f.Template))
	f.Title = fmt.Sprintf("%s keeps failing to reconcile: %s", wording.ShortComponent(f.Component), gist)
	f.Actual = fmt.Sprintf("%s fails%s again and again with the same error: %s. The last says: %s",
		last.Component, objects, podlog.Pace(f), podlog.Quote(last.Message))
	f.Expected = "A reconcile that fails is retried until it succeeds. An error that no retry can mend is reported on the object, " +
		"and left until the object changes."
	f.Fix = remedy(last)
	if workload, isWorkload := strings.CutPrefix(f.Component, workloadPrefix); isWorkload {
		f.Title = fmt.Sprintf("The workload %s cannot be reconciled: %s", workload, gist)
		f.Expected = "A workload's spec is one that the cluster can carry out."
		f.Fix = "Mend what the error names, in the workload or in its namespace's quota and policies. " +
			"The controller that logs it is not at fault."
	}
}

func describeMissingAPI(f *detectors.Finding, last podlog.Line) {
	api := strings.TrimPrefix(f.Component, "apiservice/")
	f.Title = fmt.Sprintf("The API %s does not answer, and its clients keep retrying", api)
	f.Actual = fmt.Sprintf("%s cannot use %s: %s. The last says: %s", last.Component, api, podlog.Pace(f), podlog.Quote(last.Message))
	f.Expected = "An API that is registered, or that an autoscaler relies on, is served."
	f.Fix = "Restore the server behind the APIService " + api + ", or install it if an autoscaler needs it. " +
		"If it was removed on purpose, delete the APIService too."
}

func remedy(last podlog.Line) string {
	switch {
	case last.Signs.Any(logline.Conflict):
		return "Each retry starts from a stale copy, or loses to another writer. Read the object again before each update, or use a patch."
	case last.Signs.Any(logline.ConnectionFailure):
		return "Restore what the controller cannot reach, or correct its address. Show the failure in the object's conditions meanwhile."
	case strings.Contains(last.Template, "not found"):
		return "If what is not found is optional, treat its absence as normal, and watch for it. If it is required, create it, " +
			"and say so in a status condition."
	}
	return "Mend what the error names. If only a change to the object can, report it in a status condition and stop retrying, " +
		"as with reconcile.TerminalError."
}
