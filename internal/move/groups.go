package move

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/retry"
)

// stopped is the error for a group that does not run.
type stopped struct {
	ops.Status
}

func (s *stopped) Error() string {
	if s.State == ops.Abended {
		return fmt.Sprintf("%s has abended: %s", s.Group, s.Cause)
	}
	return fmt.Sprintf("%s has been stopped", s.Group)
}

func (m *mover) runs(g ops.Group) bool { return m.admin.Status(g).State == ops.Running }

// startGroups makes children of those that do not run, so that they end with this process.
func (m *mover) startGroups(ctx context.Context) error {
	for _, g := range m.groups() {
		if !m.Home.Extracts().Has(g.Name) && !m.Home.Replicats().Has(g.Name) {
			return fmt.Errorf("%s has been deleted, so the sync cannot go on: remove the rest with %s, and begin again with --replace", g, m.command("sync --abandon"))
		}
	}
	for _, g := range m.groups() {
		if err := m.start(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) start(ctx context.Context, g ops.Group) error {
	if m.runs(g) {
		return nil
	}
	// What it logs is in its report. This file gets its last words.
	output := m.Home.OutputPath(g.Name)
	if err := os.WriteFile(output, nil, 0o600); err != nil {
		return err
	}
	process, err := child.Start(exec.Command(m.Program, "--home="+string(m.Home), "--log=none", strings.ToLower(string(g.Process)), g.Name), output)
	if err != nil {
		return err
	}
	for m.children[g] = process; ; {
		if _, err := control.Ask(ctx, m.Home, g.Name, control.Request{Verb: control.GetStatus}); err == nil {
			return nil
		}
		if s := m.admin.Status(g); !process.Running() && s.State != ops.Running {
			s.State, s.Cause = ops.Abended, cmp.Or(strings.TrimPrefix(strings.TrimSpace(process.Output()), "trailgate: "), s.Cause)
			return &stopped{s}
		}
		if err := retry.Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// stop ends a group, whoever has started it. One that abends on the way is like one that had before.
func (m *mover) stop(ctx context.Context, g ops.Group) error {
	if !m.runs(g) {
		return nil
	}
	if err := m.admin.Stop(ctx, g); m.runs(g) {
		return err
	}
	return nil
}

func (m *mover) stopGroups(ctx context.Context) error {
	m.paused = false
	return cmp.Or(m.stop(ctx, m.extract()), m.stop(ctx, m.replicat()))
}

// leave ends the children, and leaves the groups that others have started as they were.
func (m *mover) leave(ctx context.Context) {
	if err := m.pause(context.WithoutCancel(ctx), false); err != nil {
		m.log.Warn("the Extract is still suspended: run SEND "+m.extract().Name+", RESUME", "cause", err)
	}
	var ending sync.WaitGroup
	for _, process := range m.children {
		ending.Go(func() { _ = process.Stop(syscall.SIGTERM) }) // a failure on the way has been reported
	}
	ending.Wait()
	clear(m.children)
	m.relay()
	m.Screen.Clear()
}

func (m *mover) checkGroups() error {
	for _, g := range m.groups() {
		if s := m.admin.Status(g); s.State != ops.Running {
			return &stopped{s}
		}
	}
	return nil
}
