// Package rig runs the shop example with the real program, between two
// databases. The demo, the tests and the benchmark share it.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/trailgate/trailgate/examples"
	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
)

// The example's groups and trail.
const (
	Extract  = "eshop"
	Replicat = "rshop"
	Trail    = "dirdat/sa"
)

// Rig is a home, the program to run in it, and the addresses of its databases.
type Rig struct {
	Program, Home  string
	Source, Target string
}

// Install writes the example into the home, with the rig's addresses. Edits
// are pairs of old and new text.
func (r Rig) Install(edits ...string) error {
	replacer := strings.NewReplacer(append(edits,
		"postgres://postgres@127.0.0.1:5432/shop", r.Source, "postgres://postgres@127.0.0.1:5433/shop", r.Target)...)
	return fs.WalkDir(examples.Files, "shop", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(r.Home, strings.TrimPrefix(name, "shop"))
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(path, 0o750)
		}
		text, err := examples.Files.ReadFile(name)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(replacer.Replace(string(text))), 0o600)
	})
}

// Command returns the program with its arguments, to be run in the home.
func (r Rig) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.Program, args...)
	cmd.Dir, cmd.Env = r.Home, append(os.Environ(), "TRAILGATE_HOME=.")
	return cmd
}

// Run runs the program to its end, and returns all that it printed.
func (r Rig) Run(ctx context.Context, args ...string) (string, error) {
	out, err := r.Command(ctx, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("trailgate %s: %w\n%s", args[0], err, out)
	}
	return string(out), err
}

// Start runs the program in the background. Its output is appended to a file
// in the home that is named after the command.
func (r Rig) Start(ctx context.Context, args ...string) (*child.Process, error) {
	return child.Start(r.Command(ctx, args...), filepath.Join(r.Home, args[0]+".log"))
}

// StartManager runs the home's in the background, and returns when it listens.
func (r Rig) StartManager(ctx context.Context) (manager *child.Process, address string, err error) {
	for manager, err = r.Start(ctx, "manager"); err == nil && address == ""; time.Sleep(10 * time.Millisecond) {
		reply, _ := control.Ask(ctx, home.Home(r.Home), home.Manager, control.Request{Verb: control.GetStatus}) // it may not listen yet
		if address = reply.Status.Address; !manager.Running() {
			err = errors.New(manager.Output())
		}
	}
	return manager, address, err
}
