package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/growth"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// findEnd keeps a run that does not follow from chasing a trail that grows. If
// the files are damaged it finds no end, and the run meets the damage itself.
func (j *job) findEnd() {
	r := trail.NewReader(j.files, trail.After(beyondAll))
	defer r.Close()
	if _, err := r.Next(); errors.Is(err, trail.ErrEnd) {
		j.tail, j.bounds.end = r.Tail(), r.Tail().Last
	}
}

// describe waits, if the job follows, for the trail's first file and for the
// transaction that the group is to begin with, if that is known by its time.
func (j *job) describe(ctx context.Context) (trail.Info, error) {
	for nap := growth.ShortestNap; ; nap = min(2*nap, growth.LongestNap) {
		info, err := j.files.Describe()
		if nap == growth.ShortestNap && errors.Is(err, trail.ErrEnd) {
			j.log.Warn("the trail has no file yet", "trail", j.files)
		}
		if err == nil && !j.beginTime.IsZero() {
			var next trail.CommitID
			if next, err = home.FirstCommit(j.files, home.Start{Time: j.beginTime}.InTrail()); err == nil {
				j.after, j.beginTime = next.Previous(), time.Time{}
			}
			nap = time.Second // each look reads a file
		}
		if !errors.Is(err, trail.ErrEnd) || !j.follow {
			return info, err
		}
		j.live.Ready()
		j.progress.setAtEnd(true)
		if err := retry.Pause(ctx, nap); err != nil {
			return info, err
		}
	}
}

func (j *job) resume(ctx context.Context, target *postgres.Target, info trail.Info) (checkpoint.Row, error) {
	own := j.firstCheckpoint(info)
	if err := j.checkNotSource(ctx, target, info.Source); err != nil {
		return own, err
	}
	all, err := target.Checkpoints(ctx, j.table)
	if err == nil {
		err = j.admit(own, all)
	}
	if err == nil {
		own, err = target.Resume(ctx, own)
	}
	if err == nil {
		j.resumed(own)
	}
	return own, err
}

// firstCheckpoint is the job's until the target says otherwise.
func (j *job) firstCheckpoint(info trail.Info) checkpoint.Row {
	own := checkpoint.Row{Table: j.table, Group: j.group, Trail: info.ID}
	own.Sources, own.Targets = j.scope.patterns()
	return own
}

func (j *job) resumed(own checkpoint.Row) {
	j.progress.resumed(own)
	if j.follow {
		j.log.Info("applying", "trail", j.files, "after", j.startFrom(own), "checkpoint", j.table)
	}
}

func (j *job) startFrom(own checkpoint.Row) trail.CommitID {
	return slices.MaxFunc([]trail.CommitID{own.Position, j.after}, trail.CommitID.Compare)
}

// partlyDone returns how many changes of the first transaction are applied already.
func (j *job) partlyDone(own checkpoint.Row) int {
	if j.after.Compare(own.Position) > 0 {
		return 0
	}
	return own.Partial
}

// keeper is a target of either kind, as far as it keeps a checkpoint.
type keeper interface {
	Pass(context.Context, *checkpoint.Mark) error
}

// recordStart puts --after into the checkpoint, if no transaction has done so.
// One beyond the files may be mistyped, and would then keep the rest out for good.
func (j *job) recordStart(ctx context.Context, target keeper) error {
	switch p := j.progress.get(); {
	case j.positioned || p.Reached.ID.Compare(j.after) >= 0 || p.Reached.ID == j.bounds.end:
		return nil
	case j.after.Compare(j.bounds.end) > 0:
		j.log.Warn(fmt.Sprintf("the files end before --after, so it is not recorded in the target: give it again next time, or give --after %s to record that the target has all of them", j.bounds.end))
		return nil
	}
	err := target.Pass(ctx, &checkpoint.Mark{Commit: trail.Commit{ID: j.after}})
	if err == nil {
		j.progress.update(func(s *standing) { s.Reached = trail.Commit{ID: j.after} })
	}
	return err
}
