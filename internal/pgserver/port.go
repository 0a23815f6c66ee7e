package pgserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// A server's port is unbound before it starts and while it is stopped. So these
// lie below the ones that Linux and macOS give to whoever asks for any.
const firstPort, ports = 10000, 32768 - 10000

var (
	portOffset = rand.Int64N(ports) // keeps processes out of each other's way
	portsTried atomic.Int64
)

// FreePort returns a port of loopback that nothing listens on just now, and a different one each time.
func FreePort() (port int, err error) {
	for range 100 {
		port = firstPort + int((portOffset+portsTried.Add(1))%ports)
		var listener *net.TCPListener
		if listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port for a server: %w", err)
}
