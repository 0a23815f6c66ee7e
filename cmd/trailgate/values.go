package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

// pattern is the value of --tables.
type pattern struct{ paramfile.Pattern }

func (p *pattern) UnmarshalText(text []byte) (err error) {
	p.Pattern, err = paramfile.ParsePattern(string(text))
	return err
}

// commit is the value of --skip.
type commit struct{ id trail.CommitID }

func (c *commit) UnmarshalText(text []byte) (err error) {
	c.id, err = trail.ParseCommitID(string(text))
	return err
}

// point is the value of --after and --until.
type point replicat.Point

func (p *point) UnmarshalText(text []byte) (err error) {
	if p.ID, err = trail.ParseCommitID(string(text)); err != nil {
		p.Time, err = parseTime(string(text), time.Local)
	}
	return err
}

// echo shows how a time was understood: a wrong zone is hours of lost data.
func (p *point) echo(w io.Writer, what string) {
	if !p.Time.IsZero() {
		fmt.Fprintf(w, "%s %s, which is %s.\n", what, p.Time.Format("2006-01-02 15:04:05.999999 -07:00 (MST)"), p.Time.UTC().Format("2006-01-02 15:04:05.999999 MST"))
	}
}

func showTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000000-07:00") }

// parseTime reads a time as PostgreSQL or RFC 3339 writes it. Without an offset
// it is in zone. Zones' abbreviations are ambiguous, so UTC is the only one.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	plain := strings.NewReplacer(" UTC", "Z", "UTC", "Z", "T", " ").Replace(strings.TrimSpace(text))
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
	return time.Time{}, fmt.Errorf("%q is neither a position such as 0/16B3747 nor a time such as '2026-03-01 14:30:00+01'", text)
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
