package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Sequence is one sequence's state.
type Sequence struct {
	Name trail.Name
	trail.Sequence
}

// Sequences returns those for which wanted holds. It is also told of the table that owns each, if one does.
// It gives up soon on one that is locked.
func Sequences(ctx context.Context, conn *pgx.Conn, wanted func(name, owner trail.Name) bool) (all []Sequence, err error) {
	var name, owner trail.Name
	rows, _ := conn.Query(ctx, `
		SELECT n.nspname::text, c.relname::text, coalesce(t.relname, '') FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		LEFT JOIN pg_depend d ON classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = classid AND deptype IN ('a', 'i') LEFT JOIN pg_class t ON t.oid = d.refobjid
		WHERE c.relkind = 'S' AND c.relpersistence <> 't' ORDER BY 1, 2`)
	_, err = pgx.ForEachRow(rows, []any{&name.Schema, &name.Table, &owner.Table}, func() error {
		if owner.Schema = name.Schema; wanted(name, owner) {
			all = append(all, Sequence{Name: name})
		}
		return nil
	})
	for some := range slices.Chunk(all, 100) { // each takes a lock
		if err == nil {
			err = readSequences(ctx, conn, some)
		}
	}
	return all, err
}

func readSequences(ctx context.Context, conn *pgx.Conn, some []Sequence) error {
	queries := make([]string, len(some))
	for i, s := range some {
		queries[i] = fmt.Sprintf("SELECT %d, last_value, is_called FROM %s", i, session.Table(s.Name))
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '200ms'"); err != nil {
			return err
		}
		var i int
		var state trail.Sequence
		rows, _ := tx.Query(ctx, strings.Join(queries, " UNION ALL "), pgx.QueryExecModeExec)
		_, err := pgx.ForEachRow(rows, []any{&i, &state.Value, &state.Called}, func() error { some[i].Sequence = state; return nil })
		return err
	})
}

// SetSequence reports whether there is such a sequence.
func SetSequence(ctx context.Context, conn *pgx.Conn, s Sequence) (found bool, err error) {
	err = conn.QueryRow(ctx, `SELECT count(setval(oid, $2, $3)) > 0 FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'S'`, session.Table(s.Name), s.Value, s.Called).Scan(&found)
	return found, err
}
