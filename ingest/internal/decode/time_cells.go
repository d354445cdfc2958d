package decode

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// localTime matches a date, a time of day and AM or PM, as a browser or a spreadsheet writes them.
var localTime = regexp.MustCompile(`^(.{6,30}?)(?:,? | @ |T)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)[\s\x{202f}]*([AP]M|[ap]m)?$`)

var (
	// clockLayouts include times without seconds, which Excel leaves out.
	clockLayouts = []string{"15:04:05", "15:04", "15:04:05PM", "15:04PM"}
	// unambiguousLayouts leave no doubt of the month. A date with dots always starts with the day.
	unambiguousLayouts = []string{
		"2006-1-2", "2006/1/2", "Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006",
		"2-Jan-2006", "2-Jan-06", "2.1.2006", "2.1.06",
	}
	monthFirstLayouts = []string{"1/2/2006", "1/2/06", "1-2-2006", "1-2-06"}
	dayFirstLayouts   = []string{"2/1/2006", "2/1/06", "2-1-2006", "2-1-06"}
)

// parseCellTime parses the time in a cell of an exported table. micros is 0 for a cell that is no time,
// and for a date whose day and month could be either way round.
func parseCellTime(cell string) (micros int64, isAmbiguous bool) {
	cell = strings.TrimSpace(cell)
	if micros := parseLogTime([]byte(cell)).micros; micros != 0 {
		return micros, false
	}
	parts := localTime.FindStringSubmatch(cell)
	if parts == nil {
		return 0, false
	}
	date, clock, half := parts[1], parts[2], parts[3]
	clock += strings.ToUpper(half)
	if micros := parseDateAndClock(unambiguousLayouts, date, clock); micros != 0 {
		return micros, false
	}
	monthFirst := parseDateAndClock(monthFirstLayouts, date, clock)
	dayFirst := parseDateAndClock(dayFirstLayouts, date, clock)
	// Only the American format has AM and PM in capitals.
	isAmerican := half == "AM" || half == "PM"
	if monthFirst != 0 && dayFirst != 0 && monthFirst != dayFirst && !isAmerican {
		return 0, true
	}
	return cmp.Or(monthFirst, dayFirst), false
}

// parseDateAndClock returns the microseconds since 1970 for a date in one of the layouts and a time of day in UTC, or 0.
func parseDateAndClock(dateLayouts []string, date, clock string) int64 {
	for _, layout := range dateLayouts {
		day, err := time.Parse(layout, date)
		if err != nil {
			continue
		}
		for _, layout := range clockLayouts {
			if at, err := time.Parse(layout, clock); err == nil {
				// A time with no date falls on 1 January of year 0.
				return max(0, at.AddDate(day.Year(), int(day.Month())-1, day.Day()-1).UnixMicro())
			}
		}
	}
	return 0
}
