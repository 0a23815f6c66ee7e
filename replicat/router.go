package replicat

import (
	"context"
	"slices"

	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// router turns source changes into changes to target tables.
type router struct {
	scope       scope
	env         *mapping.Env
	destination destination
	live        *live.Process
	shards      *shards // nil unless it applies to a database
	fans        map[*trail.Table]*fan
	// asks is set if some statement has look-ups.
	asks    bool
	outputs []mapping.Output
	// monetary is the lc_monetary of each side, if both are known.
	monetary struct{ source, target string }
}

func newRouter(s scope, env *mapping.Env, d destination, p *live.Process) *router {
	return &router{scope: s, env: env, destination: d, live: p, fans: map[*trail.Table]*fan{}, asks: s.any(func(o *rule.Options) bool { return len(o.Lookups) > 0 })}
}

// atChange is a fault, found by Trailgate itself, at one of a batch's changes.
type atChange struct {
	index int
	err   error
}

func (e *atChange) Error() string { return e.err.Error() }
func (e *atChange) Unwrap() error { return e.err }

// knows reports whether the batch can be routed without asking the destination.
func (r *router) knows(b *batch) bool {
	return !b.directs && !slices.ContainsFunc(b.changes, func(c change) bool { return r.fans[c.table] == nil })
}

// nextAsking returns the first of b.changes[start:end] that may have look-ups, or end.
func (r *router) nextAsking(b *batch, start, end int) int {
	for ; r.asks && start < end; start++ {
		f := r.fans[b.changes[start].table]
		if f == nil || slices.ContainsFunc(f.branches, func(b *mapping.Branch) bool { return len(b.Rule.Options.Lookups) > 0 }) {
			return start
		}
	}
	return end
}

// begin takes back what earlier calls for the batch have returned.
func (r *router) begin(b *batch) {
	clear(b.draft.routed)
	b.draft.memory.Reset()
	b.draft.routed, b.draft.events = b.draft.routed[:0], nil
}

// route returns b.changes[start:end] as changes to target tables. They are
// valid until the next call for that batch.
func (r *router) route(ctx context.Context, b *batch, start, end int) ([]plan.Change, error) {
	r.begin(b)
	b.draft.routed = slices.Grow(b.draft.routed, end-start)
	for i := start; i < end; i++ {
		if err := r.routeChange(ctx, b, i); err != nil {
			return nil, &atChange{index: i, err: err}
		}
	}
	return b.draft.routed, nil
}

func (r *router) routeChange(ctx context.Context, b *batch, index int) error {
	c, d := &b.changes[index], &b.draft
	if c.op == trail.OpTruncate {
		truncate, err := r.routeTruncate(ctx, c)
		if err == nil && len(truncate.Tables) > 0 {
			d.routed = append(d.routed, plan.Change{Op: c.op, Truncate: truncate, Index: index})
		}
		return err
	}
	f, err := r.fanOf(ctx, c.table)
	if err != nil {
		return err
	}
	if f.plain {
		for _, route := range f.routes {
			d.routed = append(d.routed, plan.Change{Op: c.op, Route: route, Old: c.old, New: c.new, Index: index})
		}
		return nil
	}
	r.turnTo(b, index, nil)
	if r.outputs, err = r.env.Map(ctx, f.branches, r.outputs[:0]); err != nil {
		return err
	}
	for i := range r.outputs {
		out := &r.outputs[i]
		if out.Err != nil {
			return out.Err
		}
		if out.Events != 0 {
			d.events = append(d.events, f.eventOf(b, index, out))
		}
		if out.Op != 0 {
			d.routed = append(d.routed, f.changeOf(index, out))
		}
	}
	return nil
}

// turnTo makes a change the one that mappings work on.
func (r *router) turnTo(b *batch, index int, failure *mapping.Error) {
	r.env.Memory, r.env.Row = &b.draft.memory, b.row(index)
	r.env.Row.Failure = failure
}

func (f *fan) changeOf(index int, out *mapping.Output) plan.Change {
	return plan.Change{Op: out.Op, Route: f.routes[out.Branch], Old: out.Old, New: out.New, Index: index}
}

func (f *fan) eventOf(b *batch, index int, out *mapping.Output) note {
	c := &b.changes[index]
	return note{index: index, event: report.Event{Actions: out.Events, Statement: f.branches[out.Branch].Rule.Where, Change: mapping.Describe(c.table, c.op, c.old, c.new)}}
}
