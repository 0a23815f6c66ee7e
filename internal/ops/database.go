package ops

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// Database is a connection for one operation.
type Database struct {
	admin Admin
	conn  *pgx.Conn
}

// On runs work on a new connection.
func (a Admin) On(ctx context.Context, database paramfile.Database, work func(Database) error) error {
	conn, err := session.Connect(ctx, database.Address)
	if err != nil {
		return err
	}
	defer session.Close(conn)
	return work(Database{a, conn})
}

// Name returns the database's.
func (d Database) Name(ctx context.Context) (name string, err error) {
	err = d.conn.QueryRow(ctx, "SELECT current_database()").Scan(&name)
	return name, err
}

func (d Database) isYugabyte() bool { return session.VersionOf(d.conn).IsYugabyte() }

func (d Database) strings(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, _ := d.conn.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
