// Package retry rides out the passing faults of a database connection.
package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// patience is how long work that someone waits for may go without progress.
const patience = time.Minute

// Policy says when to give up.
type Policy struct {
	// Forever is for a process that follows. Other work gives up after a
	// minute without progress, and at once if its first connection fails.
	Forever bool
	// Progress returns how far the work has got.
	Progress func() trail.CommitID
	Log      hclog.Logger
	// Troubled, if it is set, hears of each fault that is waited out.
	Troubled func(error)
}

// Do calls attempt until it succeeds or fails for good. If ctx ends first, it
// returns the context's error.
func (p Policy) Do(ctx context.Context, attempt func() error) error {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = 100*time.Millisecond, 5*time.Second
	var reached trail.CommitID
	var stuckSince time.Time
	for first := true; ; first = false {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil || !session.Transient(err) {
			return err
		}
		if _, unreachable := errors.AsType[*pgconn.ConnectError](err); unreachable && first && !p.Forever {
			return err
		}
		if now := p.Progress(); first || now != reached {
			reached, stuckSince = now, time.Now()
			delays.Reset()
		}
		if !p.Forever && time.Since(stuckSince) > patience {
			return fmt.Errorf("no progress for a minute: %w", err)
		}
		delay := delays.NextBackOff()
		p.Log.Warn("trying again", "in", delay.Round(time.Millisecond), "cause", err)
		if p.Troubled != nil {
			p.Troubled(err)
		}
		if err := Pause(ctx, delay); err != nil {
			return err
		}
	}
}

// Pause waits for a time, or returns the context's error.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
