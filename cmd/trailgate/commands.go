package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/trailgate/trailgate/adminclient"
	"github.com/trailgate/trailgate/internal/demo"
	"github.com/trailgate/trailgate/internal/prompt"
	"github.com/trailgate/trailgate/trail"
)

// version is set by the Makefile. After go install, it is the one that Go records.
var version string

type versionCommand struct{}

func (versionCommand) Run() error {
	info, _ := debug.ReadBuildInfo() // every module build has it
	_, err := fmt.Printf("trailgate %s (trail format %d, %s)\n", cmp.Or(version, info.Main.Version), trail.FormatVersion, runtime.Version())
	return err
}

type demoCommand struct {
	Keep bool `help:"Then leave it running, with the web console, until Ctrl-C."`
}

func (c demoCommand) Run(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return demo.Run(ctx, program, c.Keep, os.Stdout)
}

type adminCommand struct {
	Command []string `short:"c" sep:"none" placeholder:"COMMAND" help:"A command to run. Several run in order, before FILE."`
	JSON    bool     `help:"Print one object for each command."`
	Serve   bool     `hidden:"" help:"For the Manager: run the command of one of its callers."`
	File    string   `arg:"" optional:"" predictor:"file" help:"A file of commands. With neither this nor -c, they are read from standard input."`
}

func (c adminCommand) Run(ctx context.Context, env environment) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	options := adminclient.Options{Home: env.home, Program: program, Out: os.Stdout, JSON: c.JSON, Log: env.log, Interactive: true}
	if c.Serve {
		return adminclient.Serve(ctx, options, os.Stdin)
	}
	client := adminclient.New(options)
	defer client.Close()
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
	case prompt.Available():
		return atPrompt(client.Prompt)
	}
	return client.Run(ctx, "stdin", os.Stdin)
}

// atPrompt leaves Ctrl-C to the prompt, where it cancels only a command.
func atPrompt(run func(context.Context, func(error)) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return run(ctx, report)
}
