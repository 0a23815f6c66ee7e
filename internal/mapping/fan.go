package mapping

import (
	"cmp"
	"context"
	"slices"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Fan is the branches that share a layout's changes, in the file's order.
type Fan []*Branch

// Output is what a branch makes of a change.
type Output struct {
	// Branch is its place in the fan.
	Branch int
	// Op is zero if no row is passed on.
	Op               trail.Op
	Old, New, Tokens []trail.Value
	// Events are the statement's, if it took the row.
	Events rule.Events
	Err    *Error
}

// Map appends the outputs for e.Row. Its error is a look-up's connection's.
func (e *Env) Map(ctx context.Context, fan Fan, out []Output) ([]Output, error) {
	e.ctx, e.fault = ctx, nil
	e.rows++
	start := len(out)
	followed := fan.followed(e.Row.Op)
	var now, past claim
	for i, b := range fan {
		// A row that is a statement's stays so when that ignores the change.
		ignores := b.options.Ignores(opsOf(e.Row.Op))
		claimsOnly := ignores && b.options.FirstMatch && i < len(fan)-1
		needsPast := i < followed && (b.syncs || fan[i:].hasFirstMatch())
		mayTake := now.admits(b) || needsPast && past.admits(b)
		if ignores && !claimsOnly || !mayTake {
			continue
		}
		is, was, err := false, false, look(b.lookups[:b.early])
		if err == nil {
			is, err = now.test(b, false)
		}
		if err == nil && needsPast {
			was, err = past.test(b, true)
		}
		if err != nil { // it is not known whose row this is, so no later statement may take it for its own
			now.take(b)
			past.take(b)
			out = append(out, Output{Branch: i, Err: b.locate(err)})
			continue
		}
		if !b.syncs || !needsPast {
			was = is
		}
		if !ignores {
			out = b.emit(out, i, is, was)
		}
	}
	if followed > 1 { // a row leaves before it arrives, in case both targets are one table
		slices.SortStableFunc(out[start:], func(a, b Output) int { return cmp.Compare(leaves(b), leaves(a)) })
	}
	return out, e.fault
}

// followed returns how many branches it takes to tell where the row was: under
// FIRSTMATCH, that depends on all before the last one that syncs.
func (fan Fan) followed(op trail.Op) (n int) {
	for i, b := range fan {
		if b.syncs && op == trail.OpUpdate {
			n = i + 1
		}
	}
	return n
}

func (fan Fan) hasFirstMatch() bool {
	return slices.ContainsFunc(fan, func(b *Branch) bool { return b.options.FirstMatch })
}

func leaves(o Output) int {
	if o.Op == trail.OpDelete {
		return 1
	}
	return 0
}

// claim is who has taken a row so far.
type claim struct{ taken, exclusively bool }

func (c *claim) admits(b *Branch) bool { return !c.exclusively && (!c.taken || !b.options.FirstMatch) }

func (c *claim) take(b *Branch) {
	if b.Target != (trail.Name{}) {
		c.taken, c.exclusively = true, c.exclusively || b.options.FirstMatch
	}
}

func (c *claim) test(b *Branch, past bool) (takes bool, err *Error) {
	if !c.admits(b) {
		return false, nil
	}
	if takes, err = b.takes(past); takes {
		c.take(b)
	}
	return takes, err
}

// emit appends the outputs for a row that is the branch's now, was before, or both.
func (b *Branch) emit(out []Output, index int, is, was bool) []Output {
	o, op := Output{Branch: index}, b.env.Row.Op
	switch {
	case is && !was:
		op = trail.OpInsert
	case !is && was:
		op = trail.OpDelete
	case !is:
		return out
	}
	if is {
		o.Events = b.options.Events
	}
	if o.Err = look(b.lookups[b.early:]); o.Err != nil || b.Target == (trail.Name{}) || o.Events&rule.Drops != 0 {
		o.Err = b.locate(o.Err)
		return append(out, o)
	}
	if s := b.options; op == trail.OpUpdate && s.GetBefores && (s.InsertAll || s.InsertUpdates) {
		before := Output{Branch: index, Op: trail.OpInsert}
		before.New, before.Err = b.newRow(ofPast, false)
		before.Err = b.locate(before.Err)
		out = append(out, before)
	}
	o.Err = b.locate(b.convert(&o, op))
	return append(out, o)
}

// convert fills in the output for a change that counts as op for this branch.
func (b *Branch) convert(o *Output, op trail.Op) (err *Error) {
	s, row := b.options, &b.env.Row
	switch o.Op = op; {
	case s.InsertAll, s.InsertUpdates && op == trail.OpUpdate, s.InsertDeletes && op == trail.OpDelete:
		o.Op = trail.OpInsert
	case s.UpdateInserts && op == trail.OpInsert, s.UpdateDeletes && op == trail.OpDelete:
		o.Op = trail.OpUpdate
	}
	image := ofChange
	if op == trail.OpDelete {
		image = ofPast
	} else if o.Op == trail.OpInsert || op == trail.OpInsert {
		image = ofPresent
	}
	switch {
	case !b.shape.reshapes && o.Op == row.Op && op == row.Op:
		o.Old, o.New = row.Old, row.New
	case o.Op == trail.OpDelete:
		if o.Old, err = b.oldRow(); err == nil && row.Op == trail.OpUpdate {
			err = b.checkHandOver()
		}
	default:
		o.New, err = b.newRow(image, op == trail.OpInsert && row.Op != op)
		if err == nil && o.Op == trail.OpUpdate && op != trail.OpInsert && (len(row.Old) > 0 || !b.shape.keyFromKey) {
			o.Old, err = b.oldRow()
		}
	}
	if err == nil && b.Layout != b.table {
		b.reduce(o)
		err = b.attachTokens(o)
	}
	return err
}

// AsInsert maps e.Row, which the branch has just mapped, as a whole new row.
func (b *Branch) AsInsert() ([]trail.Value, *Error) {
	row, err := b.newRow(ofPresent, true)
	return row, b.locate(err)
}
