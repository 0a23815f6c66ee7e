package replicat

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
)

// longestRest is the most batches that go one at a time after a setback.
const longestRest = 63

// crew applies a backlog's consecutive batches side by side, each in a lane of
// its own. A batch first applies the rows that no uncommitted one touches. When
// all before it have committed, it applies the others and moves the checkpoint.
//
// A lane that waits for its turn may hold a lock that an earlier one needs, and
// the server cannot see that deadlock. So lanes wait for no lock long, and any
// fault in one rolls them all back. The applier, which does wait and which
// deals with faults, works only while no lane has a transaction.
type crew struct {
	applier *applier
	// applied follows each batch, with a connection that is free.
	applied func(*postgres.Target, *batch)
	// open makes the lanes, if there are to be any. It is nil once a backlog has called for them.
	open func() []*lane
	idle []*lane
	busy []*lane // in the order of their batches
	// rest is how many batches are yet to go alone, and setback what the last fault cost.
	rest, setback int
}

type lane struct {
	target    *postgres.Target
	version   int // the drafter's, when the target last forgot
	footprint plan.Footprint

	batch *batch
	begun time.Time
	late  []plan.Step
	// done is closed when the early part has run, and err is set.
	done chan struct{}
	err  error
}

func (c *crew) work(ctx context.Context, in inbox) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, l := range c.busy {
			<-l.done
		}
		closeLanes(append(c.idle, c.busy...))
	}()
	for err == nil {
		batches, turn := in.batches, (<-chan struct{})(nil)
		if len(c.busy) > 0 {
			if turn = c.busy[0].done; len(c.idle) == 0 {
				batches = nil
			}
		}
		select {
		case <-turn:
			err = c.finishFirst(ctx, in)
		case b, more := <-batches:
			if !more {
				return c.finishAll(ctx, in)
			}
			err = c.take(ctx, b, in)
		}
	}
	return err
}

func (c *crew) take(ctx context.Context, b *batch, in inbox) error {
	// Lanes cost round trips, so a Replicat that keeps up does without.
	// A batch is empty if what filled it was abandoned.
	behind := !b.piece && len(b.transactions) > 0 && (b.full || len(c.busy) > 0 && c.busy[len(c.busy)-1].batch.full)
	if behind && c.open != nil {
		c.idle, c.open = c.open(), nil
	}
	if behind && len(c.idle) > 0 && c.rest == 0 {
		if steps, version := c.applier.separable(ctx, b); steps != nil {
			c.begin(ctx, b, steps, version)
			return nil
		}
	}
	c.rest = max(c.rest-1, 0)
	err := c.finishAll(ctx, in)
	if err == nil {
		err = c.alone(ctx, b)
	}
	if err == nil {
		in.done(b)
	}
	return err
}

func (c *crew) alone(ctx context.Context, b *batch) error {
	err := c.applier.consume(ctx, b)
	if err == nil {
		c.applied(c.applier.target, b)
	}
	return err
}

func (c *crew) begin(ctx context.Context, b *batch, steps []plan.Step, version int) {
	l := c.idle[len(c.idle)-1]
	var earlier []*plan.Footprint
	for _, other := range c.busy {
		earlier = append(earlier, &other.footprint)
	}
	early, late := l.footprint.Split(steps, earlier)
	if l.version != version || l.target.Statements() > maxStatements {
		l.err = l.target.Forget(ctx)
	}
	l.batch, l.begun, l.late, l.version, l.done = b, time.Now(), late, version, make(chan struct{})
	c.idle, c.busy = c.idle[:len(c.idle)-1], append(c.busy, l)
	go func() {
		defer close(l.done)
		if l.err == nil {
			l.err = l.target.BeginEarly(ctx, early)
		}
	}()
}

func (c *crew) finishAll(ctx context.Context, in inbox) (err error) {
	for len(c.busy) > 0 && err == nil {
		err = c.finishFirst(ctx, in)
	}
	return err
}

func (c *crew) finishFirst(ctx context.Context, in inbox) error {
	l := c.busy[0]
	if <-l.done; l.err == nil {
		l.err = c.applier.finish(ctx, l.target, l.batch, l.late)
	}
	if l.err != nil {
		return c.fallBack(ctx, in, l.err)
	}
	l.batch.log(c.applier.live, l.begun, "beside", len(c.busy)-1)
	c.applied(l.target, l.batch)
	in.done(l.batch)
	c.idle, c.busy, c.setback = append(c.idle, l), c.busy[1:], max(c.setback-1, 0)
	if len(c.busy) == 0 {
		c.applier.live.Gate.Leave()
	}
	return nil
}

// fallBack takes back all that the lanes have begun, and has the applier do it again.
func (c *crew) fallBack(ctx context.Context, in inbox, cause error) error {
	undone := c.busy
	for _, l := range undone {
		<-l.done
		if err := l.target.Rollback(ctx); err != nil {
			return fmt.Errorf("%w: %w", session.ErrInterrupted, cmp.Or(l.err, err))
		}
		l.err = nil
	}
	c.idle, c.busy = append(c.idle, undone...), nil
	c.setback = min(2*c.setback+1, longestRest)
	c.rest, c.applier.ledger = c.setback, ledger{}
	c.applier.log.Info("applying batches again, one at a time", "batches", len(undone), "cause", cause)
	c.applier.live.Update(func(s *control.Status) { s.Fallbacks++ })
	for _, l := range undone {
		if err := c.alone(ctx, l.batch); err != nil {
			return err
		}
		in.done(l.batch)
	}
	return nil
}

// separable returns a batch's plan if it needs nothing of the applier but to be committed.
func (a *applier) separable(ctx context.Context, b *batch) (steps []plan.Step, version int) {
	if a.verdict.voids(&b.transactions[0].commit) || a.orders != a.live.Orders() {
		return nil, 0
	}
	steps, version = a.drafter.drafted(ctx, b)
	if len(b.draft.events) > 0 || !plan.Separable(steps) || !a.live.Gate.TryEnter() {
		return nil, 0
	}
	return steps, version
}

// finish applies the late part of a batch in the lane that has begun it, and commits.
func (a *applier) finish(ctx context.Context, lane *postgres.Target, b *batch, late []plan.Step) error {
	err := a.runSteps(ctx, lane, b, late)
	if err == nil {
		err = a.commit(ctx, lane, b, markOf(b.transactions))
	}
	if err == nil {
		b.trace(a.live)
		a.progress.committed(b.transactions, 0)
	}
	return err
}
