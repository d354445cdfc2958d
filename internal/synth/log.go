// Package synth writes made-up audit logs, pod logs and addManifests, for tests and for the demo.
// The same calls always give the same bytes. Start at [Log], which builds one file, and
// [Gather], which builds a must-gather. The files named demo*.go use them for [WriteDemo].
package synth

import (
	"cmp"
	"slices"
	"strings"
	"testing/fstest"
	"time"
)

// Log builds one log file. Lines can be added in any order, each at an offset from Origin,
// and are written in time order. The zero value is an empty log.
type Log struct {
	// Origin is the time that offsets count from. The default is [Start].
	Origin time.Time
	lines  []line
}

// Start is the default origin.
var Start = time.Date(2026, time.May, 12, 14, 0, 0, 0, time.UTC)

// The layouts of the times in logs.
const (
	auditTimeLayout   = "2006-01-02T15:04:05.000000Z"
	runtimeTimeLayout = "2006-01-02T15:04:05.000000000Z"
	klogTimeLayout    = "0102 15:04:05.000000"
)

type line struct {
	offset time.Duration
	text   string
}

// At is the time at an offset.
func (l *Log) At(offset time.Duration) time.Time { return cmp.Or(l.Origin, Start).Add(offset).UTC() }

// Line adds any text.
func (l *Log) Line(offset time.Duration, text string) *Log {
	l.lines = append(l.lines, line{offset, text})
	return l
}

// String is the log's content.
func (l *Log) String() string {
	var content strings.Builder
	byOffset := func(a, b line) int { return cmp.Compare(a.offset, b.offset) }
	for _, each := range slices.SortedStableFunc(slices.Values(l.lines), byOffset) {
		content.WriteString(each.text + "\n")
	}
	return content.String()
}

// FS returns a file system whose only file is the log.
func (l *Log) FS(name string) fstest.MapFS { return fstest.MapFS{name: {Data: []byte(l.String())}} }
