package extract

import (
	"context"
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

// capture moves a source's changes into a trail.
type capture struct {
	home         home.Home
	group        string
	once         bool
	log          hclog.Logger
	open         func(context.Context, source.Request) (source.Stream, error)
	params       *paramfile.File
	registration home.Registration

	saved   home.Extract
	writer  *trail.Writer
	started bool           // the writer has its file
	end     trail.CommitID // where a run with once stops
	stalls  int

	transactions, changes int64
}

func (c *capture) save() error { return c.home.Extracts().Save(c.group, c.saved) }

// connection captures over one connection to the source.
func (c *capture) connection(ctx context.Context) error {
	last := c.writer.Last().ID
	stream, err := c.open(ctx, source.Request{
		Params: c.params, Registration: c.registration, Log: c.log, LastCommit: last, Timeline: c.saved.Timeline, Stalls: c.stalls,
		Position: slices.MaxFunc([]trail.CommitID{c.registration.Since, c.saved.Position, last}, trail.CommitID.Compare),
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := c.begin(ctx, stream); err != nil {
		return err
	}
	start := stream.Position()
	c.log.Info("capturing", "slot", c.registration.Slot, "after", start, "trail", c.saved.Trails[0].Prefix)
	err = c.pump(ctx, stream)
	if c.stalls++; stream.Position() != start {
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
		if c.once && stream.Position().Compare(c.end) >= 0 {
			return nil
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

// write takes nil for a pause, in which readers get to see what has arrived.
func (c *capture) write(rec *trail.Record) error {
	switch {
	case rec == nil:
		return c.writer.Flush()
	case rec.Op == trail.OpCommit:
		c.transactions++
	default:
		c.changes++
	}
	return c.writer.Write(rec)
}

func (c *capture) checkpointIfNeeded(stream source.Stream) error {
	if stream.Position() == c.saved.Position && time.Since(c.saved.Run.Checkpointed) < idleCheckpointInterval {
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
	c.saved.Trails[0].Synced, c.saved.Position, c.saved.Timeline = synced, stream.Position(), stream.Timeline()
	c.saved.Run.Checkpoint(stream.Lag())
	if err := c.save(); err != nil {
		return err
	}
	stream.Confirm(c.saved.Position)
	return nil
}
