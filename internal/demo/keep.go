package demo

import (
	"context"
	"fmt"
	"math"
	"syscall"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rig"
)

// keep serves the console, and takes orders at an easy pace, until ctx ends.
func (d *demo) keep(ctx context.Context) error {
	h := home.Home(d.Home)
	if err := home.Replace(h.ParamsPath(home.Manager), []byte("PORT 0\n"), 0o600); err != nil {
		return err
	}
	manager, address, err := d.StartManager(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	// The console may have started groups, which would outlive their servers.
	defer func() {
		_ = manager.Stop(syscall.SIGTERM)
		_, _ = d.Run(context.WithoutCancel(ctx), "admin", "-c", "STOP ER *")
	}()
	token, err := home.ReadToken(h.TokenPath())
	if err != nil {
		return err
	}
	d.say("\nThe shop goes on taking orders, until Ctrl-C ends the demo.\n\n  Console: http://%s/\n  Token:   %s\n  Admin:   trailgate --home %s admin\n", address, token, d.Home)
	for ; err == nil && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		tide := 1 + math.Sin(float64(time.Now().Unix())/20)
		err = rig.Exec(ctx, d.Source, "SET synchronous_commit = off", fmt.Sprintf("CALL take_orders(%.0f)", 3+6*tide))
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
