// Package scripted stands in for a YugabyteDB node, which cannot be installed
// where the tests run. SQL goes on to a real PostgreSQL database, less what
// YugabyteDB lacks. Replication streams only what a test has scripted.
package scripted

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"
)

//go:embed catalog.sql
var catalogSQL string

// Server is one node, on a loopback port.
type Server struct {
	// URL is the address of its database.
	URL      string
	release  string
	backing  string
	listener net.Listener
	stop     context.CancelFunc
	sessions errgroup.Group

	mu         sync.Mutex
	db         *pgx.Conn
	slots      map[string]*slot
	past       []state
	faults     []*Fault
	violations []string
	started    string
}

// Start serves a database as the given release, such as "2024.2.1.0".
func Start(backing, release string) (_ *Server, err error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{release: release, backing: backing, stop: stop, slots: map[string]*slot{}}
	if s.db, err = pgx.Connect(ctx, backing); err != nil {
		return nil, err
	}
	if _, err := s.db.Exec(ctx, catalogSQL); err != nil {
		return nil, err
	}
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	address, err := url.Parse(backing)
	if err != nil {
		return nil, err
	}
	address.Host = s.listener.Addr().String()
	s.URL = address.String()
	s.sessions.Go(func() error {
		for client, err := s.listener.Accept(); err == nil; client, err = s.listener.Accept() {
			s.sessions.Go(func() error { return s.serve(ctx, client) })
		}
		return nil
	})
	return s, nil
}

// Close ends all sessions. It returns what clients did that a real cluster
// would have refused, or punished with lost data.
func (s *Server) Close() []string {
	s.stop()
	_ = s.listener.Close()
	_ = s.sessions.Wait() // sessions end by errors
	_ = s.db.Close(context.Background())
	for _, then := range s.past {
		_ = then.keeper.Close(context.Background())
	}
	return s.violations
}

func (s *Server) violate(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.violations = append(s.violations, fmt.Sprintf(format, args...))
}

// old reports whether the release is built on PostgreSQL 11.
func (s *Server) old() bool { return s.release < "2025" }

// session is one client's connection, and its counterpart on the real server.
type session struct {
	*Server
	client  *pgproto3.Backend
	backend *pgproto3.Frontend
	// strict is set for Trailgate's sessions. A test's own may do anything.
	strict        bool
	inTransaction bool
	// mayRetry is set in a transaction whose statements the server would retry, and pipelined between an Execute and its Sync.
	mayRetry, pipelined bool
}

func (s *Server) serve(ctx context.Context, client net.Conn) error {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	c := &session{Server: s, client: pgproto3.NewBackend(client, client)}
	backend, err := c.greet(ctx, client)
	if err != nil {
		return err
	}
	defer backend.Close()
	// A client waits for each answer, so those of the script never mix with these.
	s.sessions.Go(func() error {
		defer client.Close()
		_, err := io.Copy(client, backend)
		return err
	})
	for {
		msg, err := c.client.Receive()
		if err == nil {
			err = c.handle(ctx, msg)
		}
		if err != nil {
			return err
		}
	}
}

func (c *session) greet(ctx context.Context, client net.Conn) (net.Conn, error) {
	msg, err := c.client.ReceiveStartupMessage()
	if err != nil {
		return nil, err
	}
	startup, ok := msg.(*pgproto3.StartupMessage)
	if !ok { // a request for encryption
		if _, err := client.Write([]byte("N")); err != nil {
			return nil, err
		}
		return c.greet(ctx, client)
	}
	c.strict = startup.Parameters["application_name"] == "trailgate"
	conn, err := pgconn.Connect(ctx, c.backing)
	if err == nil {
		err = conn.SyncConn(ctx) // or a read of its own may still be waiting
	}
	if err != nil {
		return nil, err
	}
	backend, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	c.backend = backend.Frontend
	if backend.ParameterStatuses["server_version"] = "15.12-YB-" + c.release + "-b1"; c.old() {
		backend.ParameterStatuses["server_version"] = "11.2-YB-" + c.release + "-b1"
	}
	c.client.Send(&pgproto3.AuthenticationOk{})
	for name, value := range backend.ParameterStatuses {
		c.client.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	return backend.Conn, c.ready()
}

func (c *session) ready(first ...pgproto3.BackendMessage) error {
	for _, msg := range append(first, &pgproto3.ReadyForQuery{TxStatus: 'I'}) {
		c.client.Send(msg)
	}
	return c.client.Flush()
}

func (c *session) handle(ctx context.Context, msg pgproto3.FrontendMessage) error {
	switch msg := msg.(type) {
	case *pgproto3.Parse:
		msg.Query = c.translate(msg.Query)
	case *pgproto3.Execute:
		if c.mayRetry && c.pipelined {
			c.violate("a pipeline under READ COMMITTED could be retried in part")
		}
		c.pipelined = true
	case *pgproto3.Sync:
		c.pipelined = false
	case *pgproto3.Query:
		switch words := strings.Fields(msg.String + " ;"); words[0] {
		case "CREATE_REPLICATION_SLOT":
			return c.createSlot(ctx, words)
		case "START_REPLICATION":
			return c.stream(ctx, msg.String)
		}
		msg.String = c.translate(msg.String)
	}
	c.backend.Send(msg)
	return c.backend.Flush()
}
