package mapping

import (
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/trail"
)

// subject is what a new row is made of.
type subject uint8

const (
	// ofChange is an update's: what it leaves as it was may stay absent.
	ofChange subject = iota
	ofPresent
	ofPast
)

// newRow, with whole, fails rather than leave out a value that the source has.
func (b *Branch) newRow(of subject, whole bool) ([]trail.Value, *Error) {
	b.past = of == ofPast && b.env.Row.Op == trail.OpUpdate
	defer func() { b.past = false }()
	row := b.env.Memory.row(len(b.shape.columns))
	for i := range b.shape.columns {
		c := &b.shape.columns[i]
		if c.copies >= 0 && !whole {
			if of != ofChange || b.env.Row.New[c.copies].Kind != trail.Absent || b.Layout.Columns[i].Key {
				row[i] = b.value(c.copies, expr.Current)
			}
			continue
		}
		v := c.Eval()
		// If one input has changed and another is not logged, the target's value would go stale.
		if v.State == expr.Invalid || v.State == expr.Unlogged && (whole || of == ofChange && !b.keeps(c.columns...)) {
			return nil, b.failure(c.text, v)
		}
		row[i] = b.env.Memory.keep(v)
	}
	return row, nil
}

// oldRow returns what identifies the row to change and, for a trail or to tell conflicts by, all other old values.
func (b *Branch) oldRow() ([]trail.Value, *Error) {
	s := &b.shape
	if s.key == nil && b.table.Identity != trail.IdentityFull {
		return nil, &Error{Message: fmt.Sprintf("the statement passes on no whole key to find the row by: name one with KEYCOLS, or run ADD TRANDATA %s ALLCOLS", b.table.Name)}
	}
	b.past = b.env.Row.Op == trail.OpUpdate
	defer func() { b.past = false }()
	row := b.env.Memory.row(len(s.columns))
	for i := range s.columns {
		c, isKey := &s.columns[i], b.Layout.Columns[i].Key
		if !isKey && !b.needsOld(c) {
			continue
		}
		switch v := c.Eval(); {
		case isKey && !v.Known():
			return nil, b.failure("the key, "+c.text+",", v)
		case v.State != expr.Invalid: // an old value that cannot be computed never reached the target
			row[i] = b.env.Memory.keep(v)
		case s.key == nil:
			return nil, b.failure(c.text, v)
		}
	}
	if s.key == nil && !slices.ContainsFunc(row, func(v trail.Value) bool { return v.Kind != trail.Absent }) {
		return nil, &Error{Message: "no column that the statement passes on can find the row: name a key with KEYCOLS"}
	}
	return row, nil
}

// needsOld is for a column outside the key. To tell conflicts by, a constant has no old value: it would
// count as unchanged, and so never be set in a row that the target's own users have written.
func (b *Branch) needsOld(c *column) bool {
	switch {
	case b.shape.key == nil:
		return !c.volatile
	case b.env.process == extract:
		return true
	}
	return b.options.Conflicts.Stated() && !c.volatile && len(c.columns) > 0
}
