package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// What a database derives from its rows is not copied, but derived again.

// refresh fills the materialized views, if the source's are filled. Without again, it fills only empty ones.
func (m *mover) refresh(ctx context.Context, wanted blueprint, again bool) error {
	views := wanted.Only(func(e *dump.Entry) bool { return e.Kind == dump.MaterializedView }).Entries
	if len(views) == 0 {
		return nil
	}
	filled, err := list[trail.Name](ctx, m.source, `SELECT json_build_object('schema', schemaname, 'table', matviewname) FROM pg_matviews WHERE ispopulated`)
	if err != nil {
		return err
	}
	return m.build(ctx, wanted.Schema, func(conn *pgx.Conn) error {
		for _, e := range views {
			var due bool
			err := conn.QueryRow(ctx, `SELECT count(*) > 0 FROM pg_class WHERE oid = to_regclass($1) AND (NOT relispopulated OR $2)`, session.Table(nameOf(e)), again).Scan(&due)
			if err == nil && due && slices.Contains(filled, nameOf(e)) {
				m.Screen.Show(progress.Gauge{Name: "refreshing", Detail: e.String()})
				_, err = conn.Exec(ctx, "REFRESH MATERIALIZED VIEW "+session.Table(nameOf(e)))
			}
			if session.Code(err) != "" { // as when its functions need the application's search_path
				m.log.Warn("a materialized view cannot be refreshed: do that on the target yourself", "view", nameOf(e), "cause", err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// defaultWorkers is the same as an Extract's.
const defaultWorkers = 4

// analyze gives the planner what it needs to check the foreign keys, and later to serve the application.
func (m *mover) analyze(ctx context.Context) error {
	s, err := m.targetScope(ctx)
	if err != nil {
		return err
	}
	roots := slices.DeleteFunc(s.roots(), func(r catalog.Relation) bool { return !r.Owned })
	workers, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(cmp.Or(m.Limits.Workers, defaultWorkers), len(roots)) {
		workers.Go(func() error {
			return m.target.on(ctx, func(conn *pgx.Conn) error {
				for i := int(taken.Add(1)) - 1; i < len(roots); i = int(taken.Add(1)) - 1 {
					m.Screen.Show(progress.Gauge{Name: "analyzing", Done: float64(i) / float64(len(roots)), Detail: roots[i].Name.String()})
					if _, err := conn.Exec(ctx, "ANALYZE "+session.Table(roots[i].Name)); err != nil && session.Code(err) != session.UndefinedTable {
						return fmt.Errorf("the target cannot analyze %s: %w", roots[i].Name, err)
					}
				}
				return nil
			})
		})
	}
	return workers.Wait()
}
