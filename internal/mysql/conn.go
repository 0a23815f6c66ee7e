package mysql

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/internal/session"
)

// Conn is a session whose results are the server's own bytes, in each column's character set.
// A cancelled context closes it.
type Conn struct {
	Address
	Server
	// Endpoint is the one that answered.
	Endpoint string

	client *client.Conn
	socket net.Conn
	packet bytes.Buffer
}

const connectTimeout = 15 * time.Second

// Connect uses the first endpoint that answers, and that fit, unless it is nil, has nothing against.
func (a Address) Connect(ctx context.Context, fit func(*Conn) error) (*Conn, error) {
	if a.User == "" {
		return nil, errors.New("the database address names no user: write it as 'mysql://user@host'")
	}
	var faults []error
	for _, endpoint := range a.Endpoints {
		c, err := a.connectTo(ctx, endpoint)
		if err == nil && fit != nil {
			if err = fit(c); err != nil {
				c.Close()
			}
		}
		if err == nil {
			return c, nil
		}
		faults = append(faults, fmt.Errorf("%s: %w", endpoint, err))
	}
	return nil, cmp.Or(ctx.Err(), errors.Join(faults...))
}

// Connect reads an address, and connects to it.
func Connect(ctx context.Context, address string) (*Conn, error) {
	a, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	return a.Connect(ctx, nil)
}

// Another opens a further session on the same server.
func (c *Conn) Another(ctx context.Context) (*Conn, error) {
	other, err := c.connectTo(ctx, c.Endpoint)
	if err == nil && other.UUID != c.UUID {
		other.Close()
		return nil, fmt.Errorf("%w: %s now leads to another server", session.ErrInterrupted, c.Endpoint)
	}
	return other, err
}

func (a Address) connectTo(ctx context.Context, endpoint string) (*Conn, error) {
	config, err := a.tlsFor(endpoint)
	if err != nil {
		return nil, err
	}
	c := &Conn{Address: a, Endpoint: endpoint}
	err = c.logIn(ctx, config)
	if err != nil && a.sslMode == "preferred" && strings.Contains(err.Error(), "does not support TLS") {
		a.sslMode = "disabled"
		return a.connectTo(ctx, endpoint)
	}
	if err != nil {
		return nil, classify(ctx, err)
	}
	c.client.EnableReadBuffering(256 << 10)
	if err = cmp.Or(c.pin(ctx), c.socket.SetDeadline(time.Time{})); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) logIn(ctx context.Context, config *tls.Config) (err error) {
	defer func() { // go-mysql trusts what a server says
		if recover() != nil {
			c.Close()
			err = errors.New("what answers there does not log users in as MySQL does: check the port")
		}
	}()
	dial := func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		dialer := net.Dialer{Timeout: connectTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Interval: 5 * time.Second, Count: 4}}
		if c.socket, err = dialer.DialContext(ctx, network, address); err == nil {
			err = c.socket.SetDeadline(time.Now().Add(connectTimeout))
		}
		return c.socket, err
	}
	c.client, err = client.ConnectWithDialer(ctx, "tcp", c.Endpoint, c.User, c.Password, c.Database, dial, func(conn *client.Conn) error {
		conn.SetTLSConfig(config)
		conn.SetAttributes(map[string]string{"program_name": "trailgate"})
		conn.UnsetCapability(wire.CLIENT_QUERY_ATTRIBUTES)
		conn.UnsetCapability(wire.CLIENT_DEPRECATE_EOF)
		return conn.SetCollation("utf8mb4_general_ci")
	})
	return err
}

// Close may be called while another goroutine reads.
func (c *Conn) Close() {
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_ = c.socket.Close()
}

// Code is the number of the server's error, or zero.
func Code(err error) uint16 {
	if e, is := errors.AsType[*wire.MyError](err); is {
		return e.Code
	}
	return 0
}

// IsDenied reports whether the server has refused a login.
func IsDenied(err error) bool { return Code(err) == wire.ER_ACCESS_DENIED_ERROR }

// IsAbsent reports whether it has no such table.
func IsAbsent(err error) bool {
	return Code(err) == wire.ER_NO_SUCH_TABLE || Code(err) == wire.ER_BAD_DB_ERROR
}

// passing are the server's errors that a new connection may not meet.
var passing = []uint16{
	wire.ER_CON_COUNT_ERROR, wire.ER_SERVER_SHUTDOWN, wire.ER_LOCK_WAIT_TIMEOUT, wire.ER_LOCK_DEADLOCK, wire.ER_QUERY_INTERRUPTED,
	wire.ER_NET_READ_INTERRUPTED, wire.ER_NET_WRITE_INTERRUPTED, 3169 /* killed */, 4031, /* idle for too long */
}

func classify(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, wire.ErrBadConn), slices.Contains(passing, Code(err)):
		return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	}
	if e, is := errors.AsType[*wire.MyError](err); is { // without the client's own steps
		return e
	}
	return err
}

// Send begins a command.
func (c *Conn) Send(ctx context.Context, command byte, argument []byte) error {
	c.client.ResetSequence()
	return classify(ctx, c.client.WritePacket(slices.Concat([]byte{0, 0, 0, 0, command}, argument)))
}

// Receive appends a packet of the answer, which is not empty, or returns the server's error.
func (c *Conn) Receive(ctx context.Context, into *bytes.Buffer) error {
	start := into.Len()
	err := c.client.ReadPacketTo(into)
	if packet := into.Bytes()[start:]; err == nil && len(packet) == 0 {
		err = wire.ErrBadConn
	} else if err == nil && packet[0] == wire.ERR_HEADER {
		err = c.client.HandleErrorPacket(bytes.Clone(packet))
	}
	if err != nil {
		into.Truncate(start)
	}
	return classify(ctx, err)
}

// Ready reports whether Receive would not wait.
func (c *Conn) Ready() bool { return c.client.BufferedPacketSize() >= 0 }

// Field describes a column of a result.
type Field = wire.Field

var errResult = fmt.Errorf("%w: the server's answer is malformed", session.ErrInterrupted)

// Each hands over a result's rows, with nil for NULL. They are valid until take returns. If that fails, the session is closed.
func (c *Conn) Each(ctx context.Context, sql string, take func(row [][]byte) error) (fields []*Field, err error) {
	defer context.AfterFunc(ctx, c.Close)()
	if fields, err = c.ask(ctx, sql); err != nil || fields == nil {
		return nil, err
	}
	for row := make([][]byte, len(fields)); ; {
		packet, err := c.next(ctx)
		if err != nil || packet[0] == wire.EOF_HEADER && len(packet) < 9 {
			return fields, err
		}
		if err = splitRow(packet, row); err == nil {
			err = take(row)
		}
		if err != nil {
			c.Close()
			return nil, err
		}
	}
}

func (c *Conn) next(ctx context.Context) ([]byte, error) {
	c.packet.Reset()
	err := c.Receive(ctx, &c.packet)
	return c.packet.Bytes(), err
}

func (c *Conn) ask(ctx context.Context, sql string) (fields []*Field, err error) {
	if err := c.Send(ctx, wire.COM_QUERY, []byte(sql)); err != nil {
		return nil, err
	}
	packet, err := c.next(ctx)
	if err != nil || packet[0] == wire.OK_HEADER {
		return nil, err
	}
	for {
		if packet, err = c.next(ctx); err != nil || packet[0] == wire.EOF_HEADER {
			return fields, err
		}
		field, err := wire.FieldData(bytes.Clone(packet)).Parse()
		if err != nil {
			return nil, errResult
		}
		fields = append(fields, field)
	}
}

func splitRow(packet []byte, row [][]byte) error {
	for i := range row {
		if len(packet) > 0 && packet[0] == 0xfb {
			row[i], packet = nil, packet[1:]
			continue
		}
		n, rest, ok := Length(packet)
		if !ok || n > uint64(len(rest)) {
			return errResult
		}
		row[i], packet = rest[:n], rest[n:]
	}
	return nil
}

// Length takes one of the protocol's integers of variable length off the front of b.
func Length(b []byte) (n uint64, rest []byte, ok bool) {
	if len(b) > 0 && b[0] < 0xfb {
		return uint64(b[0]), b[1:], true
	}
	if len(b) == 0 || b[0] == 0xfb || b[0] == 0xff {
		return 0, nil, false
	}
	size := [...]int{2, 3, 8}[b[0]-0xfc]
	if len(b) <= size {
		return 0, nil, false
	}
	var whole [8]byte
	copy(whole[:], b[1:1+size])
	return binary.LittleEndian.Uint64(whole[:]), b[1+size:], true
}

// Exec runs statements in turn.
func (c *Conn) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.Each(ctx, sql, func([][]byte) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Rows returns a small result, with NULL as "".
func (c *Conn) Rows(ctx context.Context, sql string) (rows [][]string, err error) {
	_, err = c.Each(ctx, sql, func(row [][]byte) error {
		texts := make([]string, len(row))
		for i, value := range row {
			texts[i] = string(value)
		}
		rows = append(rows, texts)
		return nil
	})
	return rows, err
}

// Row returns the first of them.
func (c *Conn) Row(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.Rows(ctx, sql)
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("the server has no answer to %s", sql))
	}
	return rows[0], nil
}
