package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// destination is a target as the router needs it. Find returns nil if there is
// no such table, and one without Columns if it cannot tell which it has.
type destination interface {
	Find(ctx context.Context, source *trail.Table, name trail.Name) (*catalog.Table, error)
	Route(layout *trail.Table, table *catalog.Table) (*plan.Route, error)
}

// way is a mapping.Way and its table, which is nil if it has no target.
type way struct {
	mapping.Way
	table *catalog.Table
}

// fan is all that happens to a layout's changes.
type fan struct {
	branches mapping.Fan
	// routes has one for each branch, or nil. So has exceptions, once one was needed.
	routes     []*plan.Route
	exceptions []*fan
	plain      bool
}

func (r *router) fanOf(ctx context.Context, table *trail.Table) (*fan, error) {
	if f := r.fans[table]; f != nil {
		return f, nil
	}
	ways, err := r.waysOf(ctx, table)
	if err != nil {
		return nil, err
	}
	f, err := r.bind(table, ways...)
	if err == nil {
		err = r.shards.claim(ctx, table, f)
	}
	if err == nil {
		r.fans[table] = f
	}
	return f, err
}

// exceptionsOf returns the fan for the failed changes of a branch that has an exceptions mapping.
func (r *router) exceptionsOf(ctx context.Context, table *trail.Table, f *fan, branch int) (*fan, error) {
	if f.exceptions[branch] != nil {
		return f.exceptions[branch], nil
	}
	b := f.branches[branch]
	w, err := r.resolve(ctx, table, mapping.Match{Rule: *b.Rule.Exception, Names: []trail.Name{b.Via}})
	if err == nil {
		f.exceptions[branch], err = r.bind(table, w)
	}
	return f.exceptions[branch], err
}

func (r *router) waysOf(ctx context.Context, table *trail.Table) ([]way, error) {
	return r.waysBy(ctx, table, r.resolve)
}

func (r *router) waysBy(ctx context.Context, table *trail.Table, resolve func(context.Context, *trail.Table, mapping.Match) (way, error)) (ways []way, err error) {
	var all []mapping.Way
	tables := map[trail.Name]*catalog.Table{}
	for _, match := range r.scope.matches(table) {
		w, err := resolve(ctx, table, match)
		if err != nil {
			return nil, err
		}
		all, tables[w.Target] = append(all, w.Way), w.table
	}
	all, err = r.env.Distinct(all)
	for _, w := range all {
		ways = append(ways, way{w, tables[w.Target]})
	}
	return ways, err
}

// resolve sends a partition to its own counterpart if the target has one, and
// otherwise to that of the nearest table that it is a partition of.
func (r *router) resolve(ctx context.Context, table *trail.Table, match mapping.Match) (way, error) {
	if match.Rule.Target.IsZero() {
		return way{Way: mapping.Way{Rule: match.Rule, Via: match.Names[0]}}, nil
	}
	var target trail.Name
	for i, via := range match.Names {
		target = mapping.Target(match.Rule, via)
		found, err := r.destination.Find(ctx, table, target)
		if err != nil {
			return way{}, err
		}
		if found == nil {
			continue
		}
		o := &match.Rule.Options
		o.HandleCollisions = r.live.Orders().HandlesCollisions(target, o.HandleCollisions)
		otherBounds := via == table.Name && found.Bound != "" && found.Bound != table.Bound
		if !otherBounds || i == len(match.Names)-1 {
			return way{mapping.Way{Rule: match.Rule, Via: via, Target: target, Above: found.Ancestors}, found}, nil
		}
	}
	return way{}, fmt.Errorf("%w %s for the changes to %s: create it, or leave the table out with MAPEXCLUDE or --tables", errNoTable, target, table.Name)
}

var errNoTable = errors.New("the target has no table")

func (r *router) bind(table *trail.Table, ways ...way) (*fan, error) {
	f := &fan{plain: true, exceptions: make([]*fan, len(ways))}
	for _, w := range ways {
		branch, err := r.env.Bind(table, w.Way, describe(w.table))
		if err != nil {
			return nil, err
		}
		var route *plan.Route
		if w.table != nil {
			if route, err = r.destination.Route(branch.Layout, w.table); err != nil {
				return nil, err
			}
			blindSpot, err := watchRoute(route, branch)
			if err != nil {
				return nil, err
			}
			if blindSpot.Message != "" {
				r.env.WarnOnce(blindSpot.Message)
			}
			o := &w.Rule.Options
			route.History = o.InsertAll || o.InsertUpdates || o.InsertDeletes
			route.Tolerate(o.HandleCollisions || o.OverrideDuplicates, o.HandleCollisions && !o.InsertMissingUpdates, o.HandleCollisions)
			r.warnOf(route, branch)
		}
		f.branches, f.routes, f.plain = append(f.branches, branch), append(f.routes, route), f.plain && branch.Plain()
	}
	return f, nil
}

func describe(table *catalog.Table) *mapping.Destination {
	if table == nil || table.Columns == nil {
		return nil
	}
	to := &mapping.Destination{Keys: table.Keys}
	for _, c := range table.Columns {
		if to.Columns = append(to.Columns, c.Name); c.NotNull {
			to.NotNull = append(to.NotNull, c.Name)
		}
	}
	return to
}

func (r *router) warnOf(route *plan.Route, branch *mapping.Branch) {
	name := route.Target.Name.String()
	if rounded := route.Rounded(branch.Computed); len(rounded) > 0 {
		r.env.WarnOnce("the target has other types than the source, and may round their values", "table", name, "columns", strings.Join(rounded, ", "))
	}
	if r.monetary.source != r.monetary.target && slices.ContainsFunc(route.Source.Columns, func(c trail.Column) bool { return strings.TrimSuffix(c.Type, "[]") == "money" }) {
		r.env.WarnOnce("the databases differ in lc_monetary, so the same stored money may be shown as another amount",
			"table", name, "source", r.monetary.source, "target", r.monetary.target)
	}
	if sql := indexSQL(route, branch); sql != "" && !route.Source.Loaded {
		r.env.WarnOnce("the target has no index for the key in use, so updates and deletes scan the table: run " + sql)
	}
}

// indexSQL returns the statement for an index that the route needs and lacks, or "".
func indexSQL(route *plan.Route, branch *mapping.Branch) string {
	key, o := route.Unindexed(), &branch.Rule.Options
	if key == nil || o.InsertAll || (o.IgnoreUpdates || o.InsertUpdates) && (o.IgnoreDeletes || o.InsertDeletes) {
		return ""
	}
	for i, column := range key {
		key[i] = session.Identifier(column)
	}
	return fmt.Sprintf("CREATE INDEX ON %s (%s)", session.Table(route.Target.Name), strings.Join(key, ", "))
}
