package catalog

import (
	"context"
	_ "embed"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// DefinitionSQL is the query behind Define.
//
//go:embed definition.sql
var DefinitionSQL string

// Define returns the table with the given OID, or nil.
func Define(ctx context.Context, conn *pgx.Conn, oid uint32) (d *trail.Definition, err error) {
	sql := DefinitionSQL
	if session.VersionOf(conn).Postgres < 12 {
		sql = strings.Replace(sql, "NOT MATERIALIZED", "", 1)
	}
	if err = conn.QueryRow(ctx, sql, oid).Scan(&d); errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return d, err
}

// DefineNamed returns the table with the given name, or nil.
func DefineNamed(ctx context.Context, conn *pgx.Conn, name trail.Name) (*trail.Definition, error) {
	var oid uint32
	err := conn.QueryRow(ctx, `SELECT coalesce(max(c.oid::int8), 0) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1::text AND relname = $2::text`,
		name.Schema, name.Table).Scan(&oid)
	if oid == 0 {
		return nil, err
	}
	return Define(ctx, conn, oid)
}
