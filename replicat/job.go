package replicat

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/sqlexec"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/kafka"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

var beyondAll = trail.CommitID{Epoch: math.MaxUint32, LSN: math.MaxUint64}

// job applies one trail to one target: a Replicat's work, or a replay's.
type job struct {
	files   trail.Files
	home    home.Home // where relative paths start
	address string
	group   string // the checkpoint's name
	scope   scope
	table   trail.Name // the checkpoint's
	live    *live.Process
	running rule.Process
	follow  bool
	after   trail.CommitID
	bounds  bounds
	log     hclog.Logger
	// asReplay is the command that works under the file's checkpoint, for messages.
	asReplay string
	// remembered is the group's checkpoint as its home last saw it.
	remembered checkpoint.Row
	// beginTime, until the trail reaches it, stands in for after.
	beginTime time.Time
	// positioned is set for a group of a home. Its start has been approved, and is kept there.
	positioned bool

	// copy is how Kafka tells this run from another of the group, and met is set once a broker has answered it.
	copy kafka.Run
	met  bool

	env        *mapping.Env
	discards   *report.Discards
	verdict    verdict
	badRows    int
	filter     *filter
	patient    bool // a large transaction was rejected before its end had been read
	deadlocked time.Time
	progress   *tracker
	tail       trail.Tail    // how the files end
	stoppedAt  *trail.Commit // the transaction that until kept out
}

func newJob(h home.Home, files trail.Files, p *live.Process, s scope) *job {
	params := p.Params()
	return &job{
		home: h, files: files, address: params.Database.Address, group: params.Group, scope: s, filter: newFilter(s, params.DDL, p.Log),
		live: p, running: params.Running, bounds: bounds{until: Point{Time: params.Running.End}},
		log: p.Log, progress: newTracker(files, p), env: mapping.NewEnv(paramfile.Replicat, params.Group, p.Log),
		asReplay: fmt.Sprintf("trailgate replay %s --params %s", files, params.Name),
	}
}

func orNull(log hclog.Logger) hclog.Logger {
	if log == nil {
		return hclog.NewNullLogger()
	}
	return log
}

// run keeps its discard file under the given name.
func (j *job) run(ctx context.Context, name string) (err error) {
	if j.discards, err = report.OpenDiscards(j.home, name, j.running.Discards, j.log); err != nil {
		return err
	}
	defer j.discards.Close()
	defer j.progress.log()
	if !j.follow {
		j.findEnd()
	}
	j.patient = j.follow && (j.running.MaxTransOps > 0 || j.running.Delay > 0 || !j.running.End.IsZero() || j.scope.any(func(o *rule.Options) bool { return o.NeedsCommit }))
	connection := j.connection
	if j.toKafka() { // each message tells of its commit
		connection, j.patient = j.publish, j.follow
	}
	policy := retry.Policy{Forever: j.follow, Log: j.log, Troubled: j.live.Troubled, Progress: func() trail.CommitID { return j.progress.get().Reached.ID }}
	schedule := sqlexec.Schedule{Address: j.address, Scripts: j.running.Scripts, Forever: j.follow, Log: j.log}
	return schedule.Around(ctx, func(ctx context.Context) error {
		return policy.Do(ctx, func() error {
			for {
				if err := connection(ctx); !errors.Is(err, errAgain) {
					return j.explain(err)
				}
			}
		})
	})
}

// explain words a gap, or a rejection. Until its commit is read, a transaction has no
// name to skip it by, and may yet be abandoned.
func (j *job) explain(err error) error {
	if gap, is := errors.AsType[*trail.GapError](err); is && j.positioned && !gap.Earliest.IsZero() {
		return fmt.Errorf("%w or, if the target has all up to there, run START REPLICAT %s, AFTERCSN %s", err, j.group, gap.Earliest)
	}
	r, rejected := errors.AsType[*rejection](err)
	switch {
	case !rejected:
		return err
	case r.commit == nil:
		j.patient = true
		return fmt.Errorf("%w: waiting for the end of a large transaction that the target rejects (%w)", session.ErrInterrupted, err)
	}
	skip := "add --skip " + r.commit.ID.String()
	if j.positioned {
		skip = fmt.Sprintf("run in trailgate admin: START REPLICAT %s, SKIPTRANSACTION", j.group)
	} else if !strings.HasPrefix(j.group, replayPrefix) {
		skip = fmt.Sprintf("run: %s --skip %s --until %s", j.asReplay, r.commit.ID, justAfter(r.commit.ID))
	}
	return fmt.Errorf("transaction %s (%s, offset %d) cannot be applied: %w. All before it is committed; put the target right and start again.\n  To leave it out instead, %s",
		r.commit.ID, j.files.Path(r.at.Seq), r.at.Offset, r.err, skip)
}

func (j *job) connect(ctx context.Context) (*postgres.Target, error) {
	return postgres.Connect(ctx, j.address, j.live.Params().Apply.FireTriggers, j.running.Scripts)
}

// connection applies over one connection, from the checkpoint that it finds.
func (j *job) connection(ctx context.Context) error {
	target, err := j.connect(ctx)
	if err != nil {
		return err
	}
	defer target.Close()
	defer j.progress.setAtEnd(false)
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
	shards, err := j.joinShards(ctx, target, info.ID)
	if err != nil {
		return err
	}
	own, err := j.resume(ctx, target, info)
	if err == nil && j.scope.watches() {
		err = target.EnsureConflictLog(ctx)
	}
	if err == nil {
		err = target.Tag(ctx, j.running.Loops.Tag, j.group)
	}
	if err != nil {
		return err
	}
	j.env.Database = target
	j.env.Learn(info.Source, target.Facts())
	j.env.Reconnected()
	d := &drafter{live: j.live, router: newRouter(j.scope, j.env, target, j.live), keepOrder: map[trail.Name]bool{}}
	d.router.shards = shards
	if m := &d.router.monetary; info.Source.Monetary != "" {
		m.source = info.Source.Monetary
		if m.target, err = target.Monetary(ctx); err != nil {
			return err
		}
	}
	a := &applier{
		target: target, drafter: d, live: j.live, orders: j.live.Orders(), progress: j.progress, discards: j.discards, verdict: &j.verdict, badRows: &j.badRows, log: j.log,
		writer: conflict.Writer{Group: j.group, Source: info.Source},
	}
	lanes := j.lanesFor(target)
	c := &crew{
		applier: a, open: func() []*lane { return j.openLanes(ctx, target, lanes) },
		applied: func(free *postgres.Target, b *batch) { j.noteHeartbeat(ctx, free, b.heartbeat, info.Source) },
	}
	j.live.Ready()
	defer j.live.Gate.Leave()
	err = j.read(ctx, own, max(lanes, 1), func(b *batch) { d.drafted(ctx, b) }, func(in inbox) error { return c.work(ctx, in) })
	if session.Code(err) == session.Deadlock {
		j.deadlocked = time.Now()
	}
	if errors.Is(err, errStop) {
		return nil
	}
	if err != nil {
		return err
	}
	return j.recordStart(ctx, target)
}

// noteHeartbeat stops nothing. If the connection is at fault, the next batch finds that out.
func (j *job) noteHeartbeat(ctx context.Context, target *postgres.Target, a heartbeat.Arrival, source trail.Source) {
	if !j.showHeartbeat(a) {
		return
	}
	a.Replicat, a.Database = j.group, source.Database
	if err := target.NoteHeartbeat(ctx, a); err != nil && ctx.Err() == nil {
		j.log.Warn("a heartbeat cannot be recorded; VALIDATE checks the role's rights", "cause", err)
	}
}

// showHeartbeat passes one on to LAG, and reports whether there was one to heed.
func (j *job) showHeartbeat(a heartbeat.Arrival) bool {
	if a.Sent.IsZero() || j.running.NoHeartbeat {
		return false
	}
	j.live.Update(func(s *control.Status) { s.Heartbeat = control.Heartbeat{Sent: a.Sent, Applied: time.Now()} })
	return true
}

// checkTargets looks for the tables that MAP statements name in full, unless the file expects the trail to make them.
func (j *job) checkTargets(ctx context.Context, target *postgres.Target) error {
	if j.live.Params().DDL.Mapped {
		return nil
	}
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

// read feeds consume with what follows both the checkpoint and j.after.
func (j *job) read(ctx context.Context, own checkpoint.Row, held int, prepare func(*batch), consume func(inbox) error) error {
	f := &feed{
		files: j.files, reader: trail.NewReader(j.files, trail.After(j.startFrom(own))), wanted: j.filter.takes, bounds: j.bounds, follow: j.follow, patient: j.patient,
		live: j.live, progress: j.progress, prepare: prepare, held: held, maxPart: j.running.MaxTransOps, delay: j.running.Delay, done: j.partlyDone(own), deadlocked: j.deadlocked,
	}
	defer f.reader.Close()
	err := f.serve(ctx, consume)
	if f.stoppedAt == nil {
		j.tail = f.reader.Tail()
	} else if j.bounds.until.ReachedBy(f.stoppedAt) {
		j.stoppedAt = f.stoppedAt
	}
	return err
}
