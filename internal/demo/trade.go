package demo

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/rig"
)

// The demo's timetable, in seconds.
const (
	killAt    = 5
	restartAt = 8
	closeAt   = 13
	giveUpAt  = 45
)

// reading is one side's state at a moment.
type reading struct {
	Orders int64     `json:"orders"`
	Latest time.Time `json:"latest"`
	Rows   int64     `json:"rows"`
}

// Every order also updates one customer and three products.
const readingSQL = `SELECT json_build_object('orders', max(id), 'latest', max(placed),
	'rows', (SELECT count(*) FROM visits) * 6 + (SELECT sum(sold) FROM products)) FROM orders`

// trade takes orders at the source while it watches the target.
func (d *demo) trade(ctx context.Context) error {
	d.say("\nTaking orders as fast as the source can. Each is a transaction of nine rows.")
	d.say("  %6s %14s %14s %15s %8s", "second", "source orders", "target orders", "rows/s applied", "lag")
	group, ctx := errgroup.WithContext(ctx)
	closed := make(chan struct{})
	group.Go(func() error {
		defer close(closed)
		for end := time.Now().Add(closeAt * time.Second); time.Now().Before(end); {
			if err := rig.Exec(ctx, d.Source, "SET synchronous_commit = off", "CALL take_orders(500)"); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error { return d.watch(ctx, closed) })
	return group.Wait()
}

func (d *demo) watch(ctx context.Context, closed <-chan struct{}) error {
	var previous reading
	tick, last := time.Tick(time.Second), time.Now()
	for second := 1; second <= giveUpAt; second++ {
		<-tick
		final := false
		select {
		case <-closed:
			final = true
		default:
		}
		source, err := rig.Query[reading](ctx, d.Source, readingSQL)
		if err != nil {
			return err
		}
		target, err := rig.Query[reading](ctx, d.Target, readingSQL)
		if err != nil {
			return err
		}
		lag := "-"
		if target.Orders > 0 {
			lag = fmt.Sprintf("%.2f s", max(source.Latest.Sub(target.Latest), 0).Seconds())
		}
		d.say("  %6d %14d %14d %15.0f %8s", second, source.Orders, target.Orders, float64(target.Rows-previous.Rows)/time.Since(last).Seconds(), lag)
		if final && second > restartAt && target.Orders == source.Orders {
			return nil
		}
		previous, last = target, time.Now()
		if err := d.interfere(ctx, second); err != nil {
			return err
		}
	}
	return fmt.Errorf("the target has not caught up after %d seconds", giveUpAt)
}

// interfere keeps to the timetable, and notices a group that ends outside it.
func (d *demo) interfere(ctx context.Context, second int) (err error) {
	expected := []*child.Process{d.extract}
	switch {
	case second == killAt:
		d.say("  $ kill -9 the Replicat")
		_ = d.replicat.Stop(syscall.SIGKILL) // that it was killed is no news
	case second == restartAt:
		d.say("  $ trailgate replicat %s &", rig.Replicat)
		d.replicat, err = d.Start(context.WithoutCancel(ctx), "replicat", rig.Replicat)
	case second < killAt || second > restartAt:
		expected = append(expected, d.replicat)
	}
	for _, group := range expected {
		if !group.Running() {
			return fmt.Errorf("a group has ended:\n%s", group.Output())
		}
	}
	return err
}
