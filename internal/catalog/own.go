package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Exists reports whether a name is that of a table or view. It needs no right to the schema.
func Exists(ctx context.Context, conn *pgx.Conn, name trail.Name) (exists bool, err error) {
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1::text AND c.relname = $2::text)`,
		name.Schema, name.Table).Scan(&exists)
	return exists, err
}

// SchemaSQL returns the statement that makes a schema, or "" if it exists. IF
// NOT EXISTS would need the right to make it all the same.
func SchemaSQL(ctx context.Context, conn *pgx.Conn, schema string) (string, error) {
	var exists bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1::text)`, schema).Scan(&exists); err != nil || exists {
		return "", err
	}
	return "CREATE SCHEMA " + session.Identifier(schema) + "; ", nil
}

// CreateOwn runs a statement that makes one of Trailgate's tables, and makes its schema if need be.
func CreateOwn(ctx context.Context, conn *pgx.Conn, schema, statement string) error {
	first, err := SchemaSQL(ctx, conn, schema)
	if err == nil {
		_, err = conn.Exec(ctx, first+statement)
	}
	switch session.Code(err) {
	case session.UniqueViolation, "42P06", "42P07", session.DuplicateObject: // another group was quicker
		return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	}
	return err
}

// GrantCreateSQL returns the statements that let a role make and use tables in a schema.
func GrantCreateSQL(schema, role string) string {
	return fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %[1]s; GRANT USAGE, CREATE ON SCHEMA %[1]s TO %[2]s", session.Identifier(schema), session.Identifier(role))
}

// MissingRightToCreate returns GrantCreateSQL if the session's role needs it, or "".
func MissingRightToCreate(ctx context.Context, conn *pgx.Conn, schema string) (string, error) {
	var may bool
	err := conn.QueryRow(ctx, `
		SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = $1::text),
		                has_database_privilege(current_database(), 'CREATE'))`, schema).Scan(&may)
	if may || err != nil {
		return "", err
	}
	return GrantCreateSQL(schema, conn.Config().User), nil
}

// MissingGrants returns the statements that give the session's role those of the
// privileges on a table that it lacks, or "".
func MissingGrants(ctx context.Context, conn *pgx.Conn, table trail.Name, privileges ...string) (string, error) {
	var role string
	var usable bool
	var lacking []string
	err := conn.QueryRow(ctx, `
		SELECT current_user::text, has_schema_privilege(n.oid, 'USAGE'), ARRAY(SELECT p FROM unnest($3::text[]) p WHERE NOT has_table_privilege(c.oid, p))
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1::text AND c.relname = $2::text`,
		table.Schema, table.Table, privileges).Scan(&role, &usable, &lacking)
	var grants []string
	if !usable {
		grants = append(grants, "GRANT USAGE ON SCHEMA "+session.Identifier(table.Schema)+" TO "+session.Identifier(role))
	}
	if len(lacking) > 0 {
		grants = append(grants, "GRANT "+strings.Join(lacking, ", ")+" ON "+session.Table(table)+" TO "+session.Identifier(role))
	}
	return strings.Join(grants, "; "), err
}

// CheckpointTables returns the relations with Checkpoints that the session may read.
func CheckpointTables(ctx context.Context, conn *pgx.Conn) ([]trail.Name, error) {
	rows, _ := conn.Query(ctx, `
		SELECT n.nspname::text, c.relname::text FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE a.attname IN ('trail_id', 'commit_position', 'partial_changes') AND c.relkind = 'r' AND c.relpersistence = 'p'
		  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
		GROUP BY 1, 2 HAVING count(*) = 3 ORDER BY 1, 2`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[trail.Name])
}
