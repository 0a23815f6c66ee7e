// Package demo shows Trailgate at work between two throwaway servers.
package demo

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/rig"
)

//go:embed shop.sql
var shopSQL string

type demo struct {
	rig.Rig
	out               io.Writer
	extract, replicat *child.Process
}

// Run runs the demo with the trailgate binary at program, and leaves nothing behind.
// With keep, it goes on until ctx ends.
func Run(ctx context.Context, program string, keep bool, out io.Writer) (err error) {
	d := &demo{Rig: rig.Rig{Program: program}, out: out}
	d.say("Starting two throwaway PostgreSQL servers.")
	servers, err := rig.StartServers(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Remove()) }()
	if d.Home, err = os.MkdirTemp("", "trailgate-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.Home)) }()
	defer d.stopGroups()

	d.Source, d.Target = servers.Source.URL("postgres"), servers.Target.URL("postgres")
	d.say("The source is on port %d, and the target on port %d.", servers.Source.Port, servers.Target.Port)
	for _, step := range []func(context.Context) error{d.setUp, d.trade, d.verify} {
		if err := step(ctx); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	if keep {
		err = d.keep(ctx)
	}
	d.say("Cleaning up.")
	return err
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

// show runs a command and prints its output, indented.
func (d *demo) show(ctx context.Context, args ...string) error {
	d.say("\n$ trailgate %s", strings.Join(args, " "))
	out, err := d.Run(ctx, args...)
	if err == nil {
		d.say("  %s", strings.ReplaceAll(strings.TrimSpace(out), "\n", "\n  "))
	}
	return err
}

func (d *demo) setUp(ctx context.Context) (err error) {
	if err := errors.Join(rig.Exec(ctx, d.Source, shopSQL), rig.Exec(ctx, d.Target, shopSQL), d.Install()); err != nil {
		return err
	}
	d.say("Both have a shop's five empty tables. The parameter files are those of examples/shop.")
	if err := d.show(ctx, "admin", "setup.oby"); err != nil {
		return err
	}
	d.say("\n$ trailgate extract %s &\n$ trailgate replicat %s &", rig.Extract, rig.Replicat)
	if d.extract, err = d.Start(ctx, "extract", rig.Extract); err != nil {
		return err
	}
	if d.replicat, err = d.Start(ctx, "replicat", rig.Replicat); err != nil {
		return err
	}
	return rig.Exec(ctx, d.Source, "CALL stock_up()")
}

func (d *demo) stopGroups() {
	for _, group := range []*child.Process{d.extract, d.replicat} {
		if group != nil {
			_ = group.Stop(syscall.SIGTERM) // a failure on the way has been reported
		}
	}
}

func (d *demo) verify(ctx context.Context) error {
	d.say("\nComparing every row of both sides:")
	digests, err := d.Verify(ctx)
	if err != nil {
		return err
	}
	for _, digest := range digests {
		d.say("  %-20s %8d rows, equal", digest.Table, digest.Rows)
	}
	d.say("\nThe target equals the source: nothing was lost or applied twice.")
	return nil
}
