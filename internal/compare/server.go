package compare

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// server is what a comparison must know of a side.
type server struct {
	session.Version
	identity string
	// foreign is set for MySQL and OceanBase.
	foreign bool
	// described is what @GETENV tells of it.
	described trail.Source
	// hashing is equal for servers that give equal values the same native hash.
	hashing string
}

// hasRowAddresses reports whether rows have a ctid and an xmin.
func (s server) hasRowAddresses() bool { return !s.IsYugabyte() && !s.foreign }

// scansPages reports whether a range of ctids is read without the rest of the table.
func (s server) scansPages() bool { return s.hasRowAddresses() && s.Postgres >= 14 }

// Identity is the same for two connections only if they are to one database. Unlike
// the system identifier, it tells a server from its standbys and from restored copies.
func Identity(ctx context.Context, conn *pgx.Conn) (identity string, err error) {
	of := `pg_postmaster_start_time()::text`
	if session.VersionOf(conn).IsYugabyte() { // where each node has started by itself
		of = `(SELECT coalesce(max(to_jsonb(s)->>'universe_uuid'), string_agg(host, ' ' ORDER BY host)) FROM yb_servers() s)`
	}
	err = conn.QueryRow(ctx, "SELECT concat("+of+", ' ', current_database())").Scan(&identity)
	return identity, err
}

func (s *server) survey(ctx context.Context, conn *pgx.Conn) (err error) {
	if s.identity, err = Identity(ctx, conn); err != nil {
		return err
	}
	s.described = trail.Source{Kind: "postgresql", Version: conn.PgConn().ParameterStatus("server_version"), Database: conn.Config().Database}
	if s.Version = session.VersionOf(conn); s.IsYugabyte() {
		s.described.Kind = "yugabytedb"
	}
	// Text is hashed as it is stored, and by the machine's order of bytes.
	return conn.QueryRow(ctx, `SELECT concat(current_setting('server_encoding'), hashtextextended('order of bytes' COLLATE "C", 1))`).Scan(&s.hashing)
}

func (c *comparison) survey(ctx context.Context, w *worker) (err error) {
	if c.MySQL != nil {
		err = c.surveyMySQL(ctx, w)
	} else {
		err = w.on(ctx, atSource, func(conn *pgx.Conn) error { return c.source.survey(ctx, conn) })
	}
	if err == nil {
		err = w.on(ctx, atTarget, func(conn *pgx.Conn) error { return c.target.survey(ctx, conn) })
	}
	if err != nil {
		return err
	}
	if c.source.identity == c.target.identity && c.Replicat == nil {
		return errors.New("--from and --to are one database: correct one of them")
	}
	c.hasher = hasher{seed: rand.Int64N(1 << 62), portable: c.source.hashing != c.target.hashing && !c.source.foreign}
	return nil
}

func (c *comparison) server(s side) server {
	if s == atSource {
		return c.source
	}
	return c.target
}
