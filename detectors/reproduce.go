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

// clauseScope is what the loops in one clause of a reproduce command have in common.
type clauseScope struct {
	pattern   int
	component string
	kind      auditsiftv1.ComponentKind
}

// reproduce returns the shell command that prints the loops' requests, up to the time
// last. It returns "" if a pattern has a part that jq cannot express.
func (s *TallyState) reproduce(listed []Loop, last int64) string {
	var scopes []clauseScope
	// tuples holds a jq array for each loop: the second of its first request, then its values.
	// Each loop has its own start, since a memory cap may have dropped its earlier requests.
	tuples := map[clauseScope][]string{}
	for _, each := range listed {
		loop := each.loop
		scope := clauseScope{int(loop.Pattern), loop.Component(), loop.Kind}
		if tuples[scope] == nil {
			scopes = append(scopes, scope)
		}
		tuples[scope] = append(tuples[scope], "["+jqSecond(loop.First())+", "+jq.Strings(loop.Values())+"]")
	}

	var clauses []string
	for _, scope := range scopes {
		clause := s.clause(scope, tuples[scope], last)
		if clause == "" {
			return ""
		}
		clauses = append(clauses, clause)
	}
	return reproduceCommand(s.commonNeedle(scopes), clauses, nil)
}

// clause returns the jq condition for the requests of one scope's loops, or "" if jq cannot express it.
func (s *TallyState) clause(scope clauseScope, tuples []string, last int64) string {
	var fields []string
	for _, field := range s.tally.Patterns[scope.pattern].storedFields() {
		fields = append(fields, field.JQ())
	}
	conditions := s.conditions(scope)
	if slices.Contains(fields, "") || slices.Contains(conditions, "") {
		return ""
	}
	isOfALoop := fmt.Sprintf("([at[:19], %s] as $it\n      | any(%s;\n            .[0] <= $it[0] and .[1:] == $it[1:]))",
		strings.Join(fields, ", "), strings.Join(tuples, ",\n            "))
	conditions = append(conditions, "at[:19] <= "+jqSecond(last), isOfALoop)
	return strings.Join(conditions, "\n    and ")
}

// commonNeedle returns a text that the raw records of all the scopes contain, so that
// grep can spare jq most lines. It returns "" if there is no such text.
func (s *TallyState) commonNeedle(scopes []clauseScope) (common string) {
	for i, scope := range scopes {
		if s.tally.Patterns[scope.pattern].hasBlame() {
			return ""
		}
		needle := audit.ComponentGrepText(scope.component, scope.kind)
		if i > 0 && needle != common {
			return ""
		}
		common = needle
	}
	return common
}

// conditions returns what a record must meet in jq for the scope's pattern to count it
// for the scope's component. That includes not being taken by an earlier pattern.
func (s *TallyState) conditions(scope clauseScope) []string {
	pattern := s.tally.Patterns[scope.pattern]
	conditions := []string{countedStage, audit.ComponentJQ(scope.component, scope.kind), pattern.Match.condition()}
	if pattern.Opening {
		conditions[0] = `.stage == "ResponseStarted"`
	}
	if pattern.hasBlame() {
		conditions[1] = pattern.Blame.Is(scope.component).condition()
	}
	for _, earlier := range s.tally.Patterns[:scope.pattern] {
		if !earlier.Also && earlier.Opening == pattern.Opening && earlier.matchesCaller(scope.component) {
			conditions = append(conditions, Not(earlier.Match).condition())
		}
	}
	return conditions
}

const (
	// secondLayout formats a time as the first 19 characters of an audit timestamp.
	secondLayout = "2006-01-02T15:04:05"
	// withoutCopies ends the jq program of a reproduce command, and drops records that appear twice.
	withoutCopies = " | unique[]"
	// countedStage holds for the one record of each request that ingest counts.
	countedStage = `((.stage | IN("ResponseComplete", "Panic", null)) or .stage == "ResponseStarted" and .responseStatus.code == 401)`
)

// jqSecond returns a time as a jq string, to the second.
func jqSecond(micros int64) string {
	return jq.String(time.UnixMicro(micros).UTC().Format(secondLayout))
}

// reproduceCommand returns a command that prints each record that meets one of the audit
// clauses, and each raw line that meets one of the line clauses. Like ingest, the command
// ignores copies. An audit clause can call the jq function "at" for a record's time.
// needle, if not empty, is a text that every such line contains.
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
