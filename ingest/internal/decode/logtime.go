package decode

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// logTime is a log line's time, and how the line spelled it. A date that has no
// year falls in year 0, a leap year, and so has negative micros.
type logTime struct {
	micros int64
	stamp  string
}

func yearless(layout, stamp string) logTime {
	at, err := time.Parse(layout, stamp)
	if err != nil {
		return logTime{}
	}
	return logTime{at.UnixMicro(), stamp}
}

// refinedBy chooses between the time that an envelope or a runtime gives and the line's
// own. The outer one wins, unless it lacks the year or has been rounded.
func (t logTime) refinedBy(own logTime) logTime {
	switch {
	case own.micros == 0:
		return t
	case t.micros == 0, t.micros < 0 && own.micros > 0:
		return own
	case !isRounded(t.micros, own.micros):
		return t
	case own.micros < 0:
		own.micros = datedLike(own.micros, t.micros)
	}
	if difference := own.micros - t.micros; max(difference, -difference) > 24*time.Hour.Microseconds() {
		return t
	}
	return own
}

// isRoundedFrom reports whether a program's own time is a coarser reading of the one that its
// runtime gave the envelope. The finer one tells identical lines apart, and is in the node's file too.
func (t logTime) isRoundedFrom(outer logTime) bool {
	const longestDelay = 2 * time.Second
	delay := outer.micros - t.micros
	return isRounded(t.micros, outer.micros) && 0 <= delay && delay < longestDelay.Microseconds()
}

func isRounded(micros, finer int64) bool {
	return micros%1e6 == 0 && finer%1e6 != 0 || micros%1e3 == 0 && finer%1e3 != 0
}

// datedLike gives a time that has neither year nor zone those of another time, which is near it.
func datedLike(micros, near int64) int64 {
	at, other := time.UnixMicro(micros).UTC(), time.UnixMicro(near).UTC()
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

// jsonTime reads a date and time, or a count since 1970 in whichever of seconds,
// milliseconds, microseconds and nanoseconds gives a date in this era.
func jsonTime(value []byte) logTime {
	stamp := string(bytes.Trim(value, `"`))
	if micros := parseMicros(stamp); micros != 0 || stamp == "" {
		return logTime{micros, stamp}
	}
	const earliestMicros = 1e14 // 1973
	micros, err := strconv.ParseFloat(stamp, 64)
	if plausible := micros >= earliestMicros/1e6 && micros < earliestMicros*1e6; err != nil || !plausible {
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
