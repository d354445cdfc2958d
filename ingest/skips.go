package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/internal/text"
)

// Reasons for skipping, beside the decoder's.
const (
	duplicate      = "duplicate"
	unreadableFile = "unreadable-file"
)

var skipWordings = map[string]struct{ noun, why string }{
	decode.Malformed:          {"line", "cut or invalid"},
	decode.Unrecognized:       {"line", "neither an audit event nor a known log format"},
	decode.NoTimestamp:        {"audit record", "no valid time"},
	decode.TooLong:            {"line", fmt.Sprintf("over the limit of %d MiB", decode.MaxRecordBytes>>20)},
	decode.TooDeep:            {"record", fmt.Sprintf("nested past the limit of %s levels of JSON, or of %d envelopes or lists", text.Number(decode.MaxJSONDepth), decode.MaxEnvelopes)},
	decode.LinuxAuditd:        {"line", "a Linux auditd log, not a Kubernetes audit log"},
	decode.BinaryFile:         {"file", "a binary file, not a log"},
	decode.Manifest:           {"file", "Kubernetes objects that no detector reads"},
	decode.NotALog:            {"file", "no line of it is an audit event or in a known log format"},
	decode.CutByCloudWatch:    {"event", "CloudWatch Logs cut an audit record that was over its limit on size; only that request is lost"},
	decode.AmbiguousDate:      {"row", "its day and month could be either way round; export it again with times such as 2026-03-04T09:00:00Z"},
	decode.UnsupportedArchive: {"file", "LZ4, 7z or RAR; unpack it first"},
	duplicate:                 {"record", "a copy of another"},
}

// skips remembers enough of what was skipped to show where.
type skips struct {
	byReason map[string]*skipped
	damage   []string
	// unnamedDamage counts the damaged files past those in damage.
	unnamedDamage int
}

type skipped struct {
	count      int64
	places     []string
	lastSource string
}

// note keeps the first place in each of the first few files.
func (s *skips) note(reason, source string, line int64) {
	const mostPlaces = 3
	if s.byReason == nil {
		s.byReason = map[string]*skipped{}
	}
	known := s.byReason[reason]
	if known == nil {
		known = new(skipped)
		s.byReason[reason] = known
	}
	if known.count++; known.count > 1 && (known.lastSource == source || len(known.places) == mostPlaces || reason == duplicate) {
		return
	}
	place := cmp.Or(text.Path(source), "the body")
	if line > 0 {
		place = fmt.Sprintf("%s:%d", place, line)
	}
	known.places, known.lastSource = append(known.places, place), source
}

func (s *skips) noteDamage(name string, cause error) {
	const mostNamed = 50
	if len(s.damage) == mostNamed {
		s.unnamedDamage++
		return
	}
	s.damage = append(s.damage, fmt.Sprintf("cannot read all of %s: %v", name, cause))
}

// notes words what was skipped, a line for each damaged file and each reason.
func (s *skips) notes() []string {
	notes := slices.Clone(s.damage)
	if s.unnamedDamage > 0 {
		notes = append(notes, "cannot read all of "+text.Count(s.unnamedDamage, "more file"))
	}
	for _, reason := range slices.Sorted(maps.Keys(s.byReason)) {
		known, wording := s.byReason[reason], skipWordings[reason]
		notes = append(notes, fmt.Sprintf("skipped %s (%s: %s), first at %s",
			text.Count(known.count, wording.noun), reason, wording.why, text.List(known.places, len(known.places))))
	}
	return notes
}

func (s *skips) hitALimit() bool {
	return s.byReason[decode.TooLong] != nil || s.byReason[decode.TooDeep] != nil
}

func (s *skips) skippedNothing() bool { return len(s.byReason)+len(s.damage) == 0 }
