package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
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

// Whereabouts name a database, and the server by the address that was dialled.
type Whereabouts struct {
	Database string `json:"database"`
	Server   string `json:"server"`
	// system is empty where it cannot be told.
	system string
}

func (w Whereabouts) String() string { return w.Database + " on " + w.Server }

// Whereabouts returns the connection's.
func (d Database) Whereabouts(ctx context.Context) (w Whereabouts, err error) {
	w.Server = d.conn.PgConn().Conn().RemoteAddr().String()
	if !d.isYugabyte() { // where each node has its own
		_ = d.conn.QueryRow(ctx, "SELECT system_identifier::text FROM pg_control_system()").Scan(&w.system) // a service may forbid it
	}
	err = d.conn.QueryRow(ctx, "SELECT current_database()").Scan(&w.Database)
	return w, err
}

// Whereabouts returns a database's, of any kind.
func (a Admin) Whereabouts(ctx context.Context, database paramfile.Database) (w Whereabouts, err error) {
	if isMySQL(database) {
		return mysqlWhereabouts(ctx, database)
	}
	err = a.On(ctx, database, func(d Database) (err error) { w, err = d.Whereabouts(ctx); return err })
	return w, err
}

// Tables lists those that match.
func (a Admin) Tables(ctx context.Context, database paramfile.Database, pattern paramfile.Pattern) (names []trail.Name, err error) {
	if isMySQL(database) {
		return mysqlTables(ctx, database, pattern)
	}
	err = a.On(ctx, database, func(d Database) error {
		tables, err := d.Trandata(ctx, pattern)
		for _, t := range tables {
			names = append(names, t.Table)
		}
		return err
	})
	return names, err
}

// compare returns errElsewhere if a login is known to be to another database than a file's.
func (a Admin) compare(ctx context.Context, login, file paramfile.Database) (err error) {
	var at [2]Whereabouts
	for i, database := range []paramfile.Database{login, file} {
		if at[i], err = a.Whereabouts(ctx, database); err != nil {
			return err
		}
	}
	if at[0].Database != at[1].Database || at[0].system != at[1].system && at[0].system != "" && at[1].system != "" {
		return fmt.Errorf("%w: it is to %s, and the group's file names %s", errElsewhere, at[0], at[1])
	}
	return nil
}

var errElsewhere = errors.New("the DBLOGIN is not to the group's database")

func (d Database) isYugabyte() bool { return session.VersionOf(d.conn).IsYugabyte() }

// explainRights is for a failure to make one of Trailgate's own tables.
func (d Database) explainRights(err error, table trail.Name) error {
	if session.Code(err) != session.InsufficientPrivilege {
		return err
	}
	return fmt.Errorf("%w. DBLOGIN as the database's owner, or have them run\n    %s", err, catalog.GrantCreateSQL(table.Schema, d.conn.Config().User))
}

func (d Database) strings(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, _ := d.conn.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
