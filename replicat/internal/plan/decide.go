package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Cell is what the target says of one column of a row that it has locked. Only it knows the column's type.
type Cell struct {
	Value trail.Value
	// Same is set if that is the change's old value.
	Same bool
	// Order compares the change's new value with it, if the column is ranked and neither is NULL.
	Order int
	// Sum is it plus the change's difference, if the column is summed.
	Sum trail.Value
}

// Conflict is a change that has not found its row as the source had it. It keeps nothing of the change's memory.
type Conflict struct {
	conflict.Entry
	// Index and Route are the change's.
	Index int
	Route *Route
	// Resolved is set if RESOLVECONFLICT has dealt with it, and Discards if by DISCARD.
	Resolved, Discards bool

	differing []string
}

func (c *Conflict) Error() string {
	found := "the target has no such row"
	switch {
	case c.Type == rule.InsertRowExists:
		found = "the target has a row with that key"
	case c.Existing != nil:
		found = fmt.Sprintf("someone else has changed the row's %q", c.differing)
	}
	if c.Resolved {
		return fmt.Sprintf("%s, which is the conflict %s", found, c.Type)
	}
	return fmt.Sprintf("%s, and no RESOLVECONFLICT covers that %s", found, c.Type)
}

// Whole returns the row as the change leaves it, as far as the source has logged it. For a delete it is the old row.
func (c *Change) Whole() []trail.Value {
	row := slices.Clone(c.Before())
	overlay(row, c.New)
	return row
}

// Decide returns what is to be done about a watched change, given its row, which is nil if the target has
// none. The result is blind, and its Op is zero if nothing is. An unresolved conflict is the error.
func (c *Change) Decide(row []Cell) (write Change, met *Conflict, err error) {
	var differing []string
	for i, column := range c.Route.Columns {
		switch {
		case !c.compares(i):
		case c.old(i).Kind == trail.Absent:
			return write, nil, c.unlogged(i)
		case row != nil && !row[i].Same:
			differing = append(differing, column.Name)
		}
	}
	write = c.unopposed()
	kind, is := conflictOf(c.Op, row != nil, differing != nil)
	if !is {
		return write, nil, nil
	}
	whole := c.Whole()
	met = c.describe(kind, whole, row)
	met.differing = differing
	groups := c.Route.Watch.groups[kind]
	if kind == rule.InsertRowExists || kind == rule.UpdateRowExists {
		write.Op, write.Old = trail.OpUpdate, c.identity()
		err = c.decideColumns(groups, whole, row, write.New, met)
	} else {
		err = c.decideRow(&groups[0], whole, &write, met)
	}
	if met.Resolved = err == nil; met.Winner == conflict.Existing {
		write.Op = 0
	}
	return write, met, err
}

func (c *Change) unlogged(column int) error {
	return fmt.Errorf("the trail lacks the old value of %q, which is needed to tell or resolve a conflict: on the source, run ADD TRANDATA %s ALLCOLS, and give its TABLE statement GETBEFORECOLS. "+
		"That helps later changes; apply this one without COMPARECOLS and RESOLVECONFLICT", c.Route.Columns[column].Name, c.Route.Source.Name)
}

// unopposed is what the change does if it meets no conflict.
func (c *Change) unopposed() Change {
	write := Change{Op: c.Op, Blind: true, Route: c.Route, Old: c.Old, New: slices.Clone(c.New), Index: c.Index}
	if c.Op != trail.OpUpdate {
		return write
	}
	write.Old = c.identity()
	for i := range write.New {
		if !c.writes(i) {
			write.New[i] = trail.Value{}
		}
	}
	return write
}

// identity returns an old row that has only the key.
func (c *Change) identity() []trail.Value {
	row := make([]trail.Value, len(c.Route.Columns))
	for _, i := range c.Route.Key {
		row[i] = c.Before()[i]
	}
	return row
}

func conflictOf(op trail.Op, exists, differs bool) (kind rule.Conflict, is bool) {
	switch {
	case op == trail.OpInsert:
		return rule.InsertRowExists, exists
	case op == trail.OpUpdate && exists:
		return rule.UpdateRowExists, differs
	case op == trail.OpUpdate:
		return rule.UpdateRowMissing, true
	case exists:
		return rule.DeleteRowExists, differs
	}
	return rule.DeleteRowMissing, true
}

func (c *Change) decideRow(g *group, whole []trail.Value, write *Change, met *Conflict) error {
	if g.unresolved {
		return met
	}
	if g.method != rule.Overwrite {
		met.note(g.method, conflict.Existing)
		return nil
	}
	if met.note(g.method, conflict.Incoming); c.Op == trail.OpUpdate {
		write.Op, write.Old, write.New = trail.OpInsert, nil, whole
		return c.checkLogged(g, whole)
	}
	return nil
}

func (c *Change) checkLogged(g *group, whole []trail.Value) error {
	for _, i := range g.columns {
		if whole[i].Kind == trail.Absent && c.Op != trail.OpInsert && !c.Route.Watch.Columns[i].computed {
			return c.unlogged(i)
		}
	}
	return nil
}

// decideColumns changes result, which starts as what the change would write if it met no conflict.
// A group is won as a whole, with the values that the change leaves as they were, or the sites would mix their rows differently.
func (c *Change) decideColumns(groups []group, whole []trail.Value, row []Cell, result []trail.Value, met *Conflict) error {
	for n := range groups {
		g := &groups[n]
		compared := slices.ContainsFunc(g.columns, c.compares)
		differs := c.Op == trail.OpInsert || slices.ContainsFunc(g.columns, func(i int) bool { return c.compares(i) && !row[i].Same })
		changes := slices.ContainsFunc(g.columns, c.alters)
		switch {
		case !differs && (compared || !changes || g.unresolved):
			if changes {
				met.side(conflict.Incoming)
			}
		case g.unresolved:
			return met
		case g.method == rule.UseDelta && changes:
			met.note(g.method, conflict.Both)
			c.addDeltas(g, row, result)
		case changes && g.prefers(whole, row): // the other site has no conflict in a group that the change leaves alone
			met.note(g.method, conflict.Incoming)
			for _, i := range g.columns {
				result[i] = whole[i]
			}
			if err := c.checkLogged(g, whole); err != nil {
				return err
			}
		default:
			met.note(g.method, conflict.Existing)
			for _, i := range g.columns {
				result[i] = trail.Value{}
			}
		}
	}
	return nil
}

func (c *Change) alters(column int) bool { return c.Op == trail.OpInsert || !c.Keeps(column) }

func (c *Change) addDeltas(g *group, row []Cell, result []trail.Value) {
	for _, i := range g.columns {
		if !c.Route.holdsData(i) {
			continue
		}
		if result[i] = row[i].Sum; c.Keeps(i) {
			result[i] = trail.Value{}
		}
	}
}

// prefers reports whether the incoming values win. NULL loses to any value.
func (g *group) prefers(whole []trail.Value, row []Cell) bool {
	for _, i := range g.by {
		if incoming, existing := whole[i].Kind == trail.Text, row[i].Value.Kind == trail.Text; incoming != existing {
			return incoming
		} else if row[i].Order != 0 {
			return g.method.Prefers(row[i].Order)
		}
	}
	return g.method.Prefers(0)
}

func (c *Conflict) note(method rule.Method, winner conflict.Winner) {
	c.Resolution, c.Discards = append(c.Resolution, method.String()), c.Discards || method == rule.KeepAndDiscard
	c.side(winner)
}

func (c *Conflict) side(winner conflict.Winner) {
	if c.Winner = cmp.Or(c.Winner, winner); c.Winner != winner {
		c.Winner = conflict.Both
	}
}

func (c *Change) describe(kind rule.Conflict, whole []trail.Value, row []Cell) *Conflict {
	r, existing := c.Route, make([]trail.Value, len(row))
	for i := range row {
		existing[i] = row[i].Value
	}
	e := conflict.Entry{Table: r.Target.Name, Type: kind, Key: conflict.Row{}, Expected: r.named(c.Old), Existing: r.named(existing)}
	if c.Op != trail.OpDelete {
		e.Incoming = r.named(whole)
	}
	for _, i := range r.Key {
		e.Key[r.Columns[i].Name] = textOf(c.Before()[i])
	}
	// A row that is missing, or to be deleted, is ranked by nothing, but its time still helps to judge the outcome.
	for _, g := range slices.Concat(r.Watch.groups[kind], r.Watch.groups[rule.UpdateRowExists]) {
		if len(g.by) > 0 {
			e.IncomingTimestamp, e.ExistingTimestamp = textOf(whole[g.by[0]]), e.Existing[r.Columns[g.by[0]].Name]
			break
		}
	}
	return &Conflict{Entry: e, Index: c.Index, Route: r}
}

func (r *Route) named(values []trail.Value) (row conflict.Row) {
	if len(values) > 0 {
		row = conflict.Row{}
	}
	for i, v := range values {
		if v.Kind != trail.Absent {
			row[r.Columns[i].Name] = textOf(v)
		}
	}
	return row
}

func textOf(v trail.Value) *string {
	if v.Kind != trail.Text {
		return nil
	}
	return new(string(v.Text))
}
