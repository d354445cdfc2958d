package decode

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// localTime is a date and a time as a browser or a spreadsheet writes them. Excel leaves out the seconds.
	localTime = regexp.MustCompile(`^(.{6,30}?)(?:,? | @ |T)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?[\s\x{202f}]*([AP]M|[ap]m)?$`)
	// yearLast is a date whose first two numbers are the day and the month, in either order.
	yearLast = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](?:20)?(\d\d)$`)
	// plainDates are the layouts that leave no doubt of the month.
	plainDates = []string{"2006-1-2", "2006/1/2", "Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06"}
)

// cellTime returns 0 for what is no time, or is a date whose day and month could be either way round.
func cellTime(cell string) (micros int64, isAmbiguous bool) {
	cell = strings.TrimSpace(cell)
	if micros := jsonTime([]byte(cell)).micros; micros != 0 {
		return micros, false
	}
	parts := localTime.FindStringSubmatch(cell)
	if parts == nil {
		return 0, false
	}
	hour, _ := strconv.Atoi(parts[2]) // The pattern allows only digits.
	half := parts[6]
	if half != "" {
		hour %= 12
	}
	if strings.EqualFold(half, "PM") {
		hour += 12
	}
	// Only the American form has AM and PM in capitals.
	date, isAmbiguous := cellDate(parts[1], half == "AM" || half == "PM")
	return parseMicros(fmt.Sprintf("%sT%02d:%s:%s.%s0Z", date, hour, parts[3], cmp.Or(parts[4], "00"), parts[5])), isAmbiguous
}

// cellDate spells a date as RFC 3339 does. It is empty for what is no date, or is ambiguous.
func cellDate(text string, isAmerican bool) (date string, isAmbiguous bool) {
	parts := yearLast.FindStringSubmatch(text)
	if parts == nil {
		for _, layout := range plainDates {
			if at, err := time.Parse(layout, text); err == nil {
				return at.Format(time.DateOnly), false
			}
		}
		return "", false
	}
	month, _ := strconv.Atoi(parts[1]) // The pattern allows only digits.
	day, _ := strconv.Atoi(parts[3])
	switch {
	case parts[2] == "." || month > 12:
		day, month = month, day
	case day <= 12 && day != month && !isAmerican:
		return "", true
	}
	return fmt.Sprintf("20%s-%02d-%02d", parts[4], month, day), false
}
