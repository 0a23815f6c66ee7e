// Package manager looks after a home's groups: it starts and restarts them,
// receives and purges trails, and serves the console and metrics. It keeps no state, and they do
// not depend on it.
package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
)

type manager struct {
	admin ops.Admin
	rules rule.Manager
	log   *logs.Log
	tasks sync.WaitGroup
}

// Run runs the Manager until ctx ends. Program is the trailgate that runs the groups, and log may be nil.
func Run(ctx context.Context, h home.Home, program string, log hclog.Logger) error {
	_, noParams := os.Stat(h.Path("dirprm"))
	if _, noGroups := os.Stat(h.Path("dirchk")); noParams != nil && noGroups != nil {
		return fmt.Errorf("%s has neither dirprm nor dirchk: name the home with --home, or make one with CREATE SUBDIRS", h)
	}
	_, unlock, err := h.Lock(ctx, home.Manager)
	if err != nil {
		return err
	}
	defer unlock()
	if err := h.Announce(home.Manager); err != nil {
		return err
	}
	return live.Run(ctx, h, paramfile.Manager, home.Manager, log, func(ctx context.Context, p *live.Process) error {
		m := &manager{rules: p.Params().Running.Manager, log: p.Log}
		m.admin = ops.Admin{Home: h, Program: program, Log: p.Log, Approve: func(string) error { return nil }}
		return m.run(ctx, p)
	})
}

func (m *manager) run(ctx context.Context, p *live.Process) error {
	server, err := m.listen(ctx, p.Params().Name)
	if err != nil {
		return err
	}
	defer server.Close()
	m.log.Info("listening", "address", server.Address)
	m.autostart(ctx)
	restarter := &restarter{manager: m, tried: map[ops.Group]*attempts{}}
	m.every(ctx, 500*time.Millisecond, restarter.look)
	m.every(ctx, m.rules.PurgeEvery, m.purge)
	m.every(ctx, m.rules.Lag.Every, m.reportLags)
	p.Update(func(s *control.Status) { s.Ready, s.Address = true, server.Address })
	<-ctx.Done()
	m.tasks.Wait()
	return nil
}

// every runs a task now, and then after each pause. No fault ends the Manager.
func (m *manager) every(ctx context.Context, pause time.Duration, task func(context.Context)) {
	m.tasks.Go(func() {
		for task(ctx); retry.Pause(ctx, pause) == nil; {
			task(ctx)
		}
	})
}

func (m *manager) groups() []ops.Group {
	all, err := m.admin.Groups()
	if err != nil {
		m.log.Warn("the groups cannot be listed", "cause", err)
	}
	return all
}

func (m *manager) autostart(ctx context.Context) {
	for _, g := range m.groups() {
		if slices.ContainsFunc(m.rules.Starts, func(r rule.Groups) bool { return r.Has(string(g.Process), g.Name) }) {
			m.tasks.Go(func() { m.start(ctx, g, "AUTOSTART") })
		}
	}
}

func (m *manager) start(ctx context.Context, g ops.Group, why string) {
	switch err := m.admin.Start(ctx, g); {
	case err == nil:
		m.log.Note("started by "+why, "group", g.Name)
	case !errors.Is(err, ops.ErrRunning) && ctx.Err() == nil:
		m.log.Warn(why+" failed", "group", g.Name, "cause", err)
	}
}

func (m *manager) purge(ctx context.Context) {
	deleted, err := m.admin.Purge(ctx, m.rules.Purges)
	for _, path := range deleted {
		m.log.Note("purged", "file", path)
	}
	if err != nil && ctx.Err() == nil {
		m.log.Warn("purging failed", "cause", err)
	}
}

func (m *manager) reportLags(ctx context.Context) {
	r := m.rules.Lag
	if r.Info < 0 && r.Critical < 0 {
		return
	}
	for _, h := range m.admin.Glance(ctx, m.groups()) {
		switch lag := h.Lag().Round(time.Second); {
		case h.State != ops.Running:
		case r.Critical >= 0 && h.Lag() >= r.Critical:
			m.log.Warn("the lag is critical", "group", h.Name, "lag", lag)
		case r.Info >= 0 && h.Lag() >= r.Info:
			m.log.Note("lag", "group", h.Name, "lag", lag)
		}
	}
}
