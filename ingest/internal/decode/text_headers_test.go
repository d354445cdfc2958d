package decode

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// textHeaderCases has at least one line for each of textHeaders. want is the time, the level and the
// message. A time with no year is in year 0.
var textHeaderCases = []struct{ name, line, want string }{
	{"klog", `E0512 14:00:01.500000 1 a.go:1] "it failed" err="no quota"`, `0000-05-12 14:00:01 ERROR it failed err="no quota"`},
	{"logfmt", `time=2026-05-12T14:00:01Z level=warning msg="it is slow"`, "2026-05-12 14:00:01 WARNING it is slow"},
	{"openshift-tests", "May 12 14:00:01.500 E ns/shop it failed", "0000-05-12 14:00:01 UNSPECIFIED ns/shop it failed"},
	{"zap's console", "2026-05-12T16:00:01+0200\tINFO\tsetup\tstarting manager", "2026-05-12 14:00:01 INFO starting manager"},
}

func TestTextHeaders(t *testing.T) {
	var firstMatches []int
	for _, c := range textHeaderCases {
		parsed, _ := parseHeader(c.line)
		at := time.UnixMicro(parsed.at.micros).UTC().Format(time.DateTime)
		level := strings.TrimPrefix(parsed.level.String(), "LOG_LEVEL_")
		expect.Equal(t, c.name, at+" "+level+" "+parsed.message, c.want)

		firstMatches = append(firstMatches, slices.IndexFunc(textHeaders, func(parse textHeader) bool {
			_, ok := parse(c.line)
			return ok
		}))
	}
	expectCaseForEachEntry(t, "textHeaders", len(textHeaders), firstMatches)
}
