package session

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// watchInterval is the silence after which a connection is looked into.
	watchInterval = 10 * time.Second
	// Bytes that were written may still be on their way, in buffers that hold
	// up to maxInFlight. They get the time that the slowest link needs.
	maxInFlight    = 8 << 20
	bytesPerSecond = 64 << 10
)

var errDeadLink = fmt.Errorf("%w: the server and Trailgate were each waiting for the other, so something between them drops the traffic", ErrInterrupted)

// watchedConn notices a link that has died without closing, as behind a proxy
// that still answers TCP's keepalives. No timeout can do that, because a
// statement may wait for a lock for any time. So a second connection asks the
// server what its end is doing.
type watchedConn struct {
	net.Conn
	// Reads and writes that have begun, and those that have returned.
	begun, ended atomic.Int64
	unanswered   atomic.Int64 // bytes written since the server last sent any
	dead         atomic.Bool
	closed       context.Context
	close        context.CancelFunc
}

func newWatchedConn(conn net.Conn) *watchedConn {
	c := &watchedConn{Conn: conn}
	c.closed, c.close = context.WithCancel(context.Background())
	return c
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.count(c.Conn.Read, p)
	if n > 0 {
		c.unanswered.Store(0)
	}
	return n, err
}

// Write goes in pieces, so that a long upload shows progress.
func (c *watchedConn) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, 4*bytesPerSecond) {
		c.unanswered.Add(int64(len(piece)))
		n, err := c.count(c.Conn.Write, piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// patience is how long a silence may be the link's slowness.
func (c *watchedConn) patience() time.Duration {
	return watchInterval + time.Duration(min(c.unanswered.Load(), maxInFlight)/bytesPerSecond)*time.Second
}

func (c *watchedConn) count(transfer func([]byte) (int, error), p []byte) (int, error) {
	c.begun.Add(1)
	defer c.ended.Add(1)
	n, err := transfer(p)
	if err != nil && c.dead.Load() {
		err = errDeadLink
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.close()
	return c.Conn.Close()
}

// Socket returns the layer of type T beneath a connection that Config made.
func Socket[T net.Conn](conn *pgconn.PgConn) T {
	for layer := conn.Conn(); ; layer = layer.(interface{ NetConn() net.Conn }).NetConn() {
		if socket, is := layer.(T); is {
			return socket
		}
	}
}

// watch starts to watch a connection, until it is closed. Probe opens another.
func watch(ctx context.Context, conn *pgconn.PgConn, probe *pgx.ConnConfig) error {
	// A process's number alone may be another's after a restart.
	results, err := conn.Exec(ctx, `SELECT `+backendID+` FROM pg_catalog.pg_stat_get_activity(pg_catalog.pg_backend_pid())`).ReadAll()
	if err == nil {
		go Socket[*watchedConn](conn).run(string(results[0].Rows[0][0]), probe)
	}
	return err
}

// backendID reads the same whatever the session's settings are.
const backendID = `pg_catalog.concat(pid, ' ', pg_catalog.to_char(backend_start AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISSUS'))`

func (c *watchedConn) run(backend string, probe *pgx.ConnConfig) {
	for {
		ended := c.ended.Load()
		waiting := c.begun.Load() > ended
		select {
		case <-c.closed.Done():
			return
		case <-time.After(c.patience()):
		}
		if silent := func() bool { return c.ended.Load() == ended }; waiting && silent() {
			c.lookInto(backend, probe, silent)
		}
	}
}

// lookInto ends both sides of a dead link: the server's holds locks that the
// next connection needs. Without an answer it leaves the matter to TCP.
func (c *watchedConn) lookInto(backend string, probe *pgx.ConnConfig, silent func() bool) {
	ctx, cancel := context.WithTimeout(c.closed, watchInterval)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, probe)
	if err != nil {
		return
	}
	defer Close(conn)
	var working bool
	err = conn.QueryRow(ctx, `SELECT pg_catalog.pg_is_in_recovery() OR EXISTS (
		SELECT FROM pg_catalog.pg_stat_activity WHERE `+backendID+` = $1 AND coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite'))`, backend).Scan(&working)
	if err != nil || working {
		return
	}
	time.Sleep(time.Second) // its reply may be on the way
	if silent() {
		_, _ = conn.Exec(ctx, `SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity WHERE `+backendID+` = $1`, backend)
		c.dead.Store(true)
		_ = c.Close()
	}
}
