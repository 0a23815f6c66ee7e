package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Follower is what is known of a Replicat. One that has finished its work has neither CatchUp nor Doubt.
type Follower struct {
	// CatchUp waits until it has applied all that the source has committed. If it is nil, Doubt says why, and what to do.
	CatchUp func(context.Context) error
	Doubt   string
	// Unrelated is set if it applies the changes of another source.
	Unrelated bool
	// Maps is set if it, or its Extract, does more than copy tables to their own names.
	Maps bool
}

// writer is a Replicat that writes to some of the compared tables.
type writer struct {
	Follower
	checkpoint.Row
}

// writesTo goes by the patterns in the checkpoint.
func (w *writer) writesTo(p *pairing) bool {
	return slices.ContainsFunc(w.Targets, func(text string) bool {
		pattern, err := paramfile.ParsePattern(text)
		return err != nil || slices.ContainsFunc(p.kin, func(name trail.Name) bool { return pattern.Match(name.Schema, name.Table) })
	})
}

// writers are all that may carry the source's changes to the target.
type writers struct {
	all []*writer
	// following can be waited for. If watching is set there are, or may be, others.
	following []*writer
	watching  bool
	doubts    []string
}

func (ws *writers) none() bool { return len(ws.following) == 0 && !ws.watching }

func (c *comparison) findWriters(ctx context.Context, w *worker, pairings []*pairing) (*writers, error) {
	from, err := w.standing(ctx, atSource)
	if err != nil {
		return nil, err
	}
	to, err := w.standing(ctx, atTarget)
	if err != nil {
		return nil, err
	}
	if c.Repair && !c.Force && c.Replicat == nil && to.slots && len(from.checkpoints) > 0 && len(to.checkpoints) == 0 {
		return nil, fmt.Errorf("--from is the target of Replicat %s, and --to has a replication slot: are they the wrong way round? If not, add --force", from.checkpoints[0].Group)
	}
	ws, slots := &writers{}, from.slots
	for _, one := range c.replicats(ctx, to.checkpoints, pairings) {
		switch ws.all = append(ws.all, one); {
		case one.Maps && c.Replicat == nil && c.Repair:
			return nil, fmt.Errorf("Replicat %s renames, changes or filters what it applies here, and a repair by name would undo that: add --replicat %[1]s, in place of --from and --to", one.Group)
		case one.CatchUp != nil:
			ws.following = append(ws.following, one)
		case one.Doubt != "" && (slots || c.isOwn(one)):
			ws.doubts = append(ws.doubts, one.Doubt)
		}
		if one.Maps && c.Replicat == nil {
			c.Log.Warn(fmt.Sprintf("Replicat %s renames, changes or filters what it applies here: --replicat %[1]s compares through its mapping", one.Group))
		}
	}
	if to.hidden && slots {
		ws.doubts = append(ws.doubts, "the target has a checkpoint table that the role may not read, so its Replicats are not known: grant SELECT on it")
	}
	// A slot may also serve a subscription, or another product.
	ws.watching = len(ws.doubts) > 0 || slots && len(ws.following) == 0
	if len(ws.doubts) > 0 && c.Repair && !c.Force {
		return nil, fmt.Errorf("a repair could collide with changes that are yet to be applied, since %s. If none are, FORCE or --force repairs all the same", ws.doubts[0])
	}
	for i, doubt := range ws.doubts {
		ws.doubts[i] = "changes that are yet to be applied may show as differences, since " + doubt
	}
	return ws, nil
}

// standing is a database's part in replication.
type standing struct {
	slots bool
	// checkpoints are those of groups, and not of replays. With hidden, the role cannot read them all.
	checkpoints []checkpoint.Row
	hidden      bool
}

func (w *worker) standing(ctx context.Context, at side) (s standing, err error) {
	err = w.on(ctx, at, func(conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())`).Scan(&s.slots)
		if err != nil {
			return err
		}
		readable, err := catalog.CheckpointTables(ctx, conn)
		if err != nil {
			return err
		}
		all, err := catalog.Relations(ctx, conn)
		if s.hidden = slices.ContainsFunc(all, func(r catalog.Relation) bool { return r.Checkpoints && !slices.Contains(readable, r.Name) }); err == nil {
			s.checkpoints, err = checkpoint.All(ctx, conn)
		}
		return err
	})
	s.checkpoints = slices.DeleteFunc(s.checkpoints, func(r checkpoint.Row) bool { return !syntax.IsGroupName(r.Group) })
	return s, err
}

func (c *comparison) isOwn(w *writer) bool { return c.Replicat != nil && w.Group == c.Replicat.Group }

// replicats counts in the comparison's own though it has never run.
func (c *comparison) replicats(ctx context.Context, rows []checkpoint.Row, pairings []*pairing) (all []*writer) {
	if c.Replicat != nil && !slices.ContainsFunc(rows, func(r checkpoint.Row) bool { return r.Group == c.Replicat.Group }) {
		rows = append(rows, checkpoint.Row{Group: c.Replicat.Group})
	}
	for _, row := range rows {
		w := &writer{Row: row}
		known := slices.ContainsFunc(all, func(other *writer) bool { return other.Group == row.Group })
		if known || !c.isOwn(w) && !slices.ContainsFunc(pairings, w.writesTo) {
			continue
		}
		if w.Follower = c.Follow(ctx, row.Group); w.CatchUp != nil || w.Doubt != "" || w.Unrelated || w.Maps && c.Replicat == nil {
			all = append(all, w)
		}
	}
	return all
}

// otherWriter returns a Replicat whose rows a table may hold beside the source's, or "".
func (j *job) otherWriter() string {
	var others []*writer
	for _, w := range j.writers.all {
		if w.writesTo(j.pairing) && !j.isOwn(w) && (j.Replicat != nil || w.CatchUp == nil) {
			others = append(others, w)
		}
	}
	// A sole Replicat is taken to be the source's own, unless it is known not to be.
	if len(others) == 0 || j.Replicat == nil && len(j.writers.all) == 1 && !others[0].Unrelated {
		return ""
	}
	return others[0].Group
}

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
	var now time.Time
	var end uint64
	err := w.on(ctx, atSource, func(conn *pgx.Conn) error {
		if session.VersionOf(conn).IsYugabyte() {
			return conn.QueryRow(ctx, `SELECT now()`).Scan(&now)
		}
		return conn.QueryRow(ctx, `SELECT now(), CASE WHEN pg_is_in_recovery() THEN 0 ELSE pg_current_wal_flush_lsn() - '0/0' END`).Scan(&now, &end)
	})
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
