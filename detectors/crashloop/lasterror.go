package crashloop

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// lastErrors holds the latest warning or error of each container, by its mapKey.
type lastErrors map[string]entry

const maxLastErrors = 2048

func mapKey(container podlog.Key) string {
	return strings.TrimSpace(container.Component + " " + container.Template + " " + container.Variant)
}

// informerKey returns the key under which a container's latest informer failure is kept.
func informerKey(container podlog.Key) podlog.Key {
	container.Variant = "informers"
	return container
}

// remember keeps a line, unless a later one is already kept for the container.
func (l lastErrors) remember(container podlog.Key, line podlog.Line) {
	next := entry{
		Fact:       record{Template: line.Template, Account: line.Account, NoTimestamp: line.Stamp == ""},
		IsLog:      true,
		TimeMicros: line.Event.TimeMicros,
		Source:     line.Event.Source,
		Line:       line.Event.Line,
		Text:       errorText(line),
	}
	key := mapKey(container)
	known, isKnown := l[key]
	if !isKnown && len(l) >= maxLastErrors {
		l.forgetOlderHalf()
	}
	if cmp.Or(cmp.Compare(next.TimeMicros, known.TimeMicros), cmp.Compare(next.Line, known.Line), cmp.Compare(next.Text, known.Text)) > 0 {
		next.Text = strings.Clone(next.Text)
		l[key] = next
	}
}

// errorText returns as much of a line as is worth keeping. An informer's error gets more
// room, because only its end says who was refused what.
func errorText(line podlog.Line) string {
	const maxInformerBytes = 1000
	if line.Is(podlog.InformerFailure) {
		return wording.Clip(line.Message, maxInformerBytes)
	}
	return podlog.Excerpt(line.Message)
}

func (l lastErrors) forgetOlderHalf() {
	oldestFirst := slices.SortedFunc(maps.Keys(l), func(a, b string) int {
		return cmp.Or(cmp.Compare(l[a].TimeMicros, l[b].TimeMicros), cmp.Compare(a, b))
	})
	for _, key := range oldestFirst[:len(oldestFirst)/2] {
		delete(l, key)
	}
}

// exitError returns the error that a container logged as it exited, if the input has it.
func (s *state) exitError(found crashLoop) (logged entry, ok bool) {
	if len(found.exits) > 0 {
		return found.exits[len(found.exits)-1], true
	}
	if len(found.statuses) == 0 {
		return entry{}, false
	}
	status := found.statuses[0].Fact.Status
	finished := time.UnixMicro(status.Finished)
	loggedExits := s.entries(found.container, exits)
	lastError := s.LastErrors[mapKey(found.container)]

	// The best match is a line from just before the exit that the status gives. If the
	// container is backing off, a line from a later run will do too.
	const justBefore, clockError = time.Minute, 2 * time.Second
	for _, e := range append(slices.Clone(loggedExits), lastError) {
		if e.Time().After(finished.Add(-justBefore)) && (status.BackingOff || e.Time().Before(finished.Add(clockError))) {
			return e, true
		}
	}

	// A panic or an error with no timestamp has the time of the line before it, which can be from the start of the run.
	isInLastRun := func(e entry) bool {
		return status.Started != 0 && e.TimeMicros >= status.Started && e.Time().Before(finished)
	}
	if last := len(loggedExits) - 1; last >= 0 && isInLastRun(loggedExits[last]) {
		return loggedExits[last], true
	}
	// A program that dies before its logger starts writes no time at all.
	hasNoTime := lastError.TimeMicros == 0
	if lastError.Text != "" && (hasNoTime || lastError.Fact.NoTimestamp && isInLastRun(lastError)) {
		return lastError, true
	}
	return entry{}, false
}
