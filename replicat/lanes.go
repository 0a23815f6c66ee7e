package replicat

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
)

// lanesFor is zero if batches are to go one at a time.
func (j *job) lanesFor(target *postgres.Target) int {
	o := j.live.Params().Apply
	n := cmp.Or(o.Parallelism, target.DefaultLanes())
	if n == 1 || o.NoBatchSQL {
		return 0
	}
	if j.scope.any(func(o *rule.Options) bool { return len(o.Lookups) > 0 }) {
		if o.Parallelism > 0 {
			j.env.WarnOnce("APPLY_PARALLELISM has no effect: a look-up with SQLEXEC must see all changes before its own")
		}
		return 0
	}
	return n
}

// openLanes returns none if it cannot have them all: the work can be done without.
func (j *job) openLanes(ctx context.Context, lead *postgres.Target, n int) []*lane {
	lanes := make([]*lane, n)
	var all errgroup.Group
	for i := range lanes {
		all.Go(func() error {
			target, err := j.connect(ctx)
			if err != nil {
				return err
			}
			lanes[i] = &lane{target: target}
			if err := target.Follow(ctx, lead, i+1); err != nil {
				return err
			}
			return target.Tag(ctx, j.running.Loops.Tag, j.group)
		})
	}
	err := all.Wait()
	if err == nil {
		return lanes
	}
	if closeLanes(lanes); ctx.Err() == nil {
		j.log.Warn("applying over one connection, as under APPLY_PARALLELISM 1", "cause", err)
	}
	return nil
}

func closeLanes(lanes []*lane) {
	for _, l := range lanes {
		if l != nil {
			l.target.Close()
		}
	}
}
