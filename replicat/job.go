package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// The defaults of GROUPTRANSOPS, BATCHTRANSOPS and BYTESPERQUEUE.
const (
	defaultGroupOps   = 1000
	defaultBatchOps   = 100_000
	defaultBatchBytes = 20_000_000
)

// job applies one trail to one target: a Replicat's work, or a replay's.
type job struct {
	files   trail.Files
	address string
	group   string // the checkpoint's name
	scope   scope
	options paramfile.Apply
	follow  bool
	after   Point
	bounds  bounds
	log     hclog.Logger
	// admit may refuse the job, given its checkpoint and those of the target.
	admit func(own postgres.Checkpoint, all []postgres.Checkpoint) error

	progress  *tracker
	tail      trail.Tail    // how the files end
	stoppedAt *trail.Commit // the transaction that until kept out
}

func newJob(files trail.Files, params *paramfile.File, log hclog.Logger) *job {
	if log == nil {
		log = hclog.NewNullLogger()
	}
	for _, notice := range params.Notices {
		log.Warn(notice)
	}
	return &job{
		files: files, address: params.Database.Address, group: params.Group, scope: scope{Selection: mapping.Of(params)},
		options: params.Apply, log: log, progress: &tracker{files: files, log: log},
	}
}

func (j *job) run(ctx context.Context) error {
	if !j.follow {
		j.findEnd()
	}
	policy := retry.Policy{Forever: j.follow, Log: j.log, Progress: func() trail.CommitID {
		p, _ := j.progress.get()
		return p.Reached.ID
	}}
	return policy.Do(ctx, func() error { return j.connection(ctx) })
}

// findEnd keeps a run that does not follow from chasing a trail that grows. If
// the files are damaged it finds no end, and the run meets the damage itself.
func (j *job) findEnd() {
	r := trail.NewReader(j.files, trail.After(trail.CommitID{Epoch: math.MaxUint32, LSN: math.MaxUint64}))
	defer r.Close()
	if _, err := r.Next(); errors.Is(err, trail.ErrEnd) {
		j.tail, j.bounds.end = r.Tail(), r.Tail().Last
	}
}

// connection applies over one connection, from the checkpoint that it finds.
func (j *job) connection(ctx context.Context) error {
	target, err := postgres.Connect(ctx, j.address, j.options.FireTriggers)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := j.checkTargets(ctx, target); err != nil {
		return err
	}
	info, err := j.describe(ctx)
	if errors.Is(err, trail.ErrEnd) {
		return nil
	}
	if err != nil {
		return err
	}
	checkpoint, err := j.resume(ctx, target, info.ID)
	if err != nil {
		return err
	}
	d := &drafter{options: j.options, router: newRouter(j.scope, target, j.log), keepOrder: map[trail.Name]bool{}}
	a := &applier{target: target, drafter: d, options: j.options, progress: j.progress, log: j.log}
	j.progress.idle.Store(true)
	defer j.progress.idle.Store(false)
	return j.read(ctx, checkpoint, func(b *batch) { d.ahead(ctx, b) }, func(b *batch) error {
		j.progress.idle.Store(false)
		err := a.consume(ctx, b)
		j.progress.idle.Store(a.pieceChanges == 0)
		return err
	})
}

// checkTargets looks for the tables that MAP statements name in full.
func (j *job) checkTargets(ctx context.Context, target *postgres.Target) error {
	for _, rule := range j.scope.Rules {
		if rule.Target.IsWildcard() {
			continue
		}
		name := mapping.Target(rule, trail.Name{})
		table, err := target.Table(ctx, name)
		if err != nil {
			return err
		}
		if table == nil {
			return fmt.Errorf("%s: the target has no table %s: create it, or correct the name", rule.Where, name)
		}
	}
	return nil
}

// describe waits for the trail's first file, if the job follows.
func (j *job) describe(ctx context.Context) (trail.Info, error) {
	for first := true; ctx.Err() == nil; first = false {
		info, err := j.files.Describe()
		if first && errors.Is(err, trail.ErrEnd) {
			j.log.Warn("the trail has no file yet", "trail", j.files)
		}
		if !errors.Is(err, trail.ErrEnd) || !j.follow {
			return info, err
		}
		time.Sleep(longestNap)
	}
	return trail.Info{}, ctx.Err()
}

func (j *job) resume(ctx context.Context, target *postgres.Target, trailID string) (postgres.Checkpoint, error) {
	own := postgres.Checkpoint{Group: j.group, Trail: trailID}
	for _, pattern := range j.scope.patterns() {
		own.Tables = append(own.Tables, pattern.String())
	}
	all, err := target.Checkpoints(ctx)
	if err == nil {
		err = j.admit(own, all)
	}
	if err == nil {
		own, err = target.Resume(ctx, own)
	}
	if err != nil {
		return own, err
	}
	j.progress.update(func(p *Progress) { p.Pending, p.Reached = 0, trail.Commit{ID: own.Position, Time: own.Time} })
	if j.follow {
		j.log.Info("applying", "trail", j.files, "after", own.Position)
	}
	return own, nil
}

// read feeds consume with what follows both the checkpoint and j.after.
func (j *job) read(ctx context.Context, checkpoint postgres.Checkpoint, prepare func(*batch), consume func(*batch) error) error {
	start := trail.After(checkpoint.Position)
	switch {
	case j.after.ID.Compare(checkpoint.Position) > 0:
		start = trail.After(j.after.ID)
	case j.after.Time.After(checkpoint.Time):
		start = trail.AfterTime(j.after.Time)
	}
	f := &feed{
		reader: trail.NewReader(j.files, start), wanted: j.scope.filter(), bounds: j.bounds, follow: j.follow, log: j.log, prepare: prepare,
		maxOps:   cmp.Or(j.options.BatchTransOps, j.options.GroupTransOps, defaultBatchOps),
		maxBytes: cmp.Or(j.options.BytesPerQueue, defaultBatchBytes),
	}
	defer f.reader.Close()
	// Commit times do not always rise, so a start by time may precede the checkpoint.
	f.bounds.applied = checkpoint.Position
	if j.options.NoBatchSQL {
		f.maxOps = cmp.Or(j.options.GroupTransOps, defaultGroupOps)
	}
	err := f.each(ctx, consume)
	if f.stoppedAt == nil {
		j.tail = f.reader.Tail()
	} else if j.bounds.until.reachedBy(f.stoppedAt) {
		j.stoppedAt = f.stoppedAt
	}
	return err
}
