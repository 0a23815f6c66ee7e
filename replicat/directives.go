package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/replicat/internal/schema"
	"github.com/trailgate/trailgate/trail"
)

// overseer is a destination as directives need it.
type overseer interface {
	Alter(context.Context, mapping.Carried) (schema.Plan, error)
	HasRows(context.Context, *catalog.Table) (bool, error)
	Empty(context.Context, *catalog.Table) error
	SetSequence(context.Context, catalog.Sequence) (found bool, err error)
}

// direct applies b.changes[index], which is a directive.
func (a *applier) direct(ctx context.Context, b *batch, index int) error {
	var altered bool
	err := a.drafter.routing(b, func(r *router) (err error) {
		altered, err = r.direct(ctx, &b.changes[index], a.target)
		return err
	})
	if a.altered = a.altered || altered; altered && err == nil {
		return a.forget(ctx)
	}
	return at(index, err)
}

// direct reports whether a table may have been altered.
func (r *router) direct(ctx context.Context, c *change, to overseer) (altered bool, err error) {
	switch d := c.directive; c.op {
	case trail.OpLoad:
		return false, r.load(ctx, c.table, d.Load, to)
	case trail.OpSequence:
		return false, r.setSequence(ctx, c.table, d.Sequence, to)
	}
	all, err := r.env.Carry(r.scope.Selection, c.directive.Schema)
	for i := 0; i < len(all) && err == nil; i++ {
		var done schema.Plan
		all[i].Shared = all[i].Shared || c.table.Partial || all[i].Rule.Options.HandleCollisions
		done, err = to.Alter(ctx, all[i])
		if altered = altered || len(done.Statements) > 0; err != nil {
			return altered, fmt.Errorf("a schema change cannot be carried to %s: %w.\n  What the target has already is not done again, and DDL EXCLUDE OBJNAME %s leaves the table's changes of schema to you",
				mapping.Subject(&all[i].Schema).Name, err, c.table.Name)
		}
		for _, sql := range done.Statements {
			r.live.Log.Info("schema change", "sql", sql)
		}
		for _, warning := range done.Warnings {
			r.env.WarnOnce(warning)
		}
	}
	return altered, err
}

// load sees to it that a load's rows meet no earlier ones of their table.
func (r *router) load(ctx context.Context, table *trail.Table, load *trail.Load, to overseer) error {
	if load.End {
		r.live.Log.Info("loaded", "table", table.Name, "rows", load.Rows)
		return nil
	}
	ways, err := r.waysBy(ctx, table, r.resolveLoad)
	for i := 0; i < len(ways) && err == nil; i++ {
		if ways[i].table != nil {
			err = r.makeRoom(ctx, table, ways[i], load.Replaces, to)
		}
	}
	return err
}

// resolveLoad finds a partition's counterpart even if the MAP names only its parent. It gives
// no table if the target lacks it: its definition follows, or its first row says so.
func (r *router) resolveLoad(ctx context.Context, table *trail.Table, match mapping.Match) (way, error) {
	w, err := r.resolve(ctx, table, match)
	if errors.Is(err, errNoTable) {
		return way{Way: mapping.Way{Rule: match.Rule, Via: table.Name}}, nil
	} else if err != nil || w.table == nil || !w.table.Partitioned || w.Via == table.Name {
		return w, err
	}
	name := mapping.Counterpart(match.Rule, table.Name, match.Names[0])
	found, err := r.destination.Find(ctx, table, name)
	if found != nil && found.Within(w.Target) && strings.HasPrefix(found.Bound+" of ", table.Bound+" of ") {
		w.Via, w.Target, w.Above, w.table = table.Name, name, found.Ancestors, found
	}
	return w, err
}

func (r *router) makeRoom(ctx context.Context, table *trail.Table, w way, replaces bool, to overseer) error {
	o := &w.Rule.Options
	shared := mapping.Selects(w.Rule.Source, w.Via) && r.scope.applying().Shared(w.Via, w.Target)
	owned := !table.Partial && w.Via == table.Name && w.Owns(table, describe(w.table)) && !o.KeepsDeleted() && !shared
	switch {
	case owned && replaces:
		return to.Empty(ctx, w.table)
	case replaces && o.HandleCollisions:
		r.live.Log.Warn("a table is loaded anew over the target's rows, so any that the source no longer has will stay", "table", table.Name, "target", w.Target)
		return nil
	case !replaces && (!owned || o.HandleCollisions):
		return nil
	}
	switch filled, err := to.HasRows(ctx, w.table); {
	case !filled:
		return err
	case replaces:
		return fmt.Errorf("%s is loaded anew, but its rows are filtered, merged or kept on their way, so target table %s may hold others too: "+
			"empty it or, if it does, delete only this table's rows and run past this transaction with HANDLECOLLISIONS before %s", table.Name, w.Target, w.Rule.Where)
	}
	return fmt.Errorf("a load of %s begins, and target table %s has rows already: empty it or, to load over them, put HANDLECOLLISIONS before %s", table.Name, w.Target, w.Rule.Where)
}

func (r *router) setSequence(ctx context.Context, subject *trail.Table, state *trail.Sequence, to overseer) error {
	for _, match := range r.scope.matches(subject) {
		if match.Rule.Target.IsZero() {
			continue
		}
		name := mapping.Target(match.Rule, subject.Name)
		if found, err := to.SetSequence(ctx, catalog.Sequence{Name: name, Sequence: *state}); err != nil {
			return fmt.Errorf("the sequence %s cannot be set: %w; it needs the source's bounds, and the role needs UPDATE on it", name, err)
		} else if !found {
			r.env.WarnOnce("the target has no such sequence, so its values are passed over", "sequence", name.String())
		}
	}
	return nil
}

// spares reports whether MAXBADROWS has room for one more, and its number in this run.
func (a *applier) spares(d *delivery) (number int, spared bool) {
	number = *a.badRows
	for _, n := range slices.Backward(a.ledger.notes) {
		if n.badRow > 0 {
			number = n.badRow
			break
		}
	}
	return number + 1, d.batch.changes[d.index].table.Loaded && number < a.live.Params().Running.Load.MaxBadRows
}
