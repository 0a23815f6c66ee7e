package replicat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// destination is a target as the router needs it. Route returns nil if there
// is no such table.
type destination interface {
	Route(ctx context.Context, source *trail.Table, name trail.Name) (*plan.Route, error)
}

// route is a plan.Route and how it came about.
type route struct {
	*plan.Route
	rule paramfile.Rule
	// via is the source name that was mapped: the table's, or an ancestor's.
	via trail.Name
}

// router finds the target tables of source changes.
type router struct {
	scope       scope
	destination destination
	log         hclog.Logger
	routes      map[*trail.Table][]route
	// monetary is the lc_monetary of each side, if both are known.
	monetary struct{ source, target string }
}

func newRouter(s scope, d destination, log hclog.Logger) *router {
	return &router{scope: s, destination: d, log: log, routes: map[*trail.Table][]route{}}
}

// unroutable is a change that has no way into the target.
type unroutable struct {
	index int
	err   error
}

func (e *unroutable) Error() string { return e.err.Error() }
func (e *unroutable) Unwrap() error { return e.err }

// knows reports whether the batch can be routed without asking the destination.
func (r *router) knows(b *batch) bool {
	return !slices.ContainsFunc(b.changes, func(c change) bool { return r.routes[c.table] == nil })
}

// route returns b.changes[start:end] as changes to target tables. They are
// valid until the next call for that batch.
func (r *router) route(ctx context.Context, b *batch, start, end int) (routed []plan.Change, err error) {
	clear(b.draft.routed)
	routed = slices.Grow(b.draft.routed[:0], end-start)
	for i := start; i < end; i++ {
		if routed, err = r.appendRouted(ctx, routed, &b.changes[i], i); err != nil {
			return nil, &unroutable{index: i, err: err}
		}
	}
	b.draft.routed = routed
	return routed, nil
}

func (r *router) appendRouted(ctx context.Context, routed []plan.Change, c *change, index int) ([]plan.Change, error) {
	if c.op == trail.OpTruncate {
		truncate, err := r.routeTruncate(ctx, c)
		if err == nil && len(truncate.Tables) > 0 {
			routed = append(routed, plan.Change{Op: c.op, Truncate: truncate, Index: index})
		}
		return routed, err
	}
	routes, err := r.routesOf(ctx, c.table)
	for i := range routes {
		routed = append(routed, plan.Change{Op: c.op, Route: routes[i].Route, Old: c.old, New: c.new, Index: index})
	}
	return routed, err
}

func (r *router) routesOf(ctx context.Context, table *trail.Table) ([]route, error) {
	routes, known := r.routes[table]
	if known {
		return routes, nil
	}
	for _, match := range r.scope.matches(table) {
		found, err := r.resolve(ctx, table, match)
		if err != nil {
			return nil, err
		}
		// Two MAPs that reach one table apply a change once.
		if !slices.ContainsFunc(routes, func(other route) bool { return other.Target.Root() == found.Target.Root() }) {
			routes = append(routes, found)
			r.warnOfTypes(found.Route)
		}
	}
	r.routes[table] = routes
	return routes, nil
}

func (r *router) warnOfTypes(route *plan.Route) {
	if rounded := route.Rounded(); len(rounded) > 0 {
		r.log.Warn("the target has other types than the source, and may round their values", "table", route.Target.Name, "columns", strings.Join(rounded, ", "))
	}
	if r.monetary.source != r.monetary.target && slices.ContainsFunc(route.Source.Columns, func(c trail.Column) bool { return strings.TrimSuffix(c.Type, "[]") == "money" }) {
		r.log.Warn("the databases differ in lc_monetary, so the same stored money may be shown as another amount",
			"table", route.Target.Name, "source", r.monetary.source, "target", r.monetary.target)
	}
}

// resolve sends a partition to its own counterpart if the target has one, and
// otherwise to that of the nearest table that it is a partition of.
func (r *router) resolve(ctx context.Context, table *trail.Table, match mapping.Match) (route, error) {
	var target trail.Name
	for i, via := range match.Names {
		target = mapping.Target(match.Rule, via)
		found, err := r.destination.Route(ctx, table, target)
		if err != nil {
			return route{}, err
		}
		if found == nil {
			continue
		}
		otherBounds := via == table.Name && found.Target.Bound != "" && found.Target.Bound != table.Bound
		if !otherBounds || i == len(match.Names)-1 {
			return route{Route: found, rule: match.Rule, via: via}, nil
		}
	}
	return route{}, fmt.Errorf("the target has no table %s for the changes to %s: create it, or leave the table out with MAPEXCLUDE or --tables", target, table.Name)
}
