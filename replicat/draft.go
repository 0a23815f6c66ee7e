package replicat

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// keepOrderFor is how long a table stays unfolded once its changes have
// failed together, and passed apart.
const keepOrderFor = time.Minute

// draft is a batch's plan, and the memory for making it.
type draft struct {
	routed []plan.Change
	memory mapping.Memory
	// events are those that the routed changes set off.
	events  []note
	counts  []stats.Entry
	planner plan.Planner
	// steps plan the whole batch, if they are not nil and the drafter is still at version.
	steps   []plan.Step
	version int
}

// drafter plans batches. The feed has it plan each one while the one before is
// running, so that the target does not wait.
type drafter struct {
	live *live.Process

	mu        sync.Mutex
	router    *router
	keepOrder map[trail.Name]bool
	refoldAt  time.Time
	version   int // rises whenever earlier drafts become stale
}

// drafted returns the whole batch's plan, and the version that it holds for. It
// returns none if making it needs the target's connection, which may be busy.
func (d *drafter) drafted(ctx context.Context, b *batch) ([]plan.Step, int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if b.draft.version != d.version {
		b.draft.steps, b.draft.version = nil, d.version
	}
	if b.draft.steps == nil && !d.router.asks && d.router.knows(b) {
		b.draft.steps, _ = d.plan(ctx, b, 0, len(b.changes)) // the applier meets the same fault
	}
	return b.draft.steps, d.version
}

// steps returns the plan for b.changes[start:end], which is valid until the
// next call for that batch.
func (d *drafter) steps(ctx context.Context, b *batch, start, end int) ([]plan.Step, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	steps := b.draft.steps
	if b.draft.steps = nil; steps != nil && b.draft.version == d.version && end-start == len(b.changes) {
		return steps, nil
	}
	return d.plan(ctx, b, start, end)
}

func (d *drafter) plan(ctx context.Context, b *batch, start, end int) ([]plan.Step, error) {
	changes, err := d.router.route(ctx, b, start, end)
	if err != nil {
		return nil, err
	}
	b.draft.counts = countRouted(b.draft.counts[:0], changes)
	options := &d.live.Params().Apply
	if options.NoBatchSQL || end-start == 1 {
		return plan.InOrder(changes), nil
	}
	if time.Now().After(d.refoldAt) {
		clear(d.keepOrder)
	}
	p := &b.draft.planner
	p.FoldLimit, p.StepLimit, p.KeepOrder = options.OpsPerQueue, options.OpsPerBatch, d.keepOrder
	return p.Fold(changes), nil
}

// routing gives work the router to itself, and makes the batch's plan stale.
func (d *drafter) routing(b *batch, work func(*router) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	b.draft.steps = nil
	return work(d.router)
}

// stopFolding keeps a target table's changes in order for a while.
func (d *drafter) stopFolding(root trail.Name) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keepOrder[root], d.refoldAt = true, time.Now().Add(keepOrderFor)
	d.version++
}

// forget drops what is known of the target's tables.
func (d *drafter) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.router.fans)
	d.version++
}

// firstTarget is where a table's changes are counted if they reach no target.
func (d *drafter) firstTarget(table *trail.Table) trail.Name {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f := d.router.fans[table]; f != nil && len(f.branches) > 0 {
		return cmp.Or(f.branches[0].Target, table.Name)
	}
	return d.router.scope.firstTarget(table)
}

func (d *drafter) nextAsking(b *batch, start, end int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.router.nextAsking(b, start, end)
}

// savepoint is mapping.Env's. Where there are look-ups, nothing is drafted ahead.
func (d *drafter) savepoint() (rollBack func()) {
	if !d.router.asks {
		return func() {}
	}
	return d.router.env.Savepoint()
}
