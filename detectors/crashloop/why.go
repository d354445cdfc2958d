package crashloop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// lastErrors holds the latest warning or error of each container.
type lastErrors map[string]entry

const maxLastErrors = 2048

func containerName(key podlog.Key) string {
	return strings.TrimSpace(key.Component + " " + key.Template + " " + key.Variant)
}

// informersOf is the key for a container's latest failure to fill a cache.
func informersOf(container podlog.Key) podlog.Key {
	container.Variant = "informers"
	return container
}

func (l lastErrors) note(container podlog.Key, line podlog.Line) {
	name := containerName(container)
	next := entry{
		Fact: moment{Template: line.Template, Account: line.Account, Bare: line.Stamp == ""}, IsLog: true,
		TimeMicros: line.Event.TimeMicros, Source: line.Event.Source, Line: line.Event.Line, Text: lastWordsIn(line),
	}
	known, isKnown := l[name]
	if !isKnown && len(l) >= maxLastErrors {
		l.forgetOlderHalf()
	}
	if cmp.Or(cmp.Compare(next.TimeMicros, known.TimeMicros), cmp.Compare(next.Line, known.Line), cmp.Compare(next.Text, known.Text)) > 0 {
		next.Text = strings.Clone(next.Text)
		l[name] = next
	}
}

// lastWordsIn keeps enough of an informer's error for its end, which says who was refused what.
func lastWordsIn(line podlog.Line) string {
	const longest = 1000
	if line.Signs.Any(logline.InformerFailure) {
		return wording.Clip(line.Message, longest)
	}
	return podlog.Quote(line.Message)
}

func (l lastErrors) forgetOlderHalf() {
	byAge := slices.SortedFunc(maps.Keys(l), func(a, b string) int { return cmp.Or(cmp.Compare(l[a].TimeMicros, l[b].TimeMicros), cmp.Compare(a, b)) })
	for _, name := range byAge[:len(byAge)/2] {
		delete(l, name)
	}
}

// lastWords returns what the container logged as it exited, if anything.
func (s *state) lastWords(found loop) (said entry, ok bool) {
	if len(found.exited) > 0 {
		return found.exited[len(found.exited)-1], true
	}
	if len(found.statuses) == 0 {
		return entry{}, false
	}
	const justBefore, clockError = time.Minute, 2 * time.Second
	finished := time.UnixMicro(found.statuses[0].Fact.Status.Finished)
	candidates := append(slices.Clone(s.entries(found.container, exits)), s.LastErrors[containerName(found.container)])
	// The log can be from a run later than the status.
	index := slices.IndexFunc(candidates, func(e entry) bool {
		return e.Time().After(finished.Add(-justBefore)) && (found.statuses[0].Fact.Status.BackingOff || e.Time().Before(finished.Add(clockError)))
	})
	if index >= 0 {
		return candidates[index], true
	}
	// A panic with no time of its own has that of the line before it, which can be from the start of the run.
	logged, started := s.entries(found.container, exits), found.statuses[0].Fact.Status.Started
	if last := len(logged) - 1; last >= 0 && started != 0 && logged[last].TimeMicros >= started && logged[last].Time().Before(finished) {
		return logged[last], true
	}
	// A program that dies before its logger starts writes no time at all, and one that dies of a bare error has that of the line before.
	last := s.LastErrors[containerName(found.container)]
	if last.Text != "" && (last.TimeMicros == 0 || started != 0 && last.TimeMicros >= started && last.Time().Before(finished) && last.Fact.Bare) {
		return last, true
	}
	return entry{}, false
}

func (s *state) describe(found loop) *detectors.Finding {
	f := &detectors.Finding{
		Component: found.container.Component,
		Expected:  "A container keeps running. It reports what it cannot do, and retries without exiting.",
	}
	subject := f.Component
	if found.container.Template != "" {
		subject = "The container " + found.container.Template + " of " + f.Component
	}
	var last status
	said, hasSaid := s.lastWords(found)
	var scene []entry
	if hasSaid {
		scene = append(scene, said)
	}
	switch {
	case len(found.statuses) > 0:
		detectors.FillFromEntries(f, found.statuses, scene)
		last, f.Count, f.Unit = found.statuses[0].Fact.Status, 0, wording.RestartUnit
		for _, pod := range found.statuses {
			f.Count += pod.Fact.Status.Restarts
		}
		f.Actual = fmt.Sprintf("%s has restarted %s in %s, and last exited with code %d (%s).",
			subject, wording.Count(f.Count, "time"), wording.Count(len(found.statuses), "pod"), last.ExitCode, cmp.Or(last.Reason, "no reason given"))
	case len(found.exited) > 0:
		detectors.FillFromEntries(f, found.exited, nil)
		f.Undercounted = s.hasDropped(found.container, exits)
		f.Unit, f.Actual = wording.LogLineUnit, fmt.Sprintf("%s keeps exiting: its logs show %s.", subject, spread(found.exited, "exit"))
	default:
		detectors.FillFromEntries(f, found.started, nil)
		f.Undercounted = s.hasDropped(found.container, starts)
		f.Unit, f.Actual = wording.LogLineUnit, fmt.Sprintf("%s keeps restarting: the logs of one pod show %s.", subject, spread(found.started, "start"))
	}
	explain(f, last, said)
	s.explainByInformer(f, found.container, said)
	if f.ExplainedBy == nil {
		f.Severity = auditsiftv1.SeverityCritical
	}
	f.Title = fmt.Sprintf("%s keeps crashing: %s", wording.ShortComponent(f.Component), podlog.Gist(f.Template))
	return f
}

// hasDropped takes a kind of record that the container has.
func (s *state) hasDropped(container podlog.Key, kind string) bool {
	container.Variant = kind
	return s.Get(container).Dropped > 0
}

func spread(entries []entry, noun string) string {
	return wording.Count(len(entries), noun) + " in " + wording.Duration(entries[len(entries)-1].Time().Sub(entries[0].Time()))
}

// explain sets the template, which is why the container exits. The status and the entry can be empty.
func explain(f *detectors.Finding, last status, said entry) {
	const killed, terminated = 137, 143
	switch {
	case last.Reason == "OOMKilled":
		f.Template = "OOMKilled"
		f.Fix = "Raise the container's memory limit, or find what grows. A controller's caches are the usual cause: " +
			"narrow them with selectors."
	case said.Text != "":
		f.Template = said.Fact.Template
		f.Actual += " Its last error is: " + podlog.Quote(said.Text)
		f.Fix = "Mend what that error names. If it can pass, retry inside the process instead of exiting."
		line := lineOf(said, f.Component)
		line.Signs &= logline.Panic | logline.LeaseLost | logline.Forbidden
		// The quote has left out the trace, by which a fatal error of Go's is known.
		if strings.HasPrefix(said.Text, "fatal error: ") {
			line.Signs |= logline.Panic
		}
		f.ExplainedBy = line.Causes(name)
	case last.Message != "":
		f.Template = logline.Template(last.Message, "")
		f.Actual += " Its termination message is: " + last.Message
		f.Fix = "Mend what that message names."
	case last.ExitCode == killed || last.ExitCode == terminated:
		f.Template = "stopped by a signal"
		f.Fix = "Something stops it, most often a failing liveness or startup probe. The pod's Events say which."
	default:
		f.Template = "the input does not show why"
		f.Fix = "Read the container's last log, with kubectl logs --previous, and mend what it ends with."
	}
}

func lineOf(said entry, component string) podlog.Line {
	line := &auditsiftv1.LogLine{Message: said.Text, Template: said.Fact.Template, Component: component, Account: said.Fact.Account}
	return podlog.Line{LogLine: line, Signs: logline.SignsOf(line)}
}

// explainByInformer adds why the caches did not fill, if the container exits because they did not.
func (s *state) explainByInformer(f *detectors.Finding, container podlog.Key, said entry) {
	failure := s.LastErrors[containerName(informersOf(container))]
	if failure.Text == "" || !lineOf(said, f.Component).Signs.Any(logline.CacheNotSynced) {
		return
	}
	f.Actual += " Its informer says: " + podlog.Quote(failure.Text)
	f.ExplainedBy = append(f.ExplainedBy, lineOf(failure, f.Component).Causes(name)...)
}
