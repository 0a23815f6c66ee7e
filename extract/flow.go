package extract

import (
	"context"
	"errors"
	"time"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// idleCheckpointTicks keeps INFO ALL current while nothing moves.
const idleCheckpointTicks = 5

// flow hands each record to take, and nil for each pause.
func (c *capture) flow(ctx context.Context, stream source.Stream, take func(*trail.Record) error) error {
	c.live.Ready()
	defer c.live.Gate.Leave()
	if err := c.yield(ctx, stream); err != nil {
		return err
	}
	// By then the stream shows whether it is behind, and may have yet to tell of a sequence.
	c.nextTick, c.sampler.next, c.nextBeat = time.Now().Add(time.Second), time.Now().Add(2*time.Second), time.Now().Add(2*time.Second)
	for n, paused := 0, true; ; n++ {
		rec, err := c.loader.next(ctx, stream, paused)
		if spoiled, is := errors.AsType[*source.Spoiled](err); is {
			if paused, err = false, c.loader.excuse(spoiled); err == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		if err := take(rec); err != nil {
			return err
		}
		if paused = rec == nil; !c.end.IsZero() && (paused || rec.Op.Ends()) && c.loader.pending.none() {
			if done, err := stream.Passed(ctx, c.end); err != nil {
				return err
			} else if done {
				return c.sampleLast(ctx, stream)
			}
		}
		// The clock costs as much as a row.
		if rec == nil || n%64 == 0 || c.live.Params().Running.Paced() {
			if err := c.attend(ctx, stream, rec == nil); err != nil {
				return err
			}
		}
	}
}

// attend does what is due by the clock, or was asked for.
func (c *capture) attend(ctx context.Context, stream source.Stream, paused bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.live.RollOverAsked() {
		if err := c.act(ctx, rule.Rollover|rule.Checkpoint, stream); err != nil {
			return err
		}
	}
	atEOF := paused && !stream.CatchingUp() && stream.Lag() < time.Second
	if c.tell(atEOF); atEOF && time.Now().After(c.sampler.next) {
		if err := c.sample(ctx, stream); err != nil {
			return err
		}
	}
	if err := c.beat(stream); err != nil {
		return err
	}
	if err := c.yield(ctx, stream); err != nil {
		return err
	}
	if now := time.Now(); now.After(c.nextTick) {
		c.nextTick = now.Add(time.Second)
		return c.tick(ctx, stream)
	}
	return nil
}

func (c *capture) tell(atEOF bool) {
	load := c.loader.status()
	c.live.Update(func(s *control.Status) {
		s.Load = load
		s.Position, s.AtEOF, s.LagSeconds, s.Transactions = c.position, atEOF && load == nil, max(c.lag, 0).Seconds(), c.sorter.transactions
	})
}

func (c *capture) steady() bool { return c.live.Gate.Closed() || c.live.Params().Running.Paced() }

// yield waits while the group is suspended. The stream's status goes on, so the source keeps the connection.
func (c *capture) yield(ctx context.Context, stream source.Stream) error {
	if stream.CatchingUp() && c.live.Params().Running.Paced() {
		return source.ErrReconnect
	}
	for !c.live.Gate.TryEnter() {
		if stream.CatchingUp() {
			return source.ErrReconnect
		}
		if err := c.checkpoint(stream); err != nil {
			return err
		}
		c.tell(false)
		if err := c.live.Gate.Enter(ctx); err != nil {
			return err
		}
	}
	return nil
}

// write lets readers see, in a pause, what has arrived.
func (c *capture) write(ctx context.Context, rec *trail.Record, stream source.Stream) error {
	switch end := c.params.Running.End; {
	case rec == nil:
		c.position = stream.Position()
		return c.trails.each((*output).Flush)
	case !rec.Op.Ends():
		return c.change(ctx, rec, stream)
	case rec.Op == trail.OpAbandon:
		c.position = stream.Position()
		return c.abandon()
	case !end.IsZero() && !rec.Commit.Time.Before(end):
		return errStop
	}
	if c.sorter.events&rule.IgnoreTransaction != 0 {
		c.loader.abandon()
	} else if err := c.loader.commit(rec.Commit, stream); err != nil {
		return err
	}
	events, err := c.sorter.commit(rec)
	if err != nil {
		return err
	}
	c.position, c.lag = stream.Position(), stream.Lag()
	c.noteCommit(rec.Commit)
	if c.checkpointIsDue() {
		events |= rule.Checkpoint
	}
	return c.act(ctx, events, stream)
}

func (c *capture) change(ctx context.Context, rec *trail.Record, stream source.Stream) error {
	l := c.loader
	l.open = true
	if isMark, err := c.noteMaker(rec, stream); isMark {
		return err
	}
	if rec.Table != nil && !mapping.IsOwn(rec.Table.Name) && c.sorter.passesOver(rec.Table) {
		return nil
	}
	if err := c.live.Pace(ctx, rec); err != nil {
		return err
	}
	if c.live.Orders().Tracing() {
		place := stream.Place()
		c.live.Trace(live.Change{XID: place.XID, Op: rec.Op, Table: rec.Table, Truncate: rec.Truncate, Position: place.ID, Time: place.Time})
	}
	switch {
	case rec.Op == trail.OpTruncate:
		for _, table := range rec.Truncate.Tables {
			l.disturb(l.present().keyNamed(table.Name))
		}
		clear(c.sampler.written) // the target's may be restarted too
	case rec.Op == trail.OpSchema || rec.Table.Name == ddl.Definitions && stream.FollowsSchema():
		clear(c.sampler.written) // or made anew
		return l.redefine(ctx, rec, stream)
	case rec.Table.Name == heartbeat.Seed:
	default:
		if kept, err := l.keeps(rec, stream); kept {
			return err
		}
		if c.params.DDL.Mapped && !stream.FollowsSchema() {
			if err := l.observe(ctx, rec.Table, stream); err != nil {
				return err
			}
		}
	}
	return c.sorter.change(ctx, rec)
}

// act does what a transaction's events ask for after it.
func (c *capture) act(ctx context.Context, events rule.Events, stream source.Stream) error {
	if events&rule.Rollover != 0 {
		if err := c.trails.each((*output).RollOver); err != nil {
			return err
		}
	}
	switch {
	case events&rule.Stop != 0:
		return errStop
	case events&rule.Suspend != 0:
		c.live.Gate.Close()
		return c.yield(ctx, stream)
	case events&rule.Checkpoint != 0:
		return c.checkpoint(stream)
	}
	return nil
}

func (c *capture) checkpointIsDue() bool {
	n := c.live.Params().Running.CheckpointRecords
	return n > 0 && c.sorter.changes-c.changesSaved >= int64(n)
}

func (c *capture) noteCommit(commit *trail.Commit) {
	if commit.Time.After(c.saved.Committed) {
		c.saved.Committed = commit.Time.UTC()
	}
}

// tick comes every second. Its checkpoint is the group commit: one fsync serves all that arrived since the last.
func (c *capture) tick(ctx context.Context, stream source.Stream) (err error) {
	c.counter.Note(c.sorter.changes)
	if c.home.Reloads().Has(c.group) { // the next connection publishes them
		return source.ErrReconnect
	}
	// On an idle source, no later transaction comes to end the run.
	if end := c.params.Running.End; !end.IsZero() && c.end.IsZero() && stream.Heard().After(end) {
		if c.end, err = stream.End(ctx); err != nil {
			return err
		}
	}
	if c.ticks++; c.ticks < c.live.Params().Running.CheckpointSeconds || c.position == c.saved.Position && !c.loader.unsaved && c.loader.round == nil && c.ticks < idleCheckpointTicks {
		return nil
	}
	return c.checkpoint(stream)
}
