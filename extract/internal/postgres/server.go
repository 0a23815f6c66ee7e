// Package postgres captures from a PostgreSQL server by logical decoding.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Versions, as server_version_num gives them.
const (
	oldestVersion        = 130000
	withFailoverSlots    = 170000
	withGeneratedColumns = 180000
)

// server is a source that is fit for logical decoding, with an ordinary
// connection for its catalog and a replication connection.
type server struct {
	sql         *pgx.Conn
	replication *pgconn.PgConn
	socket      *pacedConn // beneath replication, and beneath TLS
	system      pglogrepl.IdentifySystemResult
	version     int
}

func connect(ctx context.Context, address string) (_ *server, err error) {
	s := &server{}
	if s.sql, err = session.Connect(ctx, address); err != nil {
		return nil, err
	}
	if err = s.checkSettings(ctx); err == nil {
		err = s.connectReplication(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *server) close() {
	if s.replication != nil {
		session.Close(s.replication)
	}
	session.Close(s.sql)
}

func (s *server) checkSettings(ctx context.Context) error {
	var walLevel string
	var standby bool
	err := s.sql.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, current_setting('wal_level'), pg_is_in_recovery()`).
		Scan(&s.version, &walLevel, &standby)
	switch {
	case err != nil:
		return err
	case s.version < oldestVersion:
		return fmt.Errorf("the source runs PostgreSQL %s, and Trailgate needs 13 or later", s.sql.PgConn().ParameterStatus("server_version"))
	case standby:
		return errors.New("the source is a standby: name the primary, or name all hosts and add target_session_attrs=read-write")
	case walLevel != "logical":
		return fmt.Errorf("the source has wal_level = %s: run ALTER SYSTEM SET wal_level = logical, then restart the server", walLevel)
	}
	return nil
}

func (s *server) connectReplication(ctx context.Context) (err error) {
	config := s.sql.Config().Config
	config.RuntimeParams["replication"] = "database"
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn}, nil
	}
	s.replication, err = pgconn.ConnectConfig(ctx, &config)
	if session.Code(err) == session.InsufficientPrivilege {
		return fmt.Errorf("the source's role may not replicate: as a superuser, run ALTER ROLE %s REPLICATION", session.Identifier(config.User))
	}
	if err != nil {
		return err
	}
	s.socket = socketOf(s.replication.Conn())
	s.system, err = pglogrepl.IdentifySystem(ctx, s.replication)
	return err
}

// before returns the position that covers all that ends at or before lsn.
func before(lsn pglogrepl.LSN, epoch uint32) trail.CommitID {
	return trail.CommitID{Epoch: epoch, LSN: max(uint64(lsn), 1) - 1}
}

// after is the inverse of before.
func after(position trail.CommitID) pglogrepl.LSN { return pglogrepl.LSN(position.LSN + 1) }
