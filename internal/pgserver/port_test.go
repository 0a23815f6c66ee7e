package pgserver

import (
	"fmt"
	"net"
	"testing"
)

func TestFreePortsAreDistinctAndNotTheSystemsToGive(t *testing.T) {
	seen := map[int]bool{}
	for range 500 {
		port, err := FreePort()
		if err != nil || seen[port] || port >= 32768 {
			t.Fatalf("got port %d, %v; given before: %v", port, err, seen[port])
		}
		seen[port] = true
	}
}

func TestFreePortPassesOverOneInUse(t *testing.T) {
	taken, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", taken))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	portsTried.Add(-1)
	if port, err := FreePort(); err != nil || port == taken {
		t.Errorf("got port %d, %v, with %d in use", port, err, taken)
	}
}
