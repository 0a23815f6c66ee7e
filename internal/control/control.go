// Package control is the protocol of the socket in dirpcs, by which a running
// process is asked and told things: one JSON request, then one JSON reply.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/trailgate/trailgate/internal/home"
)

// maxSocketPath is macOS's limit, which is the lower one.
const maxSocketPath = 103

func socketPath(h home.Home, name string) string {
	return h.Path(filepath.Join("dirpcs", name+".sock"))
}

// viaShortPath reaches a socket in a deep folder through a link to that folder.
func viaShortPath[T any](path string, use func(string) (T, error)) (result T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return result, err
	}
	temp, err := os.MkdirTemp("/tmp", "trailgate") // TMPDIR may be deep too
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(temp)
	if err := os.Symlink(folder, filepath.Join(temp, "d")); err != nil {
		return result, err
	}
	return use(filepath.Join(temp, "d", filepath.Base(path)))
}

// Serve answers requests until stop is called. The caller holds the name's lock.
func Serve(h home.Home, name string, answer func(Request) (Reply, error)) (stop func(), err error) {
	path := socketPath(h, name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := viaShortPath(path, func(path string) (net.Listener, error) { return net.Listen("unix", path) })
	if err != nil {
		return nil, fmt.Errorf("the control socket: %w", err)
	}
	var serving sync.WaitGroup
	stop = func() {
		_, _ = listener.Close(), os.Remove(path) // one that stays is replaced by the next process
		serving.Wait()
	}
	if err := os.Chmod(path, 0o600); err != nil {
		stop()
		return nil, err
	}
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors, for now
				time.Sleep(100 * time.Millisecond)
			default:
				serving.Go(func() { serve(conn, answer) })
			}
		}
	})
	return stop, nil
}

// Patience is how long each side waits for the other.
const Patience = 5 * time.Second

func serve(conn net.Conn, answer func(Request) (Reply, error)) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Patience))
	var request Request
	if json.NewDecoder(io.LimitReader(conn, 1<<20)).Decode(&request) != nil {
		return
	}
	reply, err := answer(request)
	if err != nil {
		reply.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(reply) // the asker notices
}

// ErrSilent means that no process answered.
var ErrSilent = errors.New("the process does not answer")

// Ask sends a request to the process that runs under a name.
func Ask(ctx context.Context, h home.Home, name string, request Request) (reply Reply, err error) {
	conn, err := viaShortPath(socketPath(h, name), func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) })
	if err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(Patience))
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err = json.NewEncoder(conn).Encode(request); err == nil {
			err = json.NewDecoder(conn).Decode(&reply)
		}
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply, ctx.Err()
	case err != nil:
		return reply, fmt.Errorf("%w (%w)", ErrSilent, err)
	case reply.Error != "":
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
