package decode

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// dateAndTime is RFC 3339 and the ways in which loggers and log stores depart from it.
const dateAndTime = `(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d+))?(?:Z| ?([+-]\d\d):?(\d\d)?\b)?`

var looseStamp = regexp.MustCompile(`^` + dateAndTime + `(?: ?UTC)?$`)

// parseMicros returns 0 for what is no time after 1970. A time with no zone is in UTC.
func parseMicros(stamp string) int64 {
	if stamp == "" {
		return 0
	}
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		at, err = time.Parse(time.RFC3339Nano, strictStamp(stamp))
	}
	if err != nil {
		return 0
	}
	return max(0, at.UnixMicro())
}

func strictStamp(stamp string) string {
	parts := looseStamp.FindStringSubmatch(stamp)
	if parts == nil {
		return ""
	}
	return strings.Join(parts[1:4], "-") + "T" + parts[4] + "." + cmp.Or(parts[5], "0") + cmp.Or(parts[6], "+00") + ":" + cmp.Or(parts[7], "00")
}

// stampCache is [parseMicros] for times that are mostly in the same hour as the last.
type stampCache struct {
	hour  [len("2006-01-02T15:")]byte
	start int64
}

func (c *stampCache) micros(stamp string) int64 {
	const hourBytes = len(c.hour)
	if len(stamp) != len("2006-01-02T15:04:05.000000Z") {
		return parseMicros(stamp)
	}
	if stamp[:hourBytes] != string(c.hour[:]) {
		copy(c.hour[:], stamp)
		c.start = parseMicros(stamp[:hourBytes] + "00:00Z")
	}
	rest := stamp[hourBytes:]
	minutes, seconds := twoDigits(rest[0:]), twoDigits(rest[3:])
	micros := 10000*twoDigits(rest[6:]) + 100*twoDigits(rest[8:]) + twoDigits(rest[10:])
	if c.start == 0 || rest[2] != ':' || rest[5] != '.' || rest[12] != 'Z' || minutes >= 60 || seconds >= 60 || micros >= 1e6 {
		return parseMicros(stamp)
	}
	return c.start + (60*minutes+seconds)*1e6 + micros
}

// twoDigits returns a million for what is not.
func twoDigits(text string) int64 {
	tens, units := text[0]-'0', text[1]-'0'
	if tens > 9 || units > 9 {
		return 1e6
	}
	return int64(10*tens + units)
}
