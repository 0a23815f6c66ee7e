package ship

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/retry"
)

// farewell is how long a process that is told to stop goes on sending.
const farewell = 5 * time.Second

// Fleet is the senders of one process.
type Fleet []*Sender

// Beside sends while work runs, and then the rest. A sender's fault that will
// not pass ends the work. After a stop or a failure, the rest gets only a moment.
func (f Fleet) Beside(ctx context.Context, work func(context.Context) error) error {
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	finish := make(chan struct{})
	var senders errgroup.Group
	for _, s := range f {
		senders.Go(func() error {
			err := s.Run(sending, finish)
			if err != nil {
				stopWork()
			}
			return err
		})
	}
	err := work(working)
	if close(finish); err != nil {
		stopWork()
	}
	defer context.AfterFunc(working, func() { _ = retry.Pause(sending, farewell); stopSending() })()
	unsent := senders.Wait()
	switch {
	case unsent == nil || err != nil && !errors.Is(err, context.Canceled):
		return err
	case ctx.Err() != nil:
		f[0].Live.Log.Warn("not all is delivered yet; the next run sends the rest", "cause", unsent)
		return ctx.Err()
	}
	return unsent
}

// Alone is the work of a process that only sends. It has report save their states
// every second that they change, and at the end. Once makes it send only what is there.
func (f Fleet) Alone(ctx context.Context, once bool, report func(least State) error) error {
	p := f[0].Live
	for _, s := range f {
		s.Gate = &p.Gate
	}
	reporting, stop := context.WithCancel(ctx)
	defer stop()
	var watcher errgroup.Group
	watcher.Go(func() error { defer stop(); return f.watch(reporting, report) })
	err := f.Beside(reporting, func(ctx context.Context) error {
		if once {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	})
	stop()
	return cmp.Or(watcher.Wait(), report(f.least()), err)
}

func (f Fleet) watch(ctx context.Context, report func(State) error) error {
	var reported State
	for at := (time.Time{}); retry.Pause(ctx, 100*time.Millisecond) == nil; {
		now := f.least()
		f[0].Live.Update(func(s *control.Status) {
			s.Ready, s.AtEOF, s.Position, s.LagSeconds = now.Ready, now.AtEnd, now.Position, max(now.Lag, 0).Seconds()
		})
		// A checkpoint's age counts as lag, so one that is stuck makes none.
		if since := time.Since(at); now != reported && since > time.Second || now.AtEnd && since > 5*time.Second {
			if err := report(now); err != nil {
				return err
			}
			reported, at = now, time.Now()
		}
	}
	return nil
}

// least is the state of the sender that is furthest behind.
func (f Fleet) least() State {
	least := f[0].State()
	for _, s := range f[1:] {
		other := s.State()
		if other.At.Compare(least.At) < 0 {
			least.Delivery, least.Lag = other.Delivery, other.Lag
		}
		least.Ready, least.AtEnd = least.Ready && other.Ready, least.AtEnd && other.AtEnd
	}
	return least
}
