package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// sqlOf gives a table the replica identity that its owner chose, and not the one that capturing it needs.
func (m *mover) sqlOf(e *dump.Entry) string {
	switch i := slices.IndexFunc(m.Identities, func(c identityChange) bool { return isTable(e) && c.OID == e.OID }); {
	case i < 0:
		return e.SQL() + e.FullIdentity
	case m.Identities[i].Was == trail.IdentityNothing && m.Identities[i].Table == nameOf(e):
		return e.SQL() + catalog.IdentitySQL(nameOf(e), trail.IdentityNothing)
	}
	return e.SQL()
}

// build runs work on a connection to the target that is prepared for a schema's entries.
func (m *mover) build(ctx context.Context, s *dump.Schema, work func(*pgx.Conn) error) error {
	return m.target.on(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, s.Settings); err != nil {
			return err
		}
		return work(conn)
	})
}

// create makes each entry in a transaction of its own. They are on record first, so that
// none is taken for the target's own after a crash.
func (m *mover) create(ctx context.Context, s *dump.Schema) error {
	if len(s.Entries) == 0 {
		return nil
	}
	for _, e := range s.Entries {
		m.Copied[e.Key] = e.Digest()
	}
	if err := m.save(); err != nil {
		return err
	}
	return m.build(ctx, s, func(conn *pgx.Conn) (first error) {
		for i, e := range s.Entries {
			m.Screen.Show(progress.Gauge{Name: "creating", Done: float64(i) / float64(len(s.Entries)), Detail: e.String()})
			// One that fails does not keep the others from the target.
			if first = cmp.Or(first, m.createOne(ctx, conn, e)); conn.IsClosed() {
				break
			}
		}
		return first
	})
}

func (m *mover) createOne(ctx context.Context, conn *pgx.Conn, e *dump.Entry) error {
	err := conn.PgConn().Exec(ctx, m.sqlOf(e)).Close()
	if err == nil {
		return nil
	}
	return fmt.Errorf("the target cannot get %s: %w%s", e, err, adviceOn(e, err))
}

func adviceOn(e *dump.Entry, err error) string {
	server, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case !refused:
		return ""
	case e.Kind == dump.Extension && server.Code == session.InsufficientPrivilege:
		return ". Have a superuser create the extension on the target"
	case e.Kind == dump.Extension:
		return ". Install the extension on the target's server, or leave out what needs it with --tables"
	case server.Code == session.UndefinedObject && server.Routine == "get_role_oid", server.Code == session.UndefinedObject && server.Routine == "get_rolespec_tuple":
		return ". Create the source's roles there, as pg_dumpall --roles-only prints them, or do without owners and grants: --no-owner"
	case server.Code == session.InsufficientPrivilege:
		return ". Give the target's role that right or, if it is about an owner or a grant, do without those: --no-owner"
	case server.Code == "23503": // foreign_key_violation
		return ". " + server.Detail
	}
	return ". Create it there yourself, or leave out what needs it with --tables or --exclude"
}

// rehearse empties the tables and creates the entries in a transaction that is rolled back.
func (m *mover) rehearse(ctx context.Context, s *dump.Schema, filled []trail.Name) error {
	err := m.build(ctx, s, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "BEGIN; SET LOCAL lock_timeout = '10s'"); err != nil {
			return err
		}
		defer func() { _, _ = conn.Exec(ctx, "ROLLBACK") }() // closing would do it too, but without waiting
		if _, err := checkpoint.Ensure(ctx, conn, checkpoint.Default); session.Code(err) == session.InsufficientPrivilege {
			return fmt.Errorf("the target's role may not create the Replicat's checkpoint table (%w): have the database's owner run %s",
				err, catalog.GrantCreateSQL(checkpoint.Default.Schema, conn.Config().User))
		} else if err != nil {
			return fmt.Errorf("the target cannot be written to: %w", err)
		}
		err := empty(ctx, conn, filled)
		for i := 0; i < len(s.Entries) && err == nil; i++ {
			err = m.createOne(ctx, conn, s.Entries[i])
		}
		return err
	})
	if session.Code(err) == "53200" { // out of shared memory
		m.log.Warn("the target's max_locks_per_transaction lets only a part of the schema be tried beforehand")
		return nil
	}
	return err
}

func empty(ctx context.Context, conn *pgx.Conn, tables []trail.Name) error {
	if len(tables) == 0 {
		return nil
	}
	var quoted []string
	for _, name := range tables {
		quoted = append(quoted, "ONLY "+session.Table(name))
	}
	_, err := conn.Exec(ctx, "TRUNCATE "+strings.Join(quoted, ", "))
	if server, refused := errors.AsType[*pgconn.PgError](err); refused {
		return fmt.Errorf("the target's tables cannot be emptied: %w. %s", err, cmp.Or(server.Detail, "Empty them yourself"))
	}
	return err
}

// drop removes entries of the target's schema, the last first. What needs one must be among them.
func (m *mover) drop(ctx context.Context, s *dump.Schema) error {
	if len(s.Entries) == 0 {
		return nil
	}
	return m.target.on(ctx, func(conn *pgx.Conn) error {
		for _, e := range slices.Backward(s.Entries) {
			if e.IsRemark() {
				continue
			}
			var sql string
			err := conn.QueryRow(ctx, `
				SELECT CASE WHEN identity IS NULL THEN ''
				  WHEN $1::oid = 'pg_constraint'::regclass THEN (SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint WHERE oid = $2)
				  ELSE format('DROP %s %s', replace(type, 'statistics object', 'statistics'), identity) END
				FROM pg_identify_object($1, $2, 0)`, e.Class, e.OID).Scan(&sql)
			if err == nil && sql != "" {
				_, err = conn.Exec(ctx, sql)
			}
			if err != nil {
				return fmt.Errorf("%s cannot be dropped from the target: %w. Drop it there yourself", e, err)
			}
		}
		return nil
	})
}
