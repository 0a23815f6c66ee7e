package mapping

import (
	"slices"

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
	// Partial is set by Distinct if the way gets only some of the table's rows.
	Partial bool
}

// overlaps reports whether two ways lead to the same rows.
func (w Way) overlaps(other Way) bool {
	return w.Rule.Trail == other.Rule.Trail && w.Target != trail.Name{} &&
		(w.Target == other.Target || slices.Contains(w.Above, other.Target) || slices.Contains(other.Above, w.Target))
}

// rank puts a table's own statement above a wildcard's, and one with options above a bare one.
func (w Way) rank() (rank int) {
	if !w.Rule.Source.IsWildcard() {
		rank = 2
	}
	if o := &w.Rule.Options; len(o.Filters)+len(o.Columns)+len(o.Key)+len(o.Tokens)+len(o.Lookups) > 0 || o.Map != nil || o.Events != 0 {
		rank++
	}
	return rank
}

// Distinct leaves one way to each target, so that a change is applied there once.
func (e *Env) Distinct(ways []Way) (kept []Way) {
	firstMatch := false
	for i, w := range ways {
		o := &w.Rule.Options
		beaten := false
		for j, other := range ways {
			shares := o.AllowDuplicate && i > j || other.Rule.Options.AllowDuplicate && j > i || o.FirstMatch && other.Rule.Options.FirstMatch
			if j == i || shares || !w.overlaps(other) || other.rank() < w.rank() || other.rank() == w.rank() && j > i {
				continue
			}
			if beaten = true; w.rank()%2 == 1 && other.rank() == w.rank() {
				e.WarnOnce("a statement is passed over, since an earlier one takes the table to the same target; ALLOWDUPTARGETMAP makes both apply",
					"table", w.Via.String(), "statement", w.Rule.Where)
			}
		}
		if !beaten {
			w.Partial = len(o.Filters) > 0 || firstMatch || o.FirstMatch && len(kept) > 0
			kept, firstMatch = append(kept, w), firstMatch || o.FirstMatch
		}
	}
	return kept
}
