package extract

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

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/ship"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// capture moves a source's changes into its trails.
type capture struct {
	home         home.Home
	group        string
	once         bool
	log          hclog.Logger
	live         *live.Process
	open         func(context.Context, source.Request) (source.Stream, error)
	save         func() error // stores saved in dirchk
	params       *paramfile.File
	registration home.Registration

	saved    home.Extract
	trails   outputs        // in the order of both saved and params
	sending  []*ship.Sender // likewise, and nil for a trail that stays here
	sorter   *sorter
	counter  *report.Counter
	spool    spool.Spool
	loader   *loader
	sampler  sampler
	started  bool           // the writers have their files
	end      home.Point     // where the run stops, once that is known
	position trail.CommitID // how far the stream's transactions have been dealt with
	stalls   int
	failing  time.Time // since when connections have been breaking early

	lag time.Duration // of the last transaction
	// streamTime is how far the stream has got, by the source's clock. The Extract's own transactions bear it.
	streamTime         time.Time
	nextTick, nextBeat time.Time
	// These count from the last checkpoint.
	ticks        int
	changesSaved int64
}

const defaultCacheSize = 16 << 20

// errStop ends a run that has got as far as its parameters ask.
var errStop = errors.New("stop")

// lastCommit is the last in any trail, or else where the present source starts.
func (c *capture) lastCommit() trail.Commit {
	return slices.MaxFunc(append(c.trails.lasts(), trail.Commit{ID: c.registration.Since}), byID)
}

// resumeAt is how far all trails hold the source's log.
func (c *capture) resumeAt() trail.CommitID {
	inAll := slices.MinFunc(c.trails.lasts(), byID).ID
	return slices.MaxFunc([]trail.CommitID{c.saved.Position, inAll, c.registration.Since}, trail.CommitID.Compare)
}

// fit gives a spool the room that CACHEMGR allows.
func (c *capture) fit(s *spool.Spool) {
	running := c.live.Params().Running
	s.Folder, s.MaxDisk = c.home.Path(cmp.Or(running.Spool.Folder, "dirtmp")), running.Spool.Disk
	s.MaxMemory = min(cmp.Or(running.Spool.Memory, defaultCacheSize), cmp.Or(int64(running.MaxMegabytes)<<20/4, math.MaxInt64))
}

func (c *capture) request() source.Request {
	req := source.Request{
		Home: c.home, Group: c.group, Params: c.params, Registration: &c.registration, Log: c.log, LastCommit: c.lastCommit(), Timeline: c.saved.Timeline, Heard: c.saved.Heard,
		Position: c.resumeAt(), Loading: c.loader.pending.stored().Tables, First: !c.started,
		Begin: c.saved.Begin, Checkpointed: c.saved.Run.Checkpointed, Stalls: c.stalls, Steady: c.steady,
		Loops:    func() *rule.Loops { return &c.live.Params().Running.Loops },
		Remember: func() error { return c.home.Registrations().Save(c.group, c.registration) },
	}
	if !c.params.Running.Spool.Off && !c.spool.Failed() {
		c.fit(&c.spool)
		req.Spool = &c.spool
	}
	if !c.failing.IsZero() {
		req.Failing = time.Since(c.failing)
	}
	return req
}

// connection captures over one connection to the source.
func (c *capture) connection(ctx context.Context) error {
	if err := c.loader.takeReloads(ctx); err != nil {
		return err
	}
	stream, err := c.open(ctx, c.request())
	if err != nil {
		if c.failing = (time.Time{}); c.started && errors.Is(err, source.ErrStandby) {
			return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
		}
		return err
	}
	defer stream.Close()
	defer c.sorter.disconnect()
	c.sorter.env.FollowsSchema = c.registration.FollowsSchema
	start, opened := stream.Position(), time.Now()
	if c.position = start; c.saved.Begin.IsAt(start) {
		c.log.Info("skipped " + c.saved.Begin.Skips())
		c.saved.Begin = home.Point{}
	}
	if err := c.begin(ctx, stream); err != nil {
		return err
	}
	take := func(rec *trail.Record) error { return c.write(ctx, rec, stream) }
	if c.saved.Begin.IsZero() {
		c.log.Info("capturing", "slot", cmp.Or(c.registration.Slot, "none"), "after", start, "trail", strings.Join(c.params.Trails, ", "))
	} else if take, err = c.seek(ctx, stream); err != nil {
		return err
	}
	if err = c.flow(ctx, stream, take); errors.Is(err, errStop) {
		err = nil
	}
	if c.stalls++; c.position != start {
		c.stalls = 0
	}
	if c.stalls == 0 || c.failing.IsZero() || time.Since(opened) > source.Settled {
		c.failing = time.Now()
	}
	// However the stream ended, its whole transactions are kept, and the source
	// sends the open one again from its start.
	if err := c.abandon(); err != nil {
		return err
	}
	if err := c.checkpoint(stream); err != nil {
		return err
	}
	return err
}

func (c *capture) begin(ctx context.Context, stream source.Stream) (err error) {
	if c.once && c.end.IsZero() {
		if c.end, err = stream.End(ctx); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.startTrails(stream.Source()), c.loader.order(ctx, stream)); err != nil {
		return err
	}
	// The timeline is on record before the trail holds anything from it.
	return c.checkpoint(stream)
}

func (c *capture) startTrails(from trail.Source) error {
	if c.sorter.learn(from); c.started {
		return nil
	}
	err := c.trails.each(func(o *output) error { return o.Start(from) })
	c.started = err == nil
	return err
}

func (c *capture) abandon() error {
	c.loader.abandon()
	return c.sorter.abandon()
}

// hear takes note of what the stream knows at the present position.
func (c *capture) hear(stream source.Stream) {
	c.saved.Timeline, c.saved.Heard, c.streamTime = stream.Timeline(), stream.Heard(), stream.Heard().Add(-stream.Lag())
}

// checkpoint's order is what keeps a crash from losing changes: the trails,
// then dirchk, and only then the source, which forgets what it is told.
func (c *capture) checkpoint(stream source.Stream) error {
	c.hear(stream)
	if c.saved.Run.Checkpoint(stream.Lag()); stream.CatchingUp() && stream.Lag() == 0 { // it has returned nothing yet
		c.saved.Run.Checkpoint(c.lag)
	}
	if err := c.persist(nil); err != nil {
		return err
	}
	stream.Confirm(c.saved.Position)
	c.log.Debug("checkpoint", "position", c.position, "changes", c.sorter.changes-c.changesSaved)
	c.ticks, c.changesSaved = 0, c.sorter.changes
	return nil
}

func (c *capture) persist(upcoming *home.UpcomingLoads) error {
	synced := slices.Clone(c.saved.Trails)
	for i, out := range c.trails {
		var err error
		if synced[i].Synced, err = out.Sync(); err != nil {
			return err
		}
		out.firstStep = uint64(synced[i].Synced.Seq) * stepsPerFile
	}
	if err := c.sorter.sync(); err != nil {
		return err
	}
	c.saved.Trails, c.saved.Position = synced, c.position
	c.saved.Loads, c.saved.Upcoming, c.loader.unsaved = c.loader.pending.stored(), upcoming, false
	// The record must not name a file that is gone.
	if err := c.save(); err != nil {
		return err
	}
	return c.emptyOutboxes()
}
