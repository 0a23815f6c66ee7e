package rig

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/session"
)

// Servers are a throwaway source and target.
type Servers struct{ Source, Target *pgserver.Server }

// StartServers starts both with the same settings.
func StartServers(ctx context.Context, settings ...string) (s Servers, err error) {
	var both errgroup.Group
	both.Go(func() (err error) { s.Source, err = pgserver.New(ctx, settings...); return err })
	both.Go(func() (err error) { s.Target, err = pgserver.New(ctx, settings...); return err })
	if err := both.Wait(); err != nil {
		return Servers{}, errors.Join(err, s.Remove())
	}
	return s, nil
}

// Remove stops the servers and deletes their data.
func (s Servers) Remove() (err error) {
	for _, server := range []*pgserver.Server{s.Source, s.Target} {
		if server != nil {
			err = errors.Join(err, server.Remove())
		}
	}
	return err
}

// Exec runs each script on one connection of an ordinary application's kind.
func Exec(ctx context.Context, address string, scripts ...string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer session.Close(conn)
	for _, script := range scripts {
		if _, err := conn.Exec(ctx, script); err != nil {
			return err
		}
	}
	return nil
}

// Query returns the one value that a query gives.
func Query[T any](ctx context.Context, address, query string) (value T, err error) {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return value, err
	}
	defer session.Close(conn)
	err = conn.QueryRow(ctx, query).Scan(&value)
	return value, err
}
