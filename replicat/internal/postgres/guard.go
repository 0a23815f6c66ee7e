package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// guard is a prepared SELECT * of a route's table. The server refuses to run it
// once the columns have changed, where a statement's casts would go on rounding
// values to the old types. Its lock then keeps the columns as they are.
type guard struct {
	statement
	columns []pgconn.FieldDescription
	run     int // the last Apply that ran it
}

// newGuard returns nil if there is no such table.
func (t *Target) newGuard(ctx context.Context, name trail.Name) (*guard, error) {
	var exists bool
	if err := t.conn.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, session.Table(name)).Scan(&exists); err != nil || !exists {
		return nil, err
	}
	return t.prepareGuard(ctx, name)
}

func (t *Target) prepareGuard(ctx context.Context, name trail.Name) (*guard, error) {
	t.guardsMade++
	described, err := t.conn.PgConn().Prepare(ctx, "guard"+strconv.Itoa(t.guardsMade), "SELECT * FROM ONLY "+session.Table(name)+" WHERE false", nil)
	if err != nil {
		return nil, err
	}
	return &guard{statement: statement{name: described.Name}, columns: described.Fields}, nil
}

// copyGuard gives a lane the guard of a table that its lead has found.
func (t *Target) copyGuard(ctx context.Context, table *catalog.Table) error {
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	g, err := t.prepareGuard(ctx, table.Name)
	if err != nil {
		return err
	}
	if !slices.Equal(g.columns, t.lead.guards[table].columns) {
		return fmt.Errorf("target table %s has been altered", table.Name)
	}
	t.guards[table] = g
	return nil
}

// queueGuard runs a route's guard, once for each Apply.
func (t *Target) queueGuard(ctx context.Context, c *plan.Change) error {
	if t.guards[c.Route.Target] == nil {
		if err := t.copyGuard(ctx, c.Route.Target); err != nil {
			return err
		}
	}
	g := t.guards[c.Route.Target]
	if g.run == t.runs {
		return nil
	}
	g.run = t.runs
	return t.queue.add(ctx, &g.statement, nil, expectation{rows: anyRows, change: c, guard: true})
}
