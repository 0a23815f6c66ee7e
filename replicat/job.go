package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/sqlexec"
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

var beyondAll = trail.CommitID{Epoch: math.MaxUint32, LSN: math.MaxUint64}

// job applies one trail to one target: a Replicat's work, or a replay's.
type job struct {
	files   trail.Files
	address string
	group   string // the checkpoint's name
	scope   scope
	options paramfile.Apply
	running rule.Process
	follow  bool
	after   trail.CommitID
	bounds  bounds
	log     hclog.Logger
	// asReplay is the command that works under the group's checkpoint, for messages.
	asReplay string

	env       *mapping.Env
	discards  *report.Discards
	verdict   verdict
	filter    *filter
	patient   bool // a large transaction was rejected before its end had been read
	progress  *tracker
	tail      trail.Tail    // how the files end
	stoppedAt *trail.Commit // the transaction that until kept out
}

func newJob(files trail.Files, params *paramfile.File, s scope, log hclog.Logger) *job {
	return &job{
		files: files, address: params.Database.Address, group: params.Group, scope: s, filter: newFilter(s, log),
		options: params.Apply, running: params.Running, bounds: bounds{until: Point{Time: params.Running.End}},
		log: log, progress: newTracker(files, params.Running.Counts, log), env: mapping.NewEnv(paramfile.Replicat, params.Group, log),
		asReplay: fmt.Sprintf("trailgate replay %s --params %s", files, params.Name),
	}
}

func orNull(log hclog.Logger) hclog.Logger {
	if log == nil {
		return hclog.NewNullLogger()
	}
	return log
}

// run keeps its discard file in the given home, under the given name.
func (j *job) run(ctx context.Context, h home.Home, name string) (err error) {
	if j.discards, err = report.OpenDiscards(h, name, j.running.Discards, j.log); err != nil {
		return err
	}
	defer j.discards.Close()
	defer j.progress.log()
	if !j.follow {
		j.findEnd()
	}
	j.patient = j.follow && (j.running.MaxTransOps > 0 || j.running.Delay > 0 || !j.running.End.IsZero() || j.scope.any(func(o *rule.Options) bool { return o.NeedsCommit }))
	policy := retry.Policy{Forever: j.follow, Log: j.log, Progress: func() trail.CommitID {
		p, _ := j.progress.get()
		return p.Reached.ID
	}}
	schedule := sqlexec.Schedule{Address: j.address, Scripts: j.running.Scripts, Forever: j.follow, Log: j.log}
	return schedule.Around(ctx, func(ctx context.Context) error {
		return policy.Do(ctx, func() error {
			for {
				if err := j.connection(ctx); !errors.Is(err, errAgain) {
					return j.explain(err)
				}
			}
		})
	})
}

// explain words a rejection. Until its commit is read, a transaction has no
// name to skip it by, and may yet be abandoned.
func (j *job) explain(err error) error {
	r, rejected := errors.AsType[*rejection](err)
	switch {
	case !rejected:
		return err
	case r.commit == nil:
		j.patient = true
		return fmt.Errorf("%w: waiting for the end of a large transaction that the target rejects (%w)", session.ErrInterrupted, err)
	}
	skip := "add --skip " + r.commit.ID.String()
	if !strings.HasPrefix(j.group, replayPrefix) {
		skip = fmt.Sprintf("run: %s --skip %s --until %s", j.asReplay, r.commit.ID, justAfter(r.commit.ID))
	}
	return fmt.Errorf("transaction %s (%s, offset %d) cannot be applied: %w. All before it is committed; put the target right and start again.\n  To leave it out instead, %s",
		r.commit.ID, j.files.Path(r.at.Seq), r.at.Offset, r.err, skip)
}

// firstCommit returns the first transaction's from a start on.
func (j *job) firstCommit(start trail.Start) (trail.CommitID, error) {
	r := trail.NewReader(j.files, start)
	defer r.Close()
	for {
		rec, err := r.Next()
		if err != nil {
			return trail.CommitID{}, err
		}
		if rec.Op == trail.OpCommit {
			return rec.Commit.ID, nil
		}
	}
}

// findEnd keeps a run that does not follow from chasing a trail that grows. If
// the files are damaged it finds no end, and the run meets the damage itself.
func (j *job) findEnd() {
	r := trail.NewReader(j.files, trail.After(beyondAll))
	defer r.Close()
	if _, err := r.Next(); errors.Is(err, trail.ErrEnd) {
		j.tail, j.bounds.end = r.Tail(), r.Tail().Last
	}
}

// connection applies over one connection, from the checkpoint that it finds.
func (j *job) connection(ctx context.Context) error {
	target, err := postgres.Connect(ctx, j.address, j.options.FireTriggers, j.running.Scripts)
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
	checkpoint, err := j.resume(ctx, target, info)
	if err != nil {
		return err
	}
	j.env.Database = target
	j.env.Learn(info.Source, target.Facts())
	j.env.Reconnected()
	d := &drafter{options: j.options, router: newRouter(j.scope, j.env, target, j.log), keepOrder: map[trail.Name]bool{}}
	if m := &d.router.monetary; info.Source.Monetary != "" {
		m.source = info.Source.Monetary
		if m.target, err = target.Monetary(ctx); err != nil {
			return err
		}
	}
	a := &applier{target: target, drafter: d, options: j.options, progress: j.progress, discards: j.discards, verdict: &j.verdict, log: j.log}
	j.progress.idle.Store(true)
	defer j.progress.idle.Store(false)
	err = j.read(ctx, checkpoint, func(b *batch) { d.ahead(ctx, b) }, func(b *batch) error {
		j.progress.idle.Store(false)
		err := a.consume(ctx, b)
		j.progress.idle.Store(!a.open)
		return err
	})
	if errors.Is(err, errStop) {
		return nil
	}
	if err != nil {
		return err
	}
	return j.recordStart(ctx, target)
}

// recordStart puts --after into the checkpoint, if no transaction has done so.
// One beyond the files may be mistyped, and would then keep the rest out for good.
func (j *job) recordStart(ctx context.Context, target *postgres.Target) error {
	switch p, _ := j.progress.get(); {
	case p.Reached.ID.Compare(j.after) >= 0 || p.Reached.ID == j.bounds.end:
		return nil
	case j.after.Compare(j.bounds.end) > 0:
		j.log.Warn(fmt.Sprintf("the files end before --after, so it is not recorded in the target: give it again next time, or give --after %s to record that the target has all of them", j.bounds.end))
		return nil
	}
	err := target.Pass(ctx, j.after)
	if err == nil {
		j.progress.update(func(p *Progress) { p.Reached = trail.Commit{ID: j.after} })
	}
	return err
}

// checkTargets looks for the tables that MAP statements name in full.
func (j *job) checkTargets(ctx context.Context, target *postgres.Target) error {
	rules := j.scope.applying().Rules
	for _, rule := range j.scope.Rules {
		if rule.Exception != nil {
			rules = append(rules, *rule.Exception)
		}
	}
	for _, rule := range rules {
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

func (j *job) resume(ctx context.Context, target *postgres.Target, info trail.Info) (postgres.Checkpoint, error) {
	own := postgres.Checkpoint{Group: j.group, Trail: info.ID}
	own.Sources, own.Targets = j.scope.patterns()
	if err := j.checkNotSource(ctx, target, info.Source); err != nil {
		return own, err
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
	start := trail.After(slices.MaxFunc([]trail.CommitID{checkpoint.Position, j.after}, trail.CommitID.Compare))
	f := &feed{
		reader: trail.NewReader(j.files, start), wanted: j.filter.wants, bounds: j.bounds, follow: j.follow, patient: j.patient, log: j.log, prepare: prepare,
		maxOps:   cmp.Or(j.options.BatchTransOps, j.options.GroupTransOps, defaultBatchOps),
		maxBytes: cmp.Or(j.options.BytesPerQueue, defaultBatchBytes),
		maxPart:  j.running.MaxTransOps, delay: j.running.Delay,
	}
	if j.after.Compare(checkpoint.Position) <= 0 {
		f.done = checkpoint.Partial
	}
	defer f.reader.Close()
	if j.options.NoBatchSQL {
		f.maxOps = cmp.Or(j.options.GroupTransOps, defaultGroupOps)
	}
	f.maxOps = min(f.maxOps, cmp.Or(f.maxPart, f.maxOps))
	err := f.each(ctx, consume)
	if f.stoppedAt == nil {
		j.tail = f.reader.Tail()
	} else if j.bounds.until.reachedBy(f.stoppedAt) {
		j.stoppedAt = f.stoppedAt
	}
	return err
}
