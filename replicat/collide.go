package replicat

import (
	"context"
	"errors"

	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

func codeOf(err error) string {
	if failure, ok := errors.AsType[*postgres.Failure](err); ok {
		return failure.Code()
	}
	return ""
}

// collide does what HANDLECOLLISIONS and its kin say about a row that is there
// already, or missing. Where they say nothing, it returns the cause.
func (a *applier) collide(ctx context.Context, d *delivery, c plan.Change, cause error) (err error) {
	o, how := &d.branch().Rule.Options, report.Overwritten
	duplicate, missing := codeOf(cause) == session.UniqueViolation, codeOf(cause) == rule.NotFound
	if met, is := errors.AsType[*plan.Conflict](cause); is && met.Existing != nil {
		missing = false
	}
	switch {
	case duplicate && c.Op == trail.OpInsert && (o.HandleCollisions || o.OverrideDuplicates):
		err = a.overwrite(ctx, c, cause)
	case duplicate && c.Moves() && o.HandleCollisions:
		if whole, unlogged := a.wholeRow(d); unlogged == nil {
			c.New = whole
		}
		err = a.overwrite(ctx, c, cause, plan.Change{Op: trail.OpDelete, Blind: true, Route: c.Route, Old: c.Old, Index: c.Index})
	case missing && c.Op == trail.OpUpdate && (o.InsertMissingUpdates || o.HandleCollisions && c.Moves()):
		how, err = report.Inserted, a.insertMissing(ctx, d, c)
	case missing && o.HandleCollisions:
		how = report.Passed
	default:
		return cause
	}
	if err != nil {
		return err
	}
	winner := conflict.Incoming
	if how == report.Passed {
		winner = conflict.Existing
	}
	a.ledger.add(note{index: d.index, how: how})
	a.ledger.addUnresolved(cause, "HANDLECOLLISIONS", winner)
	return nil
}

// overwrite gives c's values to the row that has its new key. If there is none,
// the duplicate was in another unique column, and the cause stands.
func (a *applier) overwrite(ctx context.Context, c plan.Change, cause error, first ...plan.Change) error {
	if len(c.Route.Key) == 0 {
		return cause
	}
	row := append([]trail.Value(nil), c.New...)
	for _, i := range c.Route.Key {
		if row[i].Kind == trail.Absent {
			row[i] = c.Before()[i]
		}
	}
	err := a.applyAlone(ctx, append(first, plan.Change{Op: trail.OpUpdate, Blind: true, Route: c.Route, New: row, Index: c.Index})...)
	if codeOf(err) == rule.NotFound {
		return cause
	}
	return err
}

// wholeRow returns an update's new row with the values that it leaves as they are.
func (a *applier) wholeRow(d *delivery) (row []trail.Value, err error) {
	err = a.drafter.routing(d.batch, func(r *router) error {
		r.turnTo(d.batch, d.index, nil)
		var failure *mapping.Error
		if row, failure = d.branch().AsInsert(); failure != nil {
			return failure
		}
		return nil
	})
	return row, err
}

func (a *applier) insertMissing(ctx context.Context, d *delivery, c plan.Change) error {
	row, unmapped := a.wholeRow(d)
	insert := plan.Change{Op: trail.OpInsert, Blind: true, Route: c.Route, New: row, Index: c.Index}
	handles := d.branch().Rule.Options.HandleCollisions
	if unmapped != nil && handles && c.Moves() { // no whole row is needed if the new key is there
		return a.overwrite(ctx, c, unmapped)
	} else if unmapped != nil {
		return unmapped
	}
	err := a.applyAlone(ctx, insert)
	if handles && codeOf(err) == session.UniqueViolation {
		return a.overwrite(ctx, insert, err)
	}
	return err
}
