package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/manager"
	"github.com/trailgate/trailgate/internal/monitor"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/ship"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
)

type listenFlag struct {
	Listen string `placeholder:"[HOST:]PORT" help:"Serve the group's /metrics and /healthz, on loopback unless HOST is given."`
}

// around serves for as long as run runs.
func (f listenFlag) around(env environment, process paramfile.Process, group string, run func() error) error {
	if f.Listen == "" {
		return run()
	}
	address := f.Listen
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	server, err := monitor.Listen(address, nil, monitor.Routes(monitor.Watch{
		Admin: ops.Admin{Home: home.Home(env.home), Log: env.log, Resident: true}, Only: ops.Group{Process: process, Name: strings.ToLower(group)}, CriticalLag: -1,
	}), env.log)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer server.Close()
	env.log.Info("listening", "address", server.Address)
	return run()
}

type extractCommand struct {
	Group string `arg:"" predictor:"group" help:"The Extract's name."`
	Once  bool   `help:"Capture all that has committed so far, then exit."`
	listenFlag
}

func (c extractCommand) Run(ctx context.Context, env environment) error {
	return c.around(env, paramfile.Extract, c.Group, func() error {
		return extract.Run(ctx, extract.Options{Home: env.home, Group: c.Group, Once: c.Once, Log: env.processLog(c.Group)})
	})
}

type replicatCommand struct {
	Group string `arg:"" predictor:"group" help:"The Replicat's name."`
	Once  bool   `help:"Apply all that the trail holds now, then exit."`
	listenFlag
}

func (c replicatCommand) Run(ctx context.Context, env environment) error {
	return c.around(env, paramfile.Replicat, c.Group, func() error {
		return replicat.Run(ctx, replicat.Options{Home: env.home, Group: c.Group, Once: c.Once, Log: env.processLog(c.Group)})
	})
}

type pathCommand struct {
	Group string `arg:"" predictor:"group" help:"The path's name."`
	Once  bool   `help:"Deliver all that the trail holds now, then exit."`
	listenFlag
}

func (c pathCommand) Run(ctx context.Context, env environment) error {
	return c.around(env, paramfile.Path, c.Group, func() error {
		return ship.RunPath(ctx, home.Home(env.home), c.Group, c.Once, env.processLog(c.Group))
	})
}

type managerCommand struct{}

func (managerCommand) Run(ctx context.Context, env environment) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return manager.Run(ctx, home.Home(env.home), program, env.processLog(home.Manager))
}
