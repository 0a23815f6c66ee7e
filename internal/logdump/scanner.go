// Package logdump shows what is in a trail's files. It needs no database and no home.
package logdump

import (
	"context"
	"errors"

	"github.com/trailgate/trailgate/trail"
)

// change is a record that changes something, and its transaction's commit.
type change struct {
	*trail.Record
	// commit is nil if the transaction was abandoned, or has no end in the files.
	commit *trail.Commit
}

func (c change) tables() []*trail.Table {
	if c.Op == trail.OpTruncate {
		return c.Truncate.Tables
	}
	return []*trail.Table{c.Table}
}

// scanner reads changes, each with its commit.
type scanner struct {
	reader *trail.Reader
	// uncommitted also lets through those that have none.
	uncommitted bool
	// from hides the part of the first transaction that lies before it.
	from trail.Position

	held   *trail.Record // read, and not yet returned
	commit *trail.Commit
	open   bool // commit is that of the transaction in hand
}

// earliest returns the start, or the first whole transaction if the files begin later than that.
func earliest(files trail.Files, start trail.Start) (_ trail.Start, cut bool) {
	r := trail.NewReader(files, start)
	defer r.Close()
	_, err := r.Next() // any other fault is met again
	if gap, is := errors.AsType[*trail.GapError](err); is && !gap.Earliest.IsZero() {
		return trail.After(gap.Earliest), true
	}
	return start, false
}

func newScanner(files trail.Files, start trail.Start) *scanner {
	return &scanner{reader: trail.NewReader(files, start)}
}

// peek returns the next change, until advance is called. After trail.ErrEnd it can be called again.
func (s *scanner) peek(ctx context.Context) (_ change, err error) {
	for ctx.Err() == nil {
		if s.held == nil {
			if s.held, err = s.reader.Next(); err != nil {
				return change{}, err
			}
		}
		if s.held.Op.Ends() {
			s.held, s.open = nil, false
			continue
		}
		if !s.open {
			if s.commit, err = s.reader.Peek(); err != nil && (!s.uncommitted || !errors.Is(err, trail.ErrEnd)) {
				return change{}, err
			}
			s.open = true
		}
		if (s.commit != nil || s.uncommitted) && s.held.Position.Compare(s.from) >= 0 {
			return change{s.held, s.commit}, nil
		}
		s.advance()
	}
	return change{}, ctx.Err()
}

func (s *scanner) advance() { s.held = nil }
