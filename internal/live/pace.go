package live

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// pace is the limits on a group's rate. Either may be nil.
type pace struct{ changes, bytes *rate.Limiter }

func newPace(running *rule.Process) *pace {
	return &pace{newLimiter(running.MaxRate), newLimiter(running.MaxMegabytesPerSecond * 1e6)}
}

// newLimiter gives a burst, which makes up for sleeps that last longer than they should.
func newLimiter(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), (perSecond+19)/20)
}

// Pace waits until the limits on the group's rate allow a change.
func (p *Process) Pace(ctx context.Context, rec *trail.Record) (err error) {
	limits := p.pace.Load()
	if limits.changes != nil {
		err = limits.changes.Wait(ctx)
	}
	if limits.bytes == nil {
		return err
	}
	for left := textBytes(rec.Old) + textBytes(rec.New); left > 0 && err == nil; left -= limits.bytes.Burst() {
		err = limits.bytes.WaitN(ctx, min(left, limits.bytes.Burst()))
	}
	return err
}

func textBytes(row []trail.Value) (n int) {
	for _, v := range row {
		n += len(v.Text)
	}
	return n
}
