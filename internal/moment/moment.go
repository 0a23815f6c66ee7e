// Package moment reads the times that people type, and shows how they were understood.
package moment

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrSyntax marks text that is no time at all.
var ErrSyntax = errors.New("not a time such as '2026-03-01 14:30:00+01'")

// Echo shows a time in its own zone and in UTC: a wrong zone is hours of lost data.
func Echo(t time.Time) string {
	const clock = "2006-01-02 15:04:05.999999"
	if _, offset := t.Zone(); offset == 0 {
		return t.Format(clock) + " UTC"
	}
	return fmt.Sprintf("%s (%s UTC)", t.Format(clock+" -07:00"), t.UTC().Format(clock))
}

// Parse reads a time as PostgreSQL, GoldenGate or RFC 3339 writes it. Without an
// offset it is in zone. Zones' abbreviations are ambiguous, so UTC is the only one.
func Parse(text string, zone *time.Location) (time.Time, error) {
	plain := strings.NewReplacer(" UTC", "Z", "UTC", "Z", "T", " ").Replace(strings.TrimSpace(text))
	if date := len(time.DateOnly); len(plain) > date && plain[date] == ':' {
		plain = plain[:date] + " " + plain[date+1:]
	}
	for _, clock := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"} {
			if t, err := time.Parse(clock+offset, plain); err == nil {
				return t, nil
			}
		}
		if wall, err := time.Parse(clock, plain); err == nil {
			return inZone(wall, zone)
		}
	}
	return time.Time{}, fmt.Errorf("%q is %w", text, ErrSyntax)
}

// inZone refuses a time that the zone's clocks showed twice, or never.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, nearby := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(nearby).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && (len(found) == 0 || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return time.Time{}, fmt.Errorf("the clocks changed at %s in this time zone: add an offset, such as +01", wall.Format(time.DateTime))
	}
	return found[0], nil
}
