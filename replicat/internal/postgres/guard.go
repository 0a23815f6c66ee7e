package postgres

import (
	"context"
	"strconv"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// guard is a prepared SELECT * of a route's table. The server refuses to run it
// once the columns have changed, where a statement's casts would go on rounding
// values to the old types. Its lock then keeps the columns as they are.
type guard struct {
	statement
	run int // the last Apply that ran it
}

// newGuard returns nil if there is no such table.
func (t *Target) newGuard(ctx context.Context, name trail.Name) (*guard, error) {
	var exists bool
	if err := t.conn.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, session.Table(name)).Scan(&exists); err != nil || !exists {
		return nil, err
	}
	t.guardsMade++
	g := &guard{statement: statement{name: "guard" + strconv.Itoa(t.guardsMade)}}
	_, err := t.conn.PgConn().Prepare(ctx, g.name, "SELECT * FROM ONLY "+session.Table(name)+" WHERE false", nil)
	return g, err
}

// queueGuard runs a route's guard, once for each Apply.
func (t *Target) queueGuard(ctx context.Context, c *plan.Change) error {
	g := t.guards[c.Route.Target]
	if g.run == t.runs {
		return nil
	}
	g.run = t.runs
	return t.queue.add(ctx, &g.statement, nil, expectation{rows: anyRows, change: c, guard: true})
}
