package ops

import (
	"errors"
	"net"
	"testing"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
)

func TestAProcessThatEndsOverARequestIsNotRunning(t *testing.T) {
	for name, read := range map[string]int{"unread": 0, "partly read": 1, "read": 4096} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir()) // a socket's path must be short
			a := Admin{Home: "."}
			_, unlock, err := a.Home.Lock(t.Context(), home.Manager)
			must(t, err)
			must(t, a.Home.Announce(home.Manager))
			listener, err := net.Listen("unix", "dirpcs/"+home.Manager+".sock")
			must(t, err)
			go func() {
				defer unlock()
				defer listener.Close()
				if conn, err := listener.Accept(); err == nil {
					_, _ = conn.Read(make([]byte, read))
					_ = conn.Close()
				}
			}()
			if _, err := a.Send(t.Context(), Manager, control.Request{Verb: control.GetStatus}); !errors.Is(err, ErrNotRunning) {
				t.Errorf("got %v", err)
			}
		})
	}
}
