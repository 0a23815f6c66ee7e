package sqlexec

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Schedule is the scripts of a group, and the database that they are for.
type Schedule struct {
	Address string
	Scripts []rule.Script
	// Forever is as in retry.Policy.
	Forever bool
	Log     hclog.Logger
}

// Around runs work, and the scripts before it, beside it and after its clean
// end. A script that fails ends the work.
func (s Schedule) Around(ctx context.Context, work func(context.Context) error) error {
	if err := s.runAll(ctx, s.Forever, func(script rule.Script) bool { return !isSetting(script) && script.Every == 0 && !script.OnExit }); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	timers, working := errgroup.WithContext(working)
	for _, script := range s.Scripts {
		if script.Every > 0 {
			timers.Go(func() error { return s.repeat(working, script) })
		}
	}
	err := work(working)
	stop()
	if failure := timers.Wait(); !errors.Is(failure, context.Canceled) && failure != nil {
		return failure
	}
	if err == nil || errors.Is(err, context.Canceled) {
		if failure := s.runAll(context.WithoutCancel(ctx), false, func(script rule.Script) bool { return script.OnExit }); failure != nil {
			return failure
		}
	}
	return err
}

func (s Schedule) repeat(ctx context.Context, script rule.Script) error {
	for tick := time.Tick(script.Every); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if err := s.runAll(ctx, true, func(other rule.Script) bool { return other == script }); err != nil {
			return err
		}
	}
}

// runAll runs the scripts that are due on a connection of their own, after the settings.
func (s Schedule) runAll(ctx context.Context, forever bool, due func(rule.Script) bool) error {
	left := slices.DeleteFunc(slices.Clone(s.Scripts), func(script rule.Script) bool { return !due(script) })
	if len(left) == 0 {
		return nil
	}
	policy := retry.Policy{Forever: forever, Log: s.Log, Progress: func() trail.CommitID { return trail.CommitID{} }}
	return policy.Do(ctx, func() error {
		conn, err := session.Connect(ctx, s.Address)
		if err != nil {
			return err
		}
		defer session.Close(conn)
		opened, err := Open(ctx, conn, s.Scripts)
		if err == nil {
			_, err = conn.Exec(ctx, "SELECT pg_catalog.set_config('search_path', $1, false)", string(opened.searchPath))
		}
		for err == nil && len(left) > 0 {
			if err = run(ctx, conn, left[0]); err == nil {
				left = left[1:]
			}
		}
		return err
	})
}
