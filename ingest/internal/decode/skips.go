package decode

import (
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/text"
)

// These are the reasons that [Output.Skip] receives. They are keys of the JSON report, so they must not change.
const (
	Malformed          = "malformed"
	Unrecognized       = "unrecognized"
	NoTimestamp        = "no-timestamp"
	TooLong            = "too-long"
	TooDeep            = "too-deep"
	LinuxAuditd        = "linux-auditd"
	BinaryFile         = "binary-file"
	Manifest           = "manifest"
	NotALog            = "not-a-log"
	UnsupportedArchive = "unsupported-archive"
	CutByCloudWatch    = "cut-by-cloudwatch"
	AmbiguousDate      = "ambiguous-date"
)

// maxSkippedInARow stops a stream of rubbish early. A line is slow to rule out, and a small
// archive can hold hundreds of millions of them.
const maxSkippedInARow = 1_000_000

// skip reports a line that gave no event, or a whole file if line is 0.
func (d *Decoder) skip(reason string, line int64) {
	isDeferred := d.stream.deferSkip(reason, line)
	if !isDeferred {
		d.out.Skip(d.origin, reason, line)
	}
	d.skippedInARow++
	if d.skippedInARow > maxSkippedInARow && d.err == nil {
		d.err = source.LimitError("it is past the limit of " + text.Count(maxSkippedInARow, "line") + " in a row with no event")
	}
}

// deferredSkips counts skipped lines that have not been reported yet. If a file turns out to hold
// no log at all, it is reported once as a whole, and not line by line.
type deferredSkips struct{ count, firstLine int64 }

// deferSkip counts a skipped line for later if the file may still turn out to be no log, and reports whether it did.
func (s *streamState) deferSkip(reason string, line int64) bool {
	if !s.isFile || s.hasOutput {
		return false
	}
	var deferred *deferredSkips
	switch reason {
	case Unrecognized:
		deferred = &s.unrecognized
	case Malformed:
		deferred = &s.malformed
	default:
		return false
	}
	if deferred.count == 0 {
		deferred.firstLine = line
	}
	deferred.count++
	return true
}

// reportDeferred passes deferred skips to the Output, all with the number of the first line.
func (d *Decoder) reportDeferred(deferred *deferredSkips, reason string) {
	for range deferred.count {
		d.out.Skip(d.origin, reason, deferred.firstLine)
	}
	deferred.count = 0
}
