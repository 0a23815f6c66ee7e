package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/growth"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// pump is an Extract that takes another's trail through its statements. Transactions keep their identity, so it resumes as any reader does.
type pump struct {
	*capture
	upstream *home.Upstream
	files    trail.Files
	watch    *growth.Watch
	// file is the one that has been vetted.
	file *uint32
	at   trail.Position // of the last commit
}

// checkPump refuses what only an Extract on a database can do.
func (c *capture) checkPump() error {
	p := c.params
	if c.home.Registrations().Has(c.group) {
		return fmt.Errorf("%s is a pump, and would never read its slot: run UNREGISTER EXTRACT %[1]s", c.group)
	}
	if p.Running.SourceOnly != "" {
		return fmt.Errorf("%s: %s is for an Extract on a database, and %s is a pump: move it to the one that writes %s", p.Name, p.Running.SourceOnly, c.group, c.saved.Upstream.Trail)
	}
	asks := len(p.Running.Scripts) > 0 || slices.ContainsFunc(p.Rules, func(r paramfile.Rule) bool { return len(r.Options.Lookups) > 0 })
	if asks && p.Database.Address == "" {
		return fmt.Errorf("%s: SQLEXEC needs a database: add SOURCEDB", p.Name)
	}
	return c.orderTrails()
}

// pumpAll makes one attempt.
func (c *capture) pumpAll(ctx context.Context) error {
	p := &pump{capture: c, upstream: c.saved.Upstream, files: home.ReadBy(c.params, c.home.FilesWhile(ctx, c.saved.Upstream.Trail)), at: c.saved.Upstream.At}
	p.watch = growth.Of(p.files, c.log)
	defer p.watch.Close()
	defer c.sorter.disconnect()
	defer c.live.Gate.Leave()
	inAll := slices.MinFunc(c.trails, func(a, b *output) int { return byID(a.Last(), b.Last()) })
	c.position = slices.MaxFunc([]trail.CommitID{c.saved.Position, inAll.Last().ID}, trail.CommitID.Compare)
	err := p.begin(ctx)
	if err == nil {
		err = p.follow(ctx)
	}
	if errors.Is(err, errStop) {
		err = nil
	}
	if !c.started {
		return err
	}
	return cmp.Or(c.sorter.abandon(), p.checkpoint(), err)
}

// await repeats look for as long as that meets the trail's end.
func (p *pump) await(ctx context.Context, look func() error) error {
	for err := look(); ; err = look() {
		if !errors.Is(err, trail.ErrEnd) {
			return err
		} else if p.once {
			return cmp.Or(p.home.CheckTrailExists(p.upstream.Trail), errStop)
		}
		p.live.Ready()
		p.tell(true)
		if err := retry.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

func (p *pump) begin(ctx context.Context) error {
	var info trail.Info
	err := p.await(ctx, func() (err error) {
		if info, err = p.files.Describe(); err == nil && !p.upstream.Begin.Time.IsZero() {
			var first trail.CommitID
			if first, err = home.FirstCommit(p.files, p.upstream.Begin.InTrail()); err == nil {
				p.upstream.Begin = home.Start{After: first.Previous()}
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if p.upstream.TrailID = cmp.Or(p.upstream.TrailID, info.ID); p.upstream.TrailID != info.ID {
		return fmt.Errorf("%s now holds another trail than the one that %s has read: put that one back, or add a new pump with new trails", p.files, p.group)
	}
	if after := p.after(); !after.IsZero() && p.trails[0].Last().ID.IsZero() {
		info.Source.Since = after
	}
	p.upstream.Passthru = false
	return cmp.Or(p.startTrails(info.Source), p.checkpoint())
}

func (p *pump) after() trail.CommitID {
	return slices.MaxFunc([]trail.CommitID{p.position, p.upstream.Begin.After}, trail.CommitID.Compare)
}

func (p *pump) follow(ctx context.Context) (err error) {
	var last trail.CommitID
	if p.once {
		if last, err = home.LastCommit(p.files); err != nil {
			return err
		}
	}
	reader := trail.NewReader(p.files, trail.After(p.after()))
	defer reader.Close()
	p.log.Info("pumping", "from", p.files, "after", p.after(), "trail", strings.Join(p.params.Trails, ", "))
	for n := 0; !p.once || p.after().Compare(last) < 0; n++ {
		rec, err := reader.Next()
		if n == 0 && (err == nil || errors.Is(err, trail.ErrEnd)) {
			p.live.Ready()
		}
		switch {
		case err == nil:
			err = p.take(ctx, rec)
		case !errors.Is(err, trail.ErrEnd):
		case p.once:
			err = fmt.Errorf("trail file %s is cut short, though later ones are here: copy it again", reader.Tail().File)
		default:
			p.lag = 0
			if err = cmp.Or(p.trails.each((*output).Flush), p.attend(ctx, true)); err == nil {
				p.watch.Wait(ctx, growth.LongestNap)
			}
		}
		if err == nil && rec != nil && (n%64 == 0 || p.live.Params().Running.Paced()) {
			err = p.attend(ctx, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// attend does what is due by the clock, or was asked for.
func (p *pump) attend(ctx context.Context, atEOF bool) error {
	if p.tell(atEOF); p.live.RollOverAsked() {
		return p.act(ctx, rule.Rollover|rule.Checkpoint)
	}
	if p.live.Gate.Closed() {
		return p.act(ctx, rule.Checkpoint)
	}
	if now := time.Now(); now.After(p.nextTick) {
		p.nextTick = now.Add(time.Second)
		p.counter.Note(p.sorter.changes)
		if p.ticks++; p.ticks >= p.live.Params().Running.CheckpointSeconds && (p.position != p.saved.Position || p.ticks >= idleCheckpointTicks) {
			return p.act(ctx, rule.Checkpoint)
		}
	}
	return p.act(ctx, 0)
}

func (p *pump) act(ctx context.Context, events rule.Events) (err error) {
	if events&rule.Rollover != 0 {
		err = p.trails.each((*output).RollOver)
	}
	if events&(rule.Checkpoint|rule.Suspend) != 0 {
		err = cmp.Or(err, p.checkpoint())
	}
	if events&rule.Suspend != 0 {
		p.live.Gate.Close()
	}
	if err != nil || events&rule.Stop != 0 {
		return cmp.Or(err, errStop)
	}
	return cmp.Or(ctx.Err(), p.live.Gate.Enter(ctx))
}

func (p *pump) checkpoint() error {
	p.saved.Run.Checkpoint(p.lag)
	if p.upstream.At = p.at; p.upstream.Begin.After.Compare(p.position) <= 0 {
		p.upstream.Begin.After = trail.CommitID{}
	}
	p.ticks, p.changesSaved = 0, p.sorter.changes
	return p.persist(nil)
}

// vet keeps what came encrypted from going on in the clear by an oversight.
func (p *pump) vet(seq uint32) error {
	if p.file != nil && *p.file == seq || p.params.Running.Decrypt {
		return nil
	}
	head, err := p.files.Head(seq)
	for i, out := range p.params.Running.Outputs {
		if head.KeyID != "" && out.Key == "" && !out.Plain {
			return fmt.Errorf("%s is encrypted, and %s would not be: put ENCRYPTTRAIL above it in %s or, if that is meant, NOENCRYPTTRAIL", p.files.Path(seq), p.params.Trails[i], p.params.Name)
		}
	}
	p.file = &seq
	return err
}

func (p *pump) take(ctx context.Context, rec *trail.Record) error {
	s := p.sorter
	if err := p.vet(rec.Position.Seq); err != nil {
		return err
	}
	if s.maker = rule.Application; rec.Op == trail.OpLoad || rec.Table != nil && rec.Table.Loaded {
		s.maker = rule.Loader
	}
	switch rec.Op {
	case trail.OpAbandon:
		return s.abandon()
	case trail.OpCommit:
		return p.commit(ctx, rec)
	case trail.OpLoad:
		return s.load(rec.Table, *rec.Directive.Load)
	case trail.OpSchema:
		if change := rec.Directive.Schema; change.Before != nil && !s.selection.Takes(change.Before) && s.selection.Takes(change.After) {
			p.log.Warn("a table is renamed into the pump's selection, and its target lacks the rows that it had: run RELOAD TABLE for it", "table", change.After.Name)
		}
		return s.schema(rec.Directive.Schema, rec.Table.Partial)
	case trail.OpSequence:
		if len(p.params.Sequences) == 0 {
			s.env.WarnOnce("the trail has sequences, and the pump passes on none without a SEQUENCE statement")
		}
		return s.sequence(rec.Table.Name, *rec.Directive.Sequence)
	}
	if heartbeat.Sender(rec) != "" {
		return p.trails.each(func(o *output) error { return o.add(rec) })
	}
	if p.live.Orders().Tracing() {
		p.live.Trace(live.Change{Op: rec.Op, Table: rec.Table, Truncate: rec.Truncate, Position: p.position})
	}
	return cmp.Or(p.live.Pace(ctx, rec), s.change(ctx, rec))
}

func (p *pump) commit(ctx context.Context, rec *trail.Record) error {
	if end := p.params.Running.End; !end.IsZero() && !rec.Commit.Time.Before(end) {
		return errStop
	}
	if rec.Commit.ID.Step > 0 { // events belong to the source's transactions
		p.sorter.events = 0
	}
	events, err := p.sorter.commit(rec)
	if err != nil {
		return err
	}
	p.position, p.at, p.lag = rec.Commit.ID, rec.Position, time.Since(rec.Commit.Time)
	if p.noteCommit(rec.Commit); p.checkpointIsDue() {
		events |= rule.Checkpoint
	}
	if events == 0 {
		return nil
	}
	return p.act(ctx, events)
}
