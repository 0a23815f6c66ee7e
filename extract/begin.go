package extract

import (
	"context"
	"fmt"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// seek passes over the commits before the Extract's Begin, on a stream that
// returns no rows. A transaction's position and time come last, so the first
// wanted one is read again on a new connection.
func (c *capture) seek(ctx context.Context, stream source.Stream) (take func(*trail.Record) error, err error) {
	begin, skipped := c.saved.Begin, c.position
	now, err := stream.End(ctx)
	c.log.Info("skipping " + begin.Skips())
	return func(rec *trail.Record) error {
		switch {
		case rec == nil:
			skipped = stream.Position()
		// Commit times do not always rise, so all that follows the first late one is wanted.
		case begin.Precedes(rec.Commit):
			return c.found(skipped)
		case begin.LSN != 0 && now.LSN == 0 && rec.Commit.Time.After(now.Time): // only so can such a source tell
			return fmt.Errorf("the Extract is to begin at %s, but the source's log had reached only %s when it started. Nothing has been skipped: correct that with ALTER EXTRACT", begin, skipped)
		default:
			skipped = rec.Commit.ID
			if begin.LSN == 0 {
				c.noteCommit(rec.Commit)
			}
		}
		switch {
		case begin.IsAt(skipped):
			return c.found(skipped)
		case begin.LSN == 0: // a position may be mistyped, so nothing is given up until it is found
			c.position = skipped
		}
		return nil
	}, err
}

func (c *capture) found(position trail.CommitID) error {
	c.position, c.saved.Begin = position, home.Point{}
	return source.ErrReconnect
}
