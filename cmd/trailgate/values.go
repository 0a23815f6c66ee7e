package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/trailgate/trailgate/internal/logdump"
	"github.com/trailgate/trailgate/internal/moment"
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

// operation is the value of --op.
type operation struct{ op trail.Op }

func (o *operation) UnmarshalText(text []byte) (err error) {
	o.op, err = logdump.ParseOp(string(text))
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
		p.Time, err = moment.Parse(string(text), time.Local)
	}
	if errors.Is(err, moment.ErrSyntax) {
		return fmt.Errorf("%w, nor a position such as 0/16B3747", err)
	}
	return err
}

func (p *point) reachedBy(c *trail.Commit) bool { return replicat.Point(*p).ReachedBy(c) }

func (p *point) echo(w io.Writer, what string) {
	if !p.Time.IsZero() {
		fmt.Fprintf(w, "%s %s.\n", what, moment.Echo(p.Time))
	}
}

func showTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05.000000-07:00") }
