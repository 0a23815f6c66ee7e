package extract

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

const (
	// checkpointInterval is the group commit: one fsync serves all that arrived in it.
	checkpointInterval = time.Second
	// idleCheckpointInterval keeps INFO ALL current while nothing moves.
	idleCheckpointInterval = 5 * time.Second
)

// errBeginFound ends a connection that has skipped to the time of BEGIN. A
// transaction's time may come last, so the first wanted one is read again.
var errBeginFound = errors.New("the first transaction to capture has been found")

// capture moves a source's changes into a trail.
type capture struct {
	home         home.Home
	group        string
	once         bool
	log          hclog.Logger
	open         func(context.Context, source.Request) (source.Stream, error)
	params       *paramfile.File
	registration home.Registration

	saved    home.Extract
	writer   *trail.Writer
	started  bool           // the writer has its file
	end      home.Point     // where a run with once stops
	position trail.CommitID // how far the stream's transactions have been dealt with
	stalls   int

	transactions, changes int64
}

func (c *capture) save() error { return c.home.Extracts().Save(c.group, c.saved) }

func (c *capture) remember(reg home.Registration) error {
	c.registration = reg
	return c.home.Registrations().Save(c.group, reg)
}

// connection captures over one connection to the source.
func (c *capture) connection(ctx context.Context) error {
	last := c.writer.Last().ID
	stream, err := c.open(ctx, source.Request{
		Params: c.params, Registration: c.registration, Log: c.log, LastCommit: last, Timeline: c.saved.Timeline, Stalls: c.stalls,
		Position: slices.MaxFunc([]trail.CommitID{c.registration.Since, c.saved.Position, last}, trail.CommitID.Compare),
		Begin:    c.saved.Begin, Checkpointed: c.saved.Run.Checkpointed, Remember: c.remember,
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	start := stream.Position()
	c.position = start
	if err := c.begin(ctx, stream); err != nil {
		return err
	}
	if !c.saved.Begin.IsZero() {
		c.log.Info("skipping what committed before " + c.saved.Begin.String())
	}
	c.log.Info("capturing", "slot", c.registration.Slot, "after", start, "trail", c.saved.Trails[0].Prefix)
	err = c.pump(ctx, stream)
	if c.stalls++; c.position != start {
		c.stalls = 0
	}
	// However the stream ended, its whole transactions are kept, and the source
	// sends the open one again from its start.
	if err := c.writer.Abandon(); err != nil {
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
	if !c.started {
		if err := c.writer.Start(stream.Source()); err != nil {
			return err
		}
		c.started = true
	}
	// The timeline is on record before the trail holds anything from it.
	return c.checkpoint(stream)
}

func (c *capture) pump(ctx context.Context, stream source.Stream) error {
	due := time.Now().Add(checkpointInterval)
	for n := 0; ; n++ {
		rec, err := stream.Next(ctx)
		if err != nil {
			return err
		}
		if err := c.write(rec); err != nil {
			return err
		}
		if rec == nil || rec.Op.Ends() {
			if done, err := c.advance(ctx, stream); done || err != nil {
				return err
			}
		}
		if rec != nil && n%64 != 0 { // the clock costs as much as a row
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if now := time.Now(); now.After(due) {
			due = now.Add(checkpointInterval)
			if err := c.checkpointIfNeeded(stream); err != nil {
				return err
			}
		}
	}
}

// advance notes the stream's position, and reports whether a run with once is done.
func (c *capture) advance(ctx context.Context, stream source.Stream) (done bool, err error) {
	c.position = stream.Position()
	if lsn := c.saved.Begin.LSN; lsn != 0 && c.position.LSN+1 >= lsn {
		c.saved.Begin = home.Point{}
	}
	if !c.once {
		return false, nil
	}
	return stream.Passed(ctx, c.end)
}

// write takes nil for a pause, in which readers get to see what has arrived.
func (c *capture) write(rec *trail.Record) error {
	switch {
	case rec == nil:
		return c.writer.Flush()
	case !c.saved.Begin.Time.IsZero():
		return c.skip(rec)
	case rec.Op == trail.OpCommit:
		c.transactions++
		c.noteCommit(rec.Commit)
	case rec.Op != trail.OpAbandon:
		c.changes++
	}
	return c.writer.Write(rec)
}

// skip drops a record on the way to the time of BEGIN. Commit times do not
// always rise, so all that follows the first one from that time is wanted.
func (c *capture) skip(rec *trail.Record) error {
	switch {
	case rec.Op != trail.OpCommit:
	case rec.Commit.Time.Before(c.saved.Begin.Time):
		c.noteCommit(rec.Commit)
	default:
		c.saved.Begin = home.Point{}
		return errBeginFound
	}
	return nil
}

func (c *capture) noteCommit(commit *trail.Commit) {
	if commit.Time.After(c.saved.Committed) {
		c.saved.Committed = commit.Time.UTC()
	}
}

func (c *capture) checkpointIfNeeded(stream source.Stream) error {
	if c.position == c.saved.Position && time.Since(c.saved.Run.Checkpointed) < idleCheckpointInterval {
		return nil
	}
	return c.checkpoint(stream)
}

// checkpoint's order is what keeps a crash from losing changes: the trail,
// then dirchk, and only then the source, which forgets what it is told.
func (c *capture) checkpoint(stream source.Stream) error {
	synced, err := c.writer.Sync()
	if err != nil {
		return err
	}
	c.saved.Trails[0].Synced, c.saved.Position, c.saved.Timeline = synced, c.position, stream.Timeline()
	c.saved.Run.Checkpoint(stream.Lag())
	if err := c.save(); err != nil {
		return err
	}
	stream.Confirm(c.saved.Position)
	return nil
}
