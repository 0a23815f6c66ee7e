package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Watch is how a route tells that someone else has changed a row, and what it then does.
type Watch struct {
	// Columns has an element for each of the route's.
	Columns []Watched
	// groups divide the columns, for each type of conflict. The last has the key and all that no other names.
	groups [rule.ConflictTypes][]group
}

// Watched is a column's part in a Watch.
type Watched struct {
	// These say when its old value must still be the target's.
	onUpdate, onChange, onDelete bool
	// computed values may have no old one.
	computed bool
	// Ranked and Summed are set if some resolution compares its values, or adds to them.
	Ranked, Summed bool
}

// Compared reports whether any change needs its old value.
func (w Watched) Compared() bool { return w.onUpdate || w.onChange || w.onDelete }

type group struct {
	columns, by []int
	method      rule.Method
	// unresolved is set if the statement has nothing to say about these columns.
	unresolved bool
}

// ErrNoUniqueKey is why a table cannot be watched: nothing tells which of its rows a conflict is about.
var ErrNoUniqueKey = errors.New("conflicts are not looked for, since the key in use is not unique on the target")

var summable = regexp.MustCompile(`^(smallint|integer|bigint|numeric|real|double precision|money)$`)

// WatchFor makes the route look for conflicts. Under a wildcard, a list may name columns that this table lacks.
func (r *Route) WatchFor(c *rule.Conflicts, wildcard bool, computed func(column int) bool) error {
	if !r.Unique {
		return ErrNoUniqueKey
	}
	if _, err := r.columnsNamed(slices.Concat(c.Update.Columns, c.Delete.Columns), wildcard); err != nil {
		return err
	}
	w := &Watch{Columns: make([]Watched, len(r.Columns))}
	for i, column := range r.Columns {
		if r.holdsData(i) {
			w.Columns[i] = Watched{onUpdate: c.Update.Has(column.Name, false), onChange: c.Update.Has(column.Name, true), onDelete: c.Delete.Has(column.Name, false), computed: computed(i)}
		}
	}
	for conflict := range rule.ConflictTypes {
		groups, err := r.divide(c.Resolutions[conflict], wildcard)
		for i := 0; i < len(groups) && err == nil; i++ {
			err = r.provide(w, conflict, &groups[i])
		}
		if w.groups[conflict] = groups; err != nil {
			return err
		}
	}
	r.Watch = w
	return nil
}

// holdsData is false for what finds the row, and for what the target computes.
func (r *Route) holdsData(column int) bool {
	return !r.Source.Columns[column].Key && !r.Columns[column].Generated
}

func (r *Route) columnsNamed(names []string, optional bool) (columns []int, err error) {
	for _, name := range names {
		if i := slices.IndexFunc(r.Columns, func(c *catalog.Column) bool { return c.Name == name }); i >= 0 {
			columns = append(columns, i)
		} else if !optional {
			return nil, fmt.Errorf("the statement names the column %q, and passes none of that name on to %s: correct it, or give the table a MAP of its own", name, r.Target.Name)
		}
	}
	return columns, nil
}

func (r *Route) divide(resolutions []rule.Resolution, wildcard bool) (groups []group, err error) {
	rest, taken := group{unresolved: true}, map[int]bool{}
	for _, resolution := range resolutions {
		g := group{method: resolution.Method}
		if g.by, err = r.columnsNamed(resolution.By, false); err == nil {
			g.columns, err = r.columnsNamed(resolution.Columns, wildcard)
		}
		if err != nil {
			return nil, err
		}
		if resolution.Columns == nil {
			rest = g
			continue
		}
		if g.columns = slices.DeleteFunc(g.columns, func(i int) bool { return !r.holdsData(i) }); len(g.columns) > 0 {
			groups = append(groups, g)
		}
		for _, i := range g.columns {
			taken[i] = true
		}
	}
	for i, column := range r.Columns {
		if !taken[i] && !column.Generated {
			rest.columns = append(rest.columns, i)
		}
	}
	return append(groups, rest), nil
}

// provide sees to it that what a resolution reads is compared, whatever COMPARECOLS says.
// Otherwise a change would overwrite the very value that was to decide.
func (r *Route) provide(w *Watch, conflict rule.Conflict, g *group) error {
	for _, i := range g.by {
		column := &w.Columns[i]
		column.Ranked, column.onUpdate = true, column.onUpdate || conflict == rule.UpdateRowExists && r.holdsData(i)
	}
	for _, i := range g.columns {
		if g.method != rule.UseDelta || !r.holdsData(i) {
			continue
		}
		if column := r.Columns[i]; !summable.MatchString(column.Unbounded) {
			return fmt.Errorf("USEDELTA cannot add to the column %q of %s, whose type is %s: name only numbers in its COLS", column.Name, r.Target.Name, column.Type)
		}
		w.Columns[i].Summed, w.Columns[i].onChange = true, true
	}
	return nil
}

// Watched reports whether the change's row must be looked at before it is changed.
func (c *Change) Watched() bool { return c.Route != nil && c.Route.Watch != nil && !c.Blind }

// old is absent for an insert, and where the source has not logged it.
func (c *Change) old(column int) trail.Value {
	if len(c.Old) == 0 {
		return trail.Value{}
	}
	return c.Old[column]
}

// compares reports whether a watched change expects the target to have a column's old value.
func (c *Change) compares(column int) bool {
	w := c.Route.Watch.Columns[column]
	switch {
	case c.Op == trail.OpInsert, w.computed && !w.Summed && c.old(column).Kind == trail.Absent:
		return false
	case c.Op == trail.OpDelete:
		return w.onDelete
	}
	return w.onUpdate || w.onChange && !c.Keeps(column)
}

// writes reports whether a watched update that meets no conflict sets a column. One that it
// has neither changed nor compared may hold someone else's value, and so is left alone.
func (c *Change) writes(column int) bool {
	return c.New[column].Kind != trail.Absent && (!c.Keeps(column) || c.compares(column))
}

// foldWatched is foldRow for a watched route. The net change has in Old just what is to be compared, each
// column's first value, and in New just what is to be written. If the target's row has those old
// values, no change of the history would have met a conflict. It declines any history of which that is not so.
func (p *Planner) foldWatched(history []touch) bool {
	f := &p.folder
	first, last := &p.changes[history[0].change], &p.changes[history[len(history)-1].change]
	net := &f.merged.Take(1)[0]
	*net = Change{Op: first.Op, Route: first.Route, Index: first.Index, Parts: f.parts.Take(len(history))}
	net.Old, net.New = f.blank(len(first.Route.Columns)), f.blank(len(first.Route.Columns))
	for _, i := range first.Route.Key {
		net.Old[i] = first.Before()[i]
	}
	for i, t := range history {
		c := &p.changes[t.change]
		midway := c.Op == trail.OpInsert && c != first || c.Op == trail.OpDelete && (c != last || first.Op == trail.OpInsert)
		if net.Parts[i] = c; t.moves || c.Route != first.Route || midway || !net.absorb(c) {
			return false
		}
	}
	switch {
	case first.Op == trail.OpInsert:
		net.Old = nil
		p.add(Insert, net)
	case last.Op == trail.OpDelete:
		net.Op, net.New = trail.OpDelete, nil
		p.add(Delete, net)
	default:
		p.add(Update, net)
	}
	return true
}

// absorb adds the next change to a net one, unless it expects other values than those before it have left.
func (c *Change) absorb(next *Change) bool {
	for i := range c.New {
		if next.compares(i) {
			known, expected := c.New[i], next.old(i)
			if known.Kind == trail.Absent && c.Op != trail.OpInsert {
				if c.Old[i].Kind == trail.Absent {
					c.Old[i] = expected
				}
				known = c.Old[i]
			}
			if expected.Kind == trail.Absent || !same(known, expected) {
				return false
			}
		}
		if next.Op == trail.OpInsert || next.Op == trail.OpUpdate && next.writes(i) {
			c.New[i] = next.New[i]
		}
	}
	return true
}
