package crashloop

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func (s *state) describe(found crashLoop) *detectors.Finding {
	f := &detectors.Finding{
		Component: found.container.Component,
		Expected:  "A container keeps running. It reports what it cannot do, and retries without exiting.",
	}
	subject := f.Component
	if found.container.Template != "" {
		subject = "The container " + found.container.Template + " of " + f.Component
	}
	var last status
	logged, hasLogged := s.exitError(found)
	var background []entry
	if hasLogged {
		background = append(background, logged)
	}
	switch {
	case len(found.statuses) > 0:
		detectors.FillFromEntries(f, found.statuses, background)
		last = found.statuses[0].Fact.Status
		f.Unit = wording.RestartUnit
		f.Count = 0
		for _, pod := range found.statuses {
			f.Count += pod.Fact.Status.Restarts
		}
		f.Actual = fmt.Sprintf("%s has restarted %s in %s, and last exited with code %d (%s).",
			subject, wording.Count(f.Count, "time"), wording.Count(len(found.statuses), "pod"),
			last.ExitCode, cmp.Or(last.Reason, "no reason given"))
	case len(found.exits) > 0:
		detectors.FillFromEntries(f, found.exits, nil)
		f.Undercounted = s.hasDropped(found.container, exits)
		f.Unit = wording.LogLineUnit
		f.Actual = fmt.Sprintf("%s keeps exiting: its logs show %s.", subject, countOverTime(found.exits, "exit"))
	default:
		detectors.FillFromEntries(f, found.starts, nil)
		f.Undercounted = s.hasDropped(found.container, starts)
		f.Unit = wording.LogLineUnit
		f.Actual = fmt.Sprintf("%s keeps restarting: the logs of one pod show %s.", subject, countOverTime(found.starts, "start"))
	}
	describeReason(f, last, logged)
	s.describeInformerFailure(f, found.container, logged)
	// If no other finding can stand for the crash, this one must draw attention to it.
	if f.ExplainedBy == nil {
		f.Severity = auditsiftv1.SeverityCritical
	}
	f.Title = fmt.Sprintf("%s keeps crashing: %s", wording.ShortComponent(f.Component), podlog.ShortTemplate(f.Template))
	return f
}

// hasDropped reports whether any of a container's records of one kind were dropped. The container must have such records.
func (s *state) hasDropped(container podlog.Key, kind string) bool {
	container.Variant = kind
	return s.Get(container).Dropped > 0
}

// countOverTime writes "5 exits in 20 min".
func countOverTime(entries []entry, noun string) string {
	return wording.Count(len(entries), noun) + " in " + wording.Duration(entries[len(entries)-1].Time().Sub(entries[0].Time()))
}

// describeReason says why the container exits, and makes that the finding's Template. Its
// last status and the error that it logged can each be empty.
func describeReason(f *detectors.Finding, last status, logged entry) {
	const sigkillCode, sigtermCode = 137, 143
	switch {
	case last.Reason == "OOMKilled":
		f.Template = "OOMKilled"
		f.Fix = "Raise the container's memory limit, or find what grows. A controller's caches are the usual cause: " +
			"narrow them with selectors."
	case logged.Text != "":
		f.Template = logged.Fact.Template
		f.Actual += " Its last error is: " + podlog.Excerpt(logged.Text)
		f.Fix = "Mend what that error names. If it can pass, retry inside the process instead of exiting."
		line := lineOf(logged, f.Component)
		// Only these categories have findings that would explain an exit.
		line.Categories &= podlog.Panic | podlog.LeaseLost | podlog.Forbidden
		// A Go fatal error is recognized by its stack trace, which the stored text leaves out.
		if strings.HasPrefix(logged.Text, "fatal error: ") {
			line.Categories |= podlog.Panic
		}
		f.ExplainedBy = line.PossibleCauses(name)
	case last.Message != "":
		f.Template = podlog.Template(last.Message)
		f.Actual += " Its termination message is: " + last.Message
		f.Fix = "Mend what that message names."
	case last.ExitCode == sigkillCode || last.ExitCode == sigtermCode:
		f.Template = "stopped by a signal"
		f.Fix = "Something stops it, most often a failing liveness or startup probe. The pod's Events say which."
	default:
		f.Template = "the input does not show why"
		f.Fix = "Read the container's last log, with kubectl logs --previous, and mend what it ends with."
	}
}

// lineOf makes a log line of a stored error again.
func lineOf(logged entry, component string) podlog.Line {
	return podlog.NewLine(&auditsiftv1.LogLine{
		Message: logged.Text, Template: logged.Fact.Template, Component: component, Account: logged.Fact.Account,
	})
}

// describeInformerFailure adds why a container's caches did not fill, if that is why it exits.
func (s *state) describeInformerFailure(f *detectors.Finding, container podlog.Key, logged entry) {
	failure := s.LastErrors[mapKey(informerKey(container))]
	if failure.Text == "" || !lineOf(logged, f.Component).Is(podlog.CacheNotSynced) {
		return
	}
	f.Actual += " Its informer says: " + podlog.Excerpt(failure.Text)
	f.ExplainedBy = append(f.ExplainedBy, lineOf(failure, f.Component).PossibleCauses(name)...)
}
