package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/internal/text"
)

// These reasons for skipping are in addition to the decoder's. Like those, they are keys of the JSON report.
const (
	reasonDuplicate      = "duplicate"
	reasonUnreadableFile = "unreadable-file"
)

// skipWordings holds, for each reason, the noun for what is skipped and an explanation.
var skipWordings = map[string]struct{ noun, why string }{
	decode.Malformed:    {"line", "cut or invalid"},
	decode.Unrecognized: {"line", "neither an audit event nor a known log format"},
	decode.NoTimestamp:  {"audit record", "no valid time"},
	decode.TooLong:      {"line", fmt.Sprintf("over the limit of %d MiB", decode.MaxRecordBytes>>20)},
	decode.TooDeep: {"record", fmt.Sprintf("nested past the limit of %s levels of JSON, or of %d envelopes or lists",
		text.Number(decode.MaxJSONDepth), decode.MaxEnvelopes)},
	decode.LinuxAuditd:        {"line", "a Linux auditd log, not a Kubernetes audit log"},
	decode.BinaryFile:         {"file", "a binary file, not a log"},
	decode.Manifest:           {"file", "Kubernetes objects that no detector reads"},
	decode.NotALog:            {"file", "no line of it is an audit event or in a known log format; " + text.EncodingHint},
	decode.CutByCloudWatch:    {"event", "CloudWatch Logs cut an audit record that was over its limit on size; only that request is lost"},
	decode.AmbiguousDate:      {"row", "its day and month could be either way round; export it again with times such as 2026-03-04T09:00:00Z"},
	decode.UnsupportedArchive: {"file", "LZ4, 7z or RAR; unpack it first"},
	reasonDuplicate:           {"record", "a copy of another"},
}

const (
	maxExamplesPerReason = 3
	maxDamageNotes       = 50
)

// skipReport remembers enough about what was skipped to tell the user where to look. The zero skipReport is ready to use.
type skipReport struct {
	byReason map[string]*skipTally
	// damageNotes has a line for each of the first damaged files, and moreDamaged counts the remaining damaged files.
	damageNotes []string
	moreDamaged int
}

// skipTally is what was skipped for one reason.
type skipTally struct {
	count int64
	// examples holds the first location in each of the first few files, and lastSource is the file of the last example.
	examples   []string
	lastSource string
}

// add counts one skip. line is 0 if a whole file was skipped, and source is empty for a request's body.
func (s *skipReport) add(reason, source string, line int64) {
	if s.byReason == nil {
		s.byReason = map[string]*skipTally{}
	}
	tally := s.byReason[reason]
	if tally == nil {
		tally = new(skipTally)
		s.byReason[reason] = tally
	}
	tally.count++
	// Duplicates are found in order of time and not file by file, so they get only one example.
	wantsAnotherExample := reason != reasonDuplicate && source != tally.lastSource && len(tally.examples) < maxExamplesPerReason
	if tally.count > 1 && !wantsAnotherExample {
		return
	}
	location := cmp.Or(text.ShortPath(source), "the body")
	if line > 0 {
		location = fmt.Sprintf("%s:%d", location, line)
	}
	tally.examples = append(tally.examples, location)
	tally.lastSource = source
}

func (s *skipReport) addDamaged(file string, cause error) {
	if len(s.damageNotes) == maxDamageNotes {
		s.moreDamaged++
		return
	}
	s.damageNotes = append(s.damageNotes, fmt.Sprintf("cannot read all of %s: %v", file, cause))
}

// notes describes what was skipped, with a line for each damaged file and each reason.
func (s *skipReport) notes() []string {
	notes := slices.Clone(s.damageNotes)
	if s.moreDamaged > 0 {
		notes = append(notes, "cannot read all of "+text.Count(s.moreDamaged, "more file"))
	}
	for _, reason := range slices.Sorted(maps.Keys(s.byReason)) {
		tally := s.byReason[reason]
		wording := skipWordings[reason]
		notes = append(notes, fmt.Sprintf("skipped %s (%s: %s), first at %s",
			text.Count(tally.count, wording.noun), reason, wording.why, text.List(tally.examples, maxExamplesPerReason)))
	}
	return notes
}

func (s *skipReport) has(reason string) bool { return s.byReason[reason] != nil }

// hitALimit reports whether a record was skipped for its size or depth.
func (s *skipReport) hitALimit() bool { return s.has(decode.TooLong) || s.has(decode.TooDeep) }

func (s *skipReport) isEmpty() bool { return len(s.byReason) == 0 && len(s.damageNotes) == 0 }
