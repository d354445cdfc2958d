package decode

import "time"

// logTime is a log line's time. The zero logTime means that the time is unknown.
type logTime struct {
	// micros counts from 1970. A date with no year falls in year 0, a leap year, so its micros are negative.
	micros int64
	// stamp is the time as the line spells it.
	stamp string
}

// refinedBy chooses between t, which an envelope or a runtime gives, and the line's own time. t wins
// unless it lacks the year, or has been rounded and the line's own time is within a day of it.
func (t logTime) refinedBy(own logTime) logTime {
	switch {
	case own.micros == 0:
		return t
	case t.micros == 0, t.micros < 0 && own.micros > 0:
		return own
	case !isRounded(t.micros, own.micros):
		return t
	case own.micros < 0:
		own.micros = withYearAndZoneOf(own.micros, t.micros)
	}
	if difference := own.micros - t.micros; max(difference, -difference) > 24*time.Hour.Microseconds() {
		return t
	}
	return own
}

// isRoundedFrom reports whether t, a program's own time, is a coarser reading of the time that its runtime gave the
// envelope. The finer time is then the better: it tells identical lines apart, and is also in the node's file.
func (t logTime) isRoundedFrom(outer logTime) bool {
	const longestDelay = 2 * time.Second
	delay := outer.micros - t.micros
	return isRounded(t.micros, outer.micros) && 0 <= delay && delay < longestDelay.Microseconds()
}

// isRounded reports whether micros is in whole seconds or milliseconds while finer is not.
func isRounded(micros, finer int64) bool {
	return micros%1e6 == 0 && finer%1e6 != 0 || micros%1e3 == 0 && finer%1e3 != 0
}

// withYearAndZoneOf gives a time that has neither year nor zone the year and zone of a nearby time.
func withYearAndZoneOf(micros, near int64) int64 {
	at := time.UnixMicro(micros).UTC()
	other := time.UnixMicro(near).UTC()
	const halfAYear = 183 * 24 * time.Hour
	dated := at.AddDate(other.Year(), 0, 0)
	if ahead := dated.Sub(other); ahead > halfAYear {
		dated = at.AddDate(other.Year()-1, 0, 0)
	} else if ahead < -halfAYear {
		dated = at.AddDate(other.Year()+1, 0, 0)
	}
	// Zones differ by quarters of an hour. Less than half an hour is taken for a shipper's delay.
	if offset := dated.Sub(other); offset.Abs() > 30*time.Minute {
		dated = dated.Add(-offset.Round(15 * time.Minute))
	}
	return dated.UnixMicro()
}
