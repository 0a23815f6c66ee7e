package logical

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
)

const statusInterval = 250 * time.Millisecond

// status tells the server what is durable. It has a timer of its own, so that
// a slow disk or a long transaction never looks like a dead client, and it is
// the connection's only writer.
type status struct {
	stop context.CancelFunc
	done chan struct{}
}

func startStatus(conn *pgconn.PgConn, confirmed *atomic.Uint64) *status {
	ctx, stop := context.WithCancel(context.Background())
	s := &status{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for last := false; !last; {
			select {
			case <-time.After(statusInterval):
			case <-ctx.Done():
				last = true
			}
			// The replies show that the link is alive, and how far an idle
			// log reaches. A failure is the reading side's to notice.
			_ = pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{
				WALWritePosition: pglogrepl.LSN(confirmed.Load()), ReplyRequested: true,
			})
		}
	}()
	return s
}

// finish sends a last status.
func (s *status) finish() {
	s.stop()
	<-s.done
}
