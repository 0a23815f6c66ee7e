package mapping

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Way is a rule that applies to a table, with where it leads.
type Way struct {
	Rule paramfile.Rule
	// Via is the source name that was mapped: the table's, or an ancestor's.
	Via trail.Name
	// Target is zero if the rule passes no rows on.
	Target trail.Name
	// Above are the tables that Target is a partition of.
	Above []trail.Name

	shadowed bool // under FIRSTMATCH, earlier ways take some of the rows
}

// Distinct leaves one way to each target, so that a change is applied there once.
func (e *Env) Distinct(ways []Way) (kept []Way, err error) {
	firstMatch := false
	for i, w := range ways {
		for _, earlier := range ways[:i] {
			err = cmp.Or(err, checkOneShare(earlier, w))
		}
		if winner := winnerOver(ways, i); winner != nil {
			err = cmp.Or(err, e.passOver(w, *winner))
			continue
		}
		w.shadowed = firstMatch || w.Rule.Options.FirstMatch && len(kept) > 0
		kept, firstMatch = append(kept, w), firstMatch || w.Rule.Options.FirstMatch
	}
	return kept, err
}

func winnerOver(ways []Way, i int) *Way {
	for j, other := range ways {
		earlier, later := ways[min(i, j)], ways[max(i, j)]
		if j != i && earlier.rivals(later) && cmp.Or(cmp.Compare(other.rank(), ways[i].rank()), i-j) > 0 {
			return &other
		}
	}
	return nil
}

// rivals reports whether both ways would bring a change to the same row, unasked.
func (w Way) rivals(later Way) bool {
	first, second := &w.Rule.Options, &later.Rule.Options
	divide := first.FirstMatch && second.FirstMatch && len(first.Filters) > 0
	sameRows := w.Target == later.Target || slices.Contains(w.Above, later.Target) || slices.Contains(later.Above, w.Target)
	return sameRows && w.Rule.Trail == later.Rule.Trail && w.Target != trail.Name{} && !divide && !second.AllowDuplicate
}

// rank puts a table's own statement above a wildcard's, and one with options above a bare one.
func (w Way) rank() (rank int) {
	if !w.Rule.Source.IsWildcard() {
		rank = 2
	}
	if !w.bare() {
		rank++
	}
	return rank
}

func (w Way) bare() bool {
	o := &w.Rule.Options
	return len(o.Filters)+len(o.Key)+len(o.Tokens)+len(o.Lookups) == 0 && !w.mayMask() && o.Events == 0
}

func (w Way) mayMask() bool { return w.Rule.Options.Columns != nil || w.Rule.Options.Map != nil }

// passOver tells of what is lost with a way, unless that is plainly meant.
func (e *Env) passOver(w, winner Way) error {
	o := &winner.Rule.Options
	switch {
	case e.process == extract && w.mayMask() && !winner.mayMask():
		return fmt.Errorf("%s takes %s in place of %s, and would write the columns that this leaves out or changes: give it the same COLS, COLSEXCEPT or COLMAP or, if it is to have them all, COLMAP (USEDEFAULTS)",
			winner.Rule.Where, w.Via, w.Rule.Where)
	case !w.bare(), w.rank() == winner.rank() && w.Rule.Options.Switches != o.Switches, o.Events != 0 && len(o.Filters) > 0:
		e.WarnOnce("a statement is passed over, since another takes the table to the same target; ALLOWDUPTARGETMAP makes both apply",
			"table", w.Via.String(), "statement", w.Rule.Where, "other", winner.Rule.Where)
	}
	return nil
}

// Owns reports whether, for all that the statement shows, the target has the
// table's rows and no others. Only then may a truncate pass. To is nil if the target is not known.
func (w Way) Owns(table *trail.Table, to *Destination) bool {
	o := &w.Rule.Options
	if w.shadowed || len(o.Filters) > 0 || o.IgnoreInserts || o.IgnoreDeletes || o.UpdateInserts || o.Events&rule.Drops != 0 {
		return false
	}
	keys := slices.Concat(slices.Concat(cmp.Or(to, &Destination{}).Keys...), o.Key)
	if to == nil && o.Key == nil {
		keys = addedConstants(o, table)
	}
	return !slices.ContainsFunc(cmp.Or(o.Map, &rule.ColumnMap{}).Assignments, func(a rule.Assignment) bool {
		readsRow := false
		a.Value.Walk(func(e *syntax.Expr) { readsRow = readsRow || isName(e) })
		return !readsRow && slices.Contains(keys, a.Name)
	})
}

// MayRead reports whether a statement may need a column's values.
func MayRead(r paramfile.Rule, column string) bool {
	o := &r.Options
	return passesByName(o, column) || o.Map != nil || len(o.Filters)+len(o.Tokens)+len(o.Lookups) > 0
}
