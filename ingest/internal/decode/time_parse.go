package decode

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// dateAndTime is a pattern for RFC 3339 and for the ways in which loggers and log stores depart from it.
// Its groups are the year, month, day, time, fraction, and the hours and minutes of the zone.
const dateAndTime = `(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d+))?(?:Z| ?([+-]\d\d):?(\d\d)?\b)?`

var looseTimestamp = regexp.MustCompile(`^` + dateAndTime + `(?: ?UTC)?$`)

// parseMicros returns the microseconds since 1970 for a timestamp that matches dateAndTime, and 0 for
// anything else or for an earlier time. A time with no zone is in UTC.
func parseMicros(stamp string) int64 {
	if stamp == "" {
		return 0
	}
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		at, err = time.Parse(time.RFC3339Nano, toRFC3339(stamp))
	}
	if err != nil {
		return 0
	}
	return max(0, at.UnixMicro())
}

// toRFC3339 rewrites a timestamp that matches dateAndTime as RFC 3339. It returns "" for anything else.
func toRFC3339(stamp string) string {
	parts := looseTimestamp.FindStringSubmatch(stamp)
	if parts == nil {
		return ""
	}
	date := strings.Join(parts[1:4], "-")
	clock := parts[4] + "." + cmp.Or(parts[5], "0")
	zone := cmp.Or(parts[6], "+00") + ":" + cmp.Or(parts[7], "00")
	return date + "T" + clock + zone
}

// parseLogTime parses a date and time, or a count since 1970 in whichever of seconds, milliseconds, microseconds
// and nanoseconds gives a date after 1973. The value can be in JSON's quotes. Anything else gives the zero logTime.
func parseLogTime(value []byte) logTime {
	stamp := string(bytes.Trim(value, `"`))
	if micros := parseMicros(stamp); micros != 0 || stamp == "" {
		return logTime{micros, stamp}
	}
	const earliestMicros = 1e14 // 1973
	micros, err := strconv.ParseFloat(stamp, 64)
	isPlausible := micros >= earliestMicros/1e6 && micros < earliestMicros*1e6
	if err != nil || !isPlausible {
		return logTime{}
	}
	for micros < earliestMicros {
		micros *= 1000
	}
	if micros >= earliestMicros*1000 {
		micros /= 1000
	}
	return logTime{int64(math.Round(micros)), stamp}
}

// parseYearless parses a timestamp that has no year, such as klog's. It returns the zero logTime for an invalid one.
func parseYearless(layout, stamp string) logTime {
	at, err := time.Parse(layout, stamp)
	if err != nil {
		return logTime{}
	}
	return logTime{at.UnixMicro(), stamp}
}
