package move

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// end is the source or the target.
type end struct {
	role string
	// place is its address without the password, which may be stored and shown.
	place    string
	password string
}

func (e end) address() string { return login.With(e.place, "", e.password) }

func (e end) database() paramfile.Database { return paramfile.Database{Address: e.address()} }

// on runs work on a new connection.
func (e end) on(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := session.Connect(ctx, e.address())
	if session.Code(err) == "3D000" { // invalid_catalog_name
		return fmt.Errorf("%s: %w\nCorrect the database's name or, if it is to be new, run createdb", e.role, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", e.role, err)
	}
	defer session.Close(conn)
	return work(conn)
}

// parseEnd takes the password out of an address.
func parseEnd(address string) (e end, err error) {
	if login.IsMySQL(address) {
		e.place, e.password, err = mysql.SplitPassword(address)
		return e, err
	}
	if e.place, e.password, err = session.SplitPassword(address); err != nil {
		return e, err
	}
	if strings.Contains(e.place, "sslpassword") {
		return e, errors.New("pg_dump would show sslpassword to the machine's other users: put it into pg_service.conf, and name the service")
	}
	return e, nil
}

// ask returns what one call gives on a new connection.
func ask[T any](ctx context.Context, e end, call func(context.Context, *pgx.Conn) (T, error)) (answer T, err error) {
	err = e.on(ctx, func(conn *pgx.Conn) error { answer, err = call(ctx, conn); return err })
	return answer, err
}

// list returns the values of a query's one column.
func list[T any](ctx context.Context, e end, query string, args ...any) ([]T, error) {
	return ask(ctx, e, func(ctx context.Context, conn *pgx.Conn) ([]T, error) {
		rows, _ := conn.Query(ctx, query, args...)
		return pgx.CollectRows(rows, pgx.RowTo[T])
	})
}

// one returns the value of a query that has one.
func one[T any](ctx context.Context, e end, query string, args ...any) (value T, err error) {
	err = e.on(ctx, func(conn *pgx.Conn) error { return conn.QueryRow(ctx, query, args...).Scan(&value) })
	return value, err
}

func (e end) version(ctx context.Context) (session.Version, error) {
	return ask(ctx, e, func(_ context.Context, conn *pgx.Conn) (session.Version, error) { return session.VersionOf(conn), nil })
}

// reach only connects.
func (e end) reach(ctx context.Context) error {
	if !e.isMySQL() {
		return e.on(ctx, func(*pgx.Conn) error { return nil })
	}
	c, err := mysql.Connect(ctx, e.address())
	if err != nil {
		return fmt.Errorf("%s: %w", e.role, err)
	}
	c.Close()
	return nil
}

func (e end) user() (string, error) {
	if e.isMySQL() {
		a, err := mysql.ParseAddress(e.address())
		return a.User, err
	}
	config, err := session.Config(e.address())
	if err != nil {
		return "", err
	}
	return config.User, nil
}
