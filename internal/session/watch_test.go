package session

import (
	"io"
	"net"
	"testing"
)

func TestALongUploadShowsProgressAndEarnsTimeToDrain(t *testing.T) {
	client, server := net.Pipe()
	conn := newWatchedConn(client)
	defer conn.Close()
	const size = 100 * bytesPerSecond
	go func() { _, _ = conn.Write(make([]byte, size)) }()

	if _, err := io.CopyN(io.Discard, server, size/2); err != nil || conn.ended.Load() == 0 {
		t.Errorf("half way: %v, and %d transfers have ended", err, conn.ended.Load())
	}
	if _, err := io.CopyN(io.Discard, server, size/2); err != nil || conn.patience().Seconds() != 110 {
		t.Errorf("at the end: %v, with a patience of %s", err, conn.patience())
	}
	go func() { _, _ = server.Write([]byte{'Z'}) }()
	if _, err := conn.Read(make([]byte, 1)); err != nil || conn.patience() != watchInterval {
		t.Errorf("after the answer: %v, with a patience of %s", err, conn.patience())
	}
}
