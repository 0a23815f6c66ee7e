package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// mover changes the checkpoint of a stopped group.
type mover struct {
	*job
	group  *group
	target keeper
	own    checkpoint.Row
}

func move(ctx context.Context, opts Options, work func(*mover) error) error {
	g, unlock, err := claim(ctx, opts)
	if err != nil {
		return err
	}
	defer unlock()
	params, err := g.home.Params(paramfile.Replicat, g.name)
	if err == nil {
		err = home.Adopt(params, orNull(nil)) // the start that follows tells of its notices
	}
	if err != nil {
		return err
	}
	m := &mover{group: g}
	if m.job, err = g.job(ctx, live.Detached(params, opts.Log)); err != nil {
		return err
	}
	info, err := m.describe(ctx)
	if errors.Is(err, trail.ErrEnd) {
		return errors.New("the trail holds no transaction from where the Replicat is to begin")
	}
	if err != nil {
		return err
	}
	if m.toKafka() {
		return m.onKafka(ctx, info, work)
	}
	return m.onDatabase(ctx, info, work)
}

func (m *mover) onDatabase(ctx context.Context, info trail.Info, work func(*mover) error) error {
	target, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer target.Close()
	if m.own, err = m.resume(ctx, target, info); err != nil {
		return err
	}
	m.target = target
	return work(m)
}

func (m *mover) onKafka(ctx context.Context, info trail.Info, work func(*mover) error) error {
	cluster, err := m.connectKafka(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	producer, err := m.resumeKafka(ctx, cluster, info)
	if err != nil {
		return err
	}
	defer producer.Close()
	m.target, m.own = producer, producer.Checkpoint()
	return work(m)
}

// Skip leaves out a stopped Replicat's next transaction, for good, and writes its
// changes to the discard file. It first tells approve what that would lose, and
// changes nothing if that fails.
func Skip(ctx context.Context, opts Options, approve func(loss string) error) error {
	return move(ctx, opts, func(m *mover) error {
		changes, first := 0, ""
		mark, err := m.nextTransaction(ctx, func(table *trail.Table, rec *trail.Record) error {
			if changes++; changes == 1 {
				first = mapping.Describe(table, rec.Op, rec.Old, rec.New)
			}
			return nil
		})
		if err != nil {
			return err
		}
		m.running.Discards.Purge = false
		discards, err := report.OpenDiscards(m.group.home, m.group.name, m.running.Discards, m.log)
		if err != nil {
			return err
		}
		defer discards.Close()
		err = approve(fmt.Sprintf("Transaction %s, committed %s, will never be applied. Its %d changes go to %s. The first is %s.",
			mark.Commit.ID, mark.Commit.Time.Local().Format(time.DateTime), changes, discards, first))
		if err != nil {
			return err
		}
		return m.discard(ctx, mark, discards)
	})
}

func (m *mover) discard(ctx context.Context, mark *checkpoint.Mark, discards *report.Discards) error {
	counts := map[*trail.Table]int64{}
	_, err := m.nextTransaction(ctx, func(table *trail.Table, rec *trail.Record) error {
		counts[table]++
		row := mapping.Row{Op: rec.Op, Old: rec.Old, New: rec.New, Commit: &mark.Commit, Position: rec.Position}
		return discards.Write(report.Entry{Table: table, Row: row, Cause: "SKIPTRANSACTION"})
	})
	if err != nil {
		return err
	}
	for table, n := range counts {
		m.group.saved.Skipped = append(m.group.saved.Skipped, home.Skipped{Table: table.Name, Target: m.scope.firstTarget(table), Changes: n})
	}
	if err := errors.Join(discards.Sync(), m.group.save()); err != nil {
		return err
	}
	mark.Skipped = []string{mark.Commit.ID.String()}
	return m.target.Pass(ctx, mark)
}

// nextTransaction visits the changes that are left of the first transaction that has any for the group.
func (m *mover) nextTransaction(ctx context.Context, visit func(*trail.Table, *trail.Record) error) (*checkpoint.Mark, error) {
	r := trail.NewReader(m.files, trail.After(m.startFrom(m.own)))
	defer r.Close()
	var commit *trail.Commit // nil in a transaction that is abandoned
	for read, done, visited := 0, m.partlyDone(m.own), false; ctx.Err() == nil; {
		rec, err := r.Next()
		if err == nil && read == 0 && !rec.Op.Ends() {
			commit, err = r.Peek()
		}
		switch {
		case errors.Is(err, trail.ErrEnd):
			return nil, errors.New("the trail holds no transaction that the Replicat has yet to apply, so there is none to skip")
		case err != nil:
			return nil, err
		case rec.Op == trail.OpCommit && visited:
			return &checkpoint.Mark{Commit: *rec.Commit, Position: rec.Position}, nil
		case rec.Op == trail.OpCommit:
			read, done = 0, 0
		case rec.Op == trail.OpAbandon:
			read = 0
		default:
			tables := []*trail.Table{rec.Table}
			if rec.Op == trail.OpTruncate {
				tables = rec.Truncate.Tables
			}
			i := slices.IndexFunc(tables, m.filter.wants)
			if read++; commit == nil || read <= done || i < 0 {
				continue
			}
			if visited, err = true, visit(tables[i], rec); err != nil {
				return nil, err
			}
		}
	}
	return nil, ctx.Err()
}

// Rewind moves a stopped Replicat's checkpoint back to where ALTER REPLICAT told
// it to begin, so that it applies again what followed. Approve is as for Skip.
func Rewind(ctx context.Context, opts Options, approve func(loss string) error) error {
	return move(ctx, opts, func(m *mover) error {
		if m.after.IsZero() || m.after.Compare(m.own.Position) >= 0 {
			m.log.Warn("NOFILTERDUPTRANSACTIONS has no effect: the Replicat has not been told to begin before its checkpoint")
			return nil
		}
		if _, err := m.files.FirstNeeded(m.after); err != nil {
			return err
		}
		err := approve(fmt.Sprintf("The transactions after %s, up to %s, will be applied a second time. Unless the target has lost them, rows are doubled, set back, or rejected.", m.after, m.own.Position))
		if err != nil {
			return err
		}
		// The home first, since purging goes by it.
		saved := &m.group.saved
		saved.Position, saved.At, saved.Committed = m.after, trail.Position{}, time.Time{}
		if err := m.group.save(); err != nil {
			return err
		}
		return m.target.Pass(ctx, &checkpoint.Mark{Commit: trail.Commit{ID: m.after}})
	})
}
