package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"

	"github.com/trailgate/trailgate/adminclient"
	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/demo"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

// version is set by the Makefile.
var version = "devel"

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("trailgate %s (trail format %d, %s)\n", version, trail.FormatVersion, runtime.Version())
	return err
}

type demoCommand struct{}

func (demoCommand) Run(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return demo.Run(ctx, program, os.Stdout)
}

type extractCommand struct {
	Group string `arg:"" help:"The Extract's name."`
	Once  bool   `help:"Capture all that has committed so far, then exit."`
}

func (c extractCommand) Run(ctx context.Context, env environment) error {
	return extract.Run(ctx, extract.Options{Home: env.home, Group: c.Group, Once: c.Once, Log: env.log.Named(c.Group)})
}

type replicatCommand struct {
	Group string `arg:"" help:"The Replicat's name."`
	Once  bool   `help:"Apply all that the trail holds now, then exit."`
}

func (c replicatCommand) Run(ctx context.Context, env environment) error {
	return replicat.Run(ctx, replicat.Options{Home: env.home, Group: c.Group, Once: c.Once, Log: env.log.Named(c.Group)})
}

type adminCommand struct {
	Command []string `short:"c" sep:"none" placeholder:"COMMAND" help:"A command to run. Several run in order, before FILE."`
	File    string   `arg:"" optional:"" help:"A file of commands. With neither this nor -c, they are read from standard input."`
}

func (c adminCommand) Run(ctx context.Context, env environment) error {
	client := adminclient.New(env.home, os.Stdout, env.log)
	if len(c.Command) > 0 {
		// As the lines of one script, they are numbered in messages.
		if err := client.Run(ctx, "-c", strings.NewReader(strings.Join(c.Command, "\n"))); err != nil {
			return err
		}
	}
	switch {
	case c.File != "":
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		return client.Run(ctx, c.File, file)
	case len(c.Command) > 0:
		return nil
	case term.IsTerminal(int(os.Stdin.Fd())):
		return client.Prompt(ctx, os.Stdin, report)
	}
	return client.Run(ctx, "stdin", os.Stdin)
}
