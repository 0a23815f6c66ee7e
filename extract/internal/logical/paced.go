package logical

import (
	"net"
	"time"
)

const (
	socketBuffer = 1 << 20
	// pace is the least time between two short reads while behind.
	pace = 5 * time.Millisecond
	// patience is how long a read waits before the stream reports a pause.
	patience = 100 * time.Millisecond
)

// pacedConn reads a replication stream in large gulps. The server sends each
// message by itself, and waking a reader for each costs it more than decoding.
type pacedConn struct {
	net.Conn
	buffer  []byte // nil until streaming starts
	unread  []byte
	behind  bool
	drained time.Time // when a read last emptied the socket
	heard   time.Time // when bytes last arrived
}

// NetConn lets session.Socket look beneath.
func (c *pacedConn) NetConn() net.Conn { return c.Conn }

// startStreaming makes a Read time out when nothing arrives for a moment.
func (c *pacedConn) startStreaming() { c.buffer, c.heard = make([]byte, socketBuffer), time.Now() }

func (c *pacedConn) Read(p []byte) (int, error) {
	if c.buffer == nil {
		return c.Conn.Read(p)
	}
	if len(c.unread) == 0 {
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *pacedConn) fill() error {
	if c.behind {
		time.Sleep(pace - time.Since(c.drained))
	}
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	n, err := c.Conn.Read(c.buffer)
	if n == 0 {
		return err
	}
	c.unread, c.heard = c.buffer[:n], time.Now()
	if n < len(c.buffer)/4 {
		c.drained = c.heard
	}
	return nil
}
