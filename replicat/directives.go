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
	c, n := &b.changes[index], note{index: index}
	err := a.drafter.routing(b, func(r *router) (err error) {
		n.statements, err = r.direct(ctx, c, a.target)
		return err
	})
	if a.altered = a.altered || len(n.statements) > 0; err != nil {
		return at(index, err)
	}
	if load := c.directive.Load; load != nil && load.End {
		n.ended = load
	}
	if a.ledger.add(n); len(n.statements) > 0 {
		return a.forget(ctx)
	}
	return nil
}

// direct returns the statements that may have altered a table.
func (r *router) direct(ctx context.Context, c *change, to overseer) (statements []string, err error) {
	switch d := c.directive; c.op {
	case trail.OpLoad:
		return nil, r.load(ctx, c.table, d.Load, to)
	case trail.OpSequence:
		return nil, r.setSequence(ctx, c.table, d.Sequence, to)
	}
	all, err := r.env.Carry(r.scope.Selection, c.directive.Schema)
	for _, carried := range all {
		carried.Shared = carried.Shared || c.table.Partial || carried.Rule.Options.HandleCollisions
		done, err := to.Alter(ctx, carried)
		if statements = append(statements, done.Statements...); err != nil {
			return statements, fmt.Errorf("a schema change cannot be carried to %s: %w.\n  What the target has already is not done again, and DDL EXCLUDE OBJNAME %s leaves the table's changes of schema to you",
				mapping.Subject(&carried.Schema).Name, err, c.table.Name)
		}
		for _, warning := range done.Warnings {
			r.env.WarnOnce(warning)
		}
	}
	return statements, err
}

// load sees to it that a load's rows meet no earlier ones of their table.
func (r *router) load(ctx context.Context, table *trail.Table, load *trail.Load, to overseer) error {
	if load.End {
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
	if r.shards.divides(w) {
		return r.makeRoomInShare(ctx, table, w, replaces)
	}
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
