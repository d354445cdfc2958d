package detectors

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/jq"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// scope is what the loops of one clause have in common.
type scope struct {
	pattern   int
	component string
	kind      auditsiftv1.ComponentKind
}

// reproduce is empty if a pattern has a part that jq cannot say.
func (l *TallyState) reproduce(listed []Loop, last int64) string {
	var scopes []scope
	tuples := map[scope][]string{}
	for _, each := range listed {
		loop := each.loop
		own := scope{int(loop.Pattern), loop.Component(), loop.Kind}
		if tuples[own] == nil {
			scopes = append(scopes, own)
		}
		// Each has its own start, since a cap may have dropped its earlier requests.
		tuples[own] = append(tuples[own], "["+jqSecond(loop.First())+", "+jq.Strings(loop.Values())+"]")
	}

	var clauses, needles []string
	for _, own := range scopes {
		pattern := l.spec.Patterns[own.pattern]
		var fields []string
		for _, field := range pattern.fields() {
			fields = append(fields, field.JQ())
		}
		conditions := l.conditions(own)
		if slices.Contains(fields, "") || slices.Contains(conditions, "") {
			return ""
		}
		conditions = append(conditions,
			"at[:19] <= "+jqSecond(last),
			fmt.Sprintf("([at[:19], %s] as $it\n      | any(%s;\n            .[0] <= $it[0] and .[1:] == $it[1:]))",
				strings.Join(fields, ", "), strings.Join(tuples[own], ",\n            ")))
		clauses = append(clauses, strings.Join(conditions, "\n    and "))
		if needles = append(needles, ""); !pattern.blamesOther() {
			needles[len(needles)-1] = audit.ComponentNeedle(own.component, own.kind)
		}
	}
	if needles = slices.Compact(needles); len(needles) > 1 {
		needles[0] = ""
	}
	return reproduceCommand(needles[0], clauses, nil)
}

func (l *TallyState) conditions(own scope) []string {
	pattern := l.spec.Patterns[own.pattern]
	conditions := []string{countedStage, audit.ComponentJQ(own.component, own.kind), pattern.Match.condition()}
	if pattern.Opening {
		conditions[0] = `.stage == "ResponseStarted"`
	}
	if pattern.blamesOther() {
		conditions[1] = pattern.Blame.Is(own.component).condition()
	}
	for _, earlier := range l.spec.Patterns[:own.pattern] {
		if !earlier.Also && earlier.Opening == pattern.Opening && earlier.takesCaller(own.component) {
			conditions = append(conditions, Not(earlier.Match).condition())
		}
	}
	return conditions
}

const (
	secondLayout = "2006-01-02T15:04:05"
	// withoutCopies ends the jq program of a reproduce command.
	withoutCopies = " | unique[]"
	// countedStage holds for the one record of each request that ingest counts.
	countedStage = `((.stage | IN("ResponseComplete", "Panic", null)) or .stage == "ResponseStarted" and .responseStatus.code == 401)`
)

// jqSecond is what the first 19 characters of an audit timestamp would be.
func jqSecond(micros int64) string {
	return jq.String(time.UnixMicro(micros).UTC().Format(secondLayout))
}

// reproduceCommand prints each record that meets one of the audit clauses, and
// each raw line that meets one of the line clauses. Like ingest, it ignores
// copies. Clauses can call at, a record's time.
func reproduceCommand(needle string, auditClauses, lineClauses []string) string {
	var branches []string
	if len(auditClauses) > 0 {
		branches = append(branches, `try (match("{\".*}").string | fromjson | .items[]? // .
  | select(`+strings.Join(auditClauses, "\n    or\n    ")+`)
  | [at, .auditID, .user.username, .verb, .requestURI, .objectRef.name, .requestReceivedTimestamp] | @tsv)`)
	}
	if len(lineClauses) > 0 {
		branches = append(branches, "select("+strings.Join(lineClauses, "\n    or ")+")")
	}
	program := "[inputs | " + strings.Join(branches, ",\n  ") + "]" + withoutCopies
	if len(auditClauses) > 0 {
		program = "def at: .stageTimestamp // .requestReceivedTimestamp // .timestamp;\n  " + program
	}
	if needle == "" {
		return "jq -Rnr '\n  " + program + "'"
	}
	return "grep -aF '" + needle + "' | jq -Rnr '\n  " + program + "'"
}
