package binlog

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
)

// clock is how far a stream has got in time, by the source's clock.
type clock struct {
	// At the time heard, it had all that committed up to reached.
	heard, reached time.Time
	committed      time.Time
	// beaten is set if the latest item was a heartbeat. Before opening, where the log ended at first, one may only mean that the server is looking.
	beaten  bool
	opening uint64
	// assumed is the latest time that it has been taken to have passed, for want of a later commit.
	assumed time.Time
}

// Heard implements source.Stream.
func (c *clock) Heard() time.Time { return c.heard }

// Lag implements source.Stream.
func (c *clock) Lag() time.Duration { return max(c.heard.Sub(c.reached), 0) }

// End implements source.Stream.
func (s *stream) End(ctx context.Context) (home.Point, error) {
	return present(ctx, s.conn, s.log.ByGTID)
}

// conversionLag is how long OceanBase's binlog service, when it has nothing to send, is taken to be behind at most.
const conversionLag = 10 * time.Second

// Passed implements source.Stream.
func (s *stream) Passed(_ context.Context, end home.Point) (bool, error) {
	switch {
	case end.LSN != 0:
		return end.IsAt(s.Position()), nil
	case !s.committed.Before(end.Time):
		return true, nil
	case s.reached.Sub(end.Time) < conversionLag:
		return false, nil
	}
	if end.Time.After(s.assumed) {
		s.assumed = end.Time
	}
	return true, nil
}

// timestamp returns one of OceanBase's versions, and the point that divides the commits that it shows from the others.
// Versions are in nanoseconds, and the binlog has microseconds.
func timestamp(ctx context.Context, c *mysql.Conn) (version int64, point home.Point, err error) {
	now := c.Now().UnixNano()
	if c.AtLeast(4, 2) {
		row, err := c.Row(ctx, "SELECT MAX(TS_VALUE) FROM oceanbase.V$OB_TIMESTAMP_SERVICE")
		if err != nil {
			return 0, point, fmt.Errorf("the tenant's timestamp service cannot be read (%w): give the user SELECT on oceanbase.*", err)
		}
		if now, err = strconv.ParseInt(row[0], 10, 64); err != nil {
			return 0, point, fmt.Errorf("the tenant's timestamp service gives %q, which is no version", row[0])
		}
	}
	micro := now / 1000
	if !c.AtLeast(4) { // its versions are in microseconds
		return micro - 1, home.Point{Time: time.UnixMicro(micro).UTC()}, nil
	}
	return micro*1000 - 1, home.Point{Time: time.UnixMicro(micro).UTC()}, nil
}
