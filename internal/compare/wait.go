package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
)

var errPipeline = errors.New("waiting for the changes in flight")

func (ws *writers) catchUp(ctx context.Context) error {
	for _, w := range ws.following {
		if err := w.CatchUp(ctx); err != nil {
			return fmt.Errorf("%w: %w", errPipeline, err)
		}
	}
	return nil
}

// await waits until the target has all that the source has committed, as far as that can be told.
func (ws *writers) await(ctx context.Context, w *worker) error {
	if err := ws.catchUp(ctx); err != nil || !ws.watching {
		return err
	}
	return ws.watch(ctx, w)
}

// Where only the databases can be asked, a pipeline counts as drained after so long without a
// move. A slot's reader that is behind gets longer, since it may be deep in one transaction.
const (
	stillFor       = 2 * time.Second
	readerStillFor = 15 * time.Second
)

// watch waits until each checkpoint has passed the present, or nothing moves any more.
func (ws *writers) watch(ctx context.Context, w *worker) error {
	now, end, err := w.present(ctx)
	var last motion
	for since := time.Now(); err == nil; err = retry.Pause(ctx, 100*time.Millisecond) {
		m, err := ws.motion(ctx, w, now, end)
		if m != last || m.applying {
			last, since = m, time.Now()
		}
		if still := time.Since(since); err != nil || m.passed || still > readerStillFor || still > stillFor && m.readers == "" {
			return err
		}
	}
	return err
}

// present has no end if the source cannot tell whether that has been read.
func (w *worker) present(ctx context.Context) (now time.Time, end uint64, err error) {
	if w.address != nil {
		err = w.onMySQL(ctx, func(conn *mysql.Conn) error { now = conn.Now(); return nil })
		return now, 0, err
	}
	err = w.on(ctx, atSource, func(conn *pgx.Conn) error {
		if session.VersionOf(conn).IsYugabyte() {
			return conn.QueryRow(ctx, `SELECT now()`).Scan(&now)
		}
		return conn.QueryRow(ctx, `SELECT now(), CASE WHEN pg_is_in_recovery() THEN 0 ELSE pg_current_wal_flush_lsn() - '0/0' END`).Scan(&now, &end)
	})
	return now, end, err
}

// motion is where the readers of the source and the writers of the target are, of those that are still behind.
type motion struct {
	readers, checkpoints string
	applying, passed     bool
}

func (ws *writers) motion(ctx context.Context, w *worker, now time.Time, end uint64) (m motion, err error) {
	err = w.on(ctx, atTarget, func(conn *pgx.Conn) error {
		watched := slices.DeleteFunc(slices.Clone(ws.all), func(one *writer) bool { return one.Doubt == "" || one.Unrelated || one.Table.Table == "" })
		m.passed = len(watched) > 0
		for _, one := range watched {
			var position string
			var passed, applying bool
			// While a transaction has updated the row and not ended, the row's xmax names it, and it holds a lock on that number.
			open := `EXISTS (SELECT FROM pg_locks l WHERE l.transactionid = c.xmax AND l.granted)`
			if session.VersionOf(conn).IsYugabyte() {
				open = "false"
			}
			err := conn.QueryRow(ctx, `SELECT coalesce(max(commit_position || partial_changes), ''), coalesce(bool_or(commit_time > $2), false), coalesce(bool_or(`+open+`), false)
				FROM `+session.Table(one.Table)+` c WHERE group_name = $1`, one.Group, now).Scan(&position, &passed, &applying)
			if err != nil {
				return err
			}
			if !passed {
				m.passed, m.checkpoints, m.applying = false, m.checkpoints+position, m.applying || applying
			}
		}
		return nil
	})
	if err != nil || end == 0 {
		return m, err
	}
	err = w.on(ctx, atSource, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(string_agg(confirmed_flush_lsn::text, ' ' ORDER BY slot_name), '') FROM pg_replication_slots
			WHERE database = current_database() AND active AND confirmed_flush_lsn - '0/0' < $1`, end).Scan(&m.readers)
	})
	return m, err
}
