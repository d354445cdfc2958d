package detectors

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/detectors/internal/tally"
	"github.com/auditsift/auditsift/internal/jq"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// timestamp is nil for an event that has no time.
func timestamp(micros int64) *timestamppb.Timestamp {
	if micros == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMicro(micros))
}

// setTimes fills in the timeline, first seen and last seen, and returns the last two exactly.
func setTimes(finding *Finding, all *tally.Histogram) (first, last int64) {
	buckets, width := all.WithoutStrays(), all.Width()
	if len(buckets) == 0 {
		return 0, 0
	}
	for _, b := range buckets {
		finding.Timeline = append(finding.Timeline, &auditsiftv1.Period{Start: timestamp(b.First - b.First%width), Seconds: width / 1e6, Count: b.Count})
	}
	first, last = buckets[0].First, buckets[len(buckets)-1].Last
	finding.FirstSeen, finding.LastSeen = timestamp(first-first%1e6), timestamp(last-last%1e6)
	return first, last
}

func requestText(verb, uri, user string, code int32, detail string) string {
	text := fmt.Sprintf("%s %s by %s -> %d", verb, uri, cmp.Or(user, "an unauthenticated caller"), code)
	if detail != "" {
		text += ": " + detail
	}
	return text
}

const secondLayout = "2006-01-02T15:04:05"

// jqSecond is what the first 19 characters of an audit timestamp would be.
func jqSecond(micros int64) string {
	return jq.String(time.UnixMicro(micros).UTC().Format(secondLayout))
}

// reproduceCommand prints each request that meets one of the audit clauses, and
// each raw line that meets one of the line clauses. Like ingest, it counts a
// request at one stage and ignores copies. Clauses can call at, a record's time.
func reproduceCommand(needle string, auditClauses, lineClauses []string) string {
	var branches []string
	if len(auditClauses) > 0 {
		branches = append(branches, `try (match("{\".*}").string | fromjson | .items[]? // .
  | select((.stage | IN("ResponseComplete", "Panic", null)) or .stage == "ResponseStarted" and .responseStatus.code == 401)
  | select(`+strings.Join(auditClauses, "\n    or\n    ")+`)
  | [at, .auditID, .user.username, .verb, .requestURI, .objectRef.name, .requestReceivedTimestamp] | @tsv)`)
	}
	if len(lineClauses) > 0 {
		branches = append(branches, "select("+strings.Join(lineClauses, "\n    or ")+")")
	}
	program := "[inputs | " + strings.Join(branches, ",\n  ") + "] | unique[]"
	if len(auditClauses) > 0 {
		program = "def at: .stageTimestamp // .requestReceivedTimestamp // .timestamp;\n  " + program
	}
	if needle == "" {
		return "jq -Rnr '\n  " + program + "'"
	}
	return "grep -aF '" + needle + "' | jq -Rnr '\n  " + program + "'"
}
