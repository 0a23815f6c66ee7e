package replicat

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
)

// lanesWanted is zero if batches are to go one at a time.
func (j *job) lanesWanted() int {
	if o := j.live.Params().Apply; o.Parallelism > 1 && !o.NoBatchSQL {
		return o.Parallelism
	}
	return 0
}

// openLanes returns none where they cannot serve. The caller closes those that it gets.
func (j *job) openLanes(ctx context.Context, lead *postgres.Target) ([]*lane, error) {
	lanes := make([]*lane, j.lanesWanted())
	if len(lanes) > 0 && j.scope.any(func(o *rule.Options) bool { return len(o.Lookups) > 0 }) {
		j.env.WarnOnce("APPLY_PARALLELISM has no effect: a look-up with SQLEXEC must see all changes before its own")
		return nil, nil
	}
	var all errgroup.Group
	for i := range lanes {
		all.Go(func() error {
			target, err := j.connect(ctx)
			if err != nil {
				return err
			}
			lanes[i] = &lane{target: target}
			return target.Follow(ctx, lead, i+1)
		})
	}
	err := all.Wait()
	if err == nil {
		return lanes, nil
	}
	if closeLanes(lanes); errors.Is(err, postgres.ErrNoLanes) {
		j.env.WarnOnce("APPLY_PARALLELISM has no effect: " + err.Error())
		err = nil
	}
	return nil, err
}

func closeLanes(lanes []*lane) {
	for _, l := range lanes {
		if l != nil {
			l.target.Close()
		}
	}
}
