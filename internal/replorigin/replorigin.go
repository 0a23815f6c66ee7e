// Package replorigin gives a session's transactions a replication origin, by which readers of the log can tell them.
package replorigin

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
)

// Stamp must run before each commit. Decoding reports the origin's time as the commit's, and the server never renews that.
const Stamp = "SELECT pg_catalog.pg_replication_origin_xact_setup('0/0', pg_catalog.clock_timestamp())"

// Release frees the session's origin for another.
const Release = "SELECT pg_catalog.pg_replication_origin_session_reset()"

var functions = []string{
	"pg_replication_origin_create(text)", "pg_replication_origin_drop(text)", "pg_replication_origin_session_setup(text)",
	"pg_replication_origin_session_reset()", "pg_replication_origin_xact_setup(pg_lsn, timestamptz)",
}

// Check returns a finding if the session cannot have an origin.
func Check(ctx context.Context, conn *pgx.Conn) error {
	if session.VersionOf(conn).IsYugabyte() {
		return finding.New("", "SETTAG does not work on YugabyteDB: remove it, and give the Extract there TRANLOGOPTIONS FILTERTABLE")
	}
	var allowed bool
	err := conn.QueryRow(ctx, `SELECT bool_and(has_function_privilege(f, 'EXECUTE')) FROM unnest($1::text[]) f`, functions).Scan(&allowed)
	if err != nil || allowed {
		return err
	}
	sql := "GRANT EXECUTE ON FUNCTION " + strings.Join(functions, ", ") + " TO " + session.Identifier(conn.Config().User)
	return finding.New(sql, "SETTAG needs the right to use replication origins: as a superuser, run %s", sql)
}

// Assume makes the origin if need be. One serves one session at a time, so each of a group's has its own part.
func Assume(ctx context.Context, conn *pgx.Conn, tag, group, part string) error {
	if err := Check(ctx, conn); err != nil {
		return err
	}
	name := rule.OriginOf(tag, group, conn.Config().Database, part)
	_, err := conn.Exec(ctx, `SELECT pg_replication_origin_create($1) WHERE NOT EXISTS (SELECT FROM pg_replication_origin WHERE roname = $1)`, name)
	if err == nil {
		_, err = conn.Exec(ctx, `SELECT pg_replication_origin_session_setup($1)`, name)
	}
	switch session.Code(err) {
	case session.ObjectInUse, session.UniqueViolation: // the server may not have noticed the end of an earlier session yet
		return fmt.Errorf("%w: another session has the replication origin %s (%w)", session.ErrInterrupted, name, err)
	case session.ConfigurationLimitExceeded:
		return fmt.Errorf("the target has no room for the replication origin %s (%w): raise max_replication_slots or, from PostgreSQL 18 on, max_active_replication_origins", name, err)
	}
	return err
}

// Of returns the names of a group's origins, whatever their tags.
func Of(ctx context.Context, conn *pgx.Conn, group string) ([]string, error) {
	rows, _ := conn.Query(ctx, `SELECT roname FROM pg_replication_origin WHERE regexp_replace(roname, '^(\w+):\w+:(.*):\w+$', '\1::\2:') = $1 ORDER BY 1`,
		rule.OriginOf("", group, conn.Config().Database, ""))
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Drop removes one that no session has.
func Drop(ctx context.Context, conn *pgx.Conn, name string) error {
	_, err := conn.Exec(ctx, `SELECT pg_replication_origin_drop($1)`, name)
	return err
}
