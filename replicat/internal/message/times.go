package message

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// These read dates and times as a trail has them: in the ISO style, and in UTC.

const microsPerDay = 24 * 60 * 60 * 1e6

// infinite returns 1 or -1 for the two infinities, and otherwise 0.
func infinite(text []byte) int {
	switch string(text) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

// parseMoment reads a date or a timestamp. Its year may have six digits, or lie before Christ.
func parseMoment(text []byte) (time.Time, bool) {
	rest, bc := strings.CutSuffix(string(text), " BC")
	date, clock, _ := strings.Cut(strings.TrimSuffix(rest, "+00"), " ")
	n, ok := numbers(date, "-")
	var micros int64
	if ok && clock != "" {
		micros, ok = parseClock(clock)
	}
	if bc {
		n[0] = 1 - n[0]
	}
	return time.Date(int(n[0]), time.Month(n[1]), int(n[2]), 0, 0, 0, 0, time.UTC).Add(time.Duration(micros) * time.Microsecond), ok
}

// numbers reads three with a separator between them.
func numbers(text, separator string) (n [3]int64, ok bool) {
	for i := range n {
		var part string
		var err error
		part, text, _ = strings.Cut(text, separator)
		if n[i], err = strconv.ParseInt(part, 10, 64); err != nil {
			return n, false
		}
	}
	return n, text == ""
}

// parseClock reads hours:minutes:seconds, with or without a sign and a fraction.
func parseClock(text string) (micros int64, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(text, ".")
	n, ok := numbers(whole, ":")
	part, err := strconv.ParseInt((fraction + "000000")[:6], 10, 64)
	if micros = ((n[0]*60+n[1])*60+n[2])*1e6 + part; negative {
		micros = -micros
	}
	return micros, ok && err == nil
}

func asDays(b, text []byte) ([]byte, bool) {
	if sign := infinite(text); sign != 0 {
		return strconv.AppendInt(b, int64(sign)*math.MaxInt32, 10), true
	}
	t, ok := parseMoment(text)
	return strconv.AppendInt(b, t.Unix()/(24*60*60), 10), ok
}

// asEpoch counts from 1970, in units of so many microseconds.
func asEpoch(unit int64) converter {
	return func(b, text []byte) ([]byte, bool) {
		switch infinite(text) { // the JDBC driver's numbers, which Debezium passes on
		case 1:
			return append(b, "9223372036825200000"...), true
		case -1:
			return append(b, "-9223372036832400000"...), true
		}
		t, ok := parseMoment(text)
		perSecond := 1e6 / unit
		return strconv.AppendInt(b, t.Unix()*perSecond+int64(t.Nanosecond())/1000/unit, 10), ok && t.Unix() < math.MaxInt64/perSecond
	}
}

func asTimeOfDay(unit int64) converter {
	return func(b, text []byte) ([]byte, bool) {
		micros, ok := parseClock(string(text))
		return strconv.AppendInt(b, micros/unit, 10), ok
	}
}

func asZonedTimestamp(precision int) converter {
	layout := strings.TrimSuffix("2006-01-02T15:04:05."+strings.Repeat("0", precision), ".") + `Z"`
	return func(b, text []byte) ([]byte, bool) {
		if infinite(text) != 0 {
			return asString(b, text)
		}
		t, ok := parseMoment(text)
		if b = append(b, '"'); t.Year() > 9999 {
			b = append(b, '+') // as ISO 8601 asks
		}
		return t.AppendFormat(b, layout), ok
	}
}

func asZonedTime(b, text []byte) ([]byte, bool) {
	sign := bytes.IndexAny(text, "+-")
	if sign < 0 {
		return b, false
	}
	zone := string(text[sign:])
	micros, ok := parseClock(string(text[:sign]))
	offset, zoned := parseClock(zone + strings.Repeat(":00", max(2-strings.Count(zone, ":"), 0)))
	return time.UnixMicro(micros-offset).UTC().AppendFormat(b, `"15:04:05.999999Z"`), ok && zoned
}

// intervalUnits are in microseconds. Debezium's year has 365.25 days, and its month a twelfth of that.
var intervalUnits = map[string]int64{"year": microsPerDay * 365.25, "mon": microsPerDay * 365.25 / 12, "day": microsPerDay}

// asDuration reads the likes of "1 year -2 mons +3 days 04:05:06.7".
func asDuration(b, text []byte) ([]byte, bool) {
	var sum big.Int
	parts := strings.Fields(string(text))
	for ; len(parts) > 1; parts = parts[2:] {
		n, err := strconv.ParseInt(parts[0], 10, 64)
		unit := intervalUnits[strings.TrimSuffix(parts[1], "s")]
		if err != nil || unit == 0 {
			return b, false
		}
		sum.Add(&sum, new(big.Int).Mul(big.NewInt(n), big.NewInt(unit)))
	}
	micros, ok := int64(0), true
	if len(parts) > 0 {
		micros, ok = parseClock(parts[0])
	}
	sum.Add(&sum, big.NewInt(micros))
	return sum.Append(b, 10), ok && sum.IsInt64()
}
