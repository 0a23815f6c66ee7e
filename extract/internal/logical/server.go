package logical

import (
	"context"
	"fmt"
	"net"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
)

// Link is an ordinary connection, for a server's catalog, and a replication
// connection.
type Link struct {
	SQL *pgx.Conn
	// Replication is nil until Replicate.
	Replication *pgconn.PgConn
	Log         hclog.Logger

	socket *pacedConn // beneath Replication, and beneath TLS
}

// Replicate opens the replication connection.
func (l *Link) Replicate(ctx context.Context) (err error) {
	config := l.SQL.Config().Config
	config.RuntimeParams["replication"] = "database"
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn}, nil
	}
	l.Replication, err = pgconn.ConnectConfig(ctx, &config)
	if session.Code(err) == session.InsufficientPrivilege {
		sql := "ALTER ROLE " + session.Identifier(config.User) + " REPLICATION"
		return finding.New(sql, "the source's role may not replicate: as a superuser, run %s", sql)
	}
	if err == nil {
		l.socket = session.Socket[*pacedConn](l.Replication)
	}
	return err
}

func (l *Link) close() {
	if l.Replication != nil {
		session.Close(l.Replication)
	}
	session.Close(l.SQL)
}

// server is a source that is fit for capture.
type server struct {
	*Link
	engine Engine
}

func (engines Engines) connect(ctx context.Context, address string, log hclog.Logger) (*server, error) {
	conn, err := session.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	s := &server{Link: &Link{SQL: conn, Log: log}}
	if s.engine, err = engines(ctx, s.Link); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// reconnect connects to the server that a group was registered with, and to no other.
func (engines Engines) reconnect(ctx context.Context, address string, reg home.Registration, log hclog.Logger) (*server, error) {
	s, err := engines.connect(ctx, address, log)
	if err != nil {
		return nil, err
	}
	if err := s.checkIdentity(reg); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *server) checkIdentity(reg home.Registration) error {
	if now := s.engine.Identity(); !now.Is(reg.Server) {
		return fmt.Errorf("this is %s, but the Extract was registered with %s: use that one's address or, if this server has taken its place, run ALTER EXTRACT with NEWSOURCE. To give up a source that is gone, run UNREGISTER EXTRACT with FORCE", now, reg.Server)
	}
	return nil
}
