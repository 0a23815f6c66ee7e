// Package replicat applies a trail to a target database, or sends it to Kafka,
// each transaction exactly once.
package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// Options name a Replicat and say how to run it.
type Options struct {
	// Home is the folder that holds dirprm and dirchk.
	Home  string
	Group string
	// Once makes Run return when it has applied all that the trail held at its start.
	Once bool
	// Log may be nil.
	Log hclog.Logger
}

// Run runs a Replicat until ctx ends, which is a clean stop, or until a fault
// that will not pass. With Once, a stop before the end is the context's error.
func Run(ctx context.Context, opts Options) error {
	h := home.Home(opts.Home)
	if name := strings.ToLower(opts.Group); syntax.IsGroupName(name) && !h.Replicats().Has(name) {
		if params, err := h.Params(paramfile.Replicat, name); err == nil && params.Running.Special && len(params.Trails) > 0 {
			return specialRun(ctx, h, name, opts)
		}
	}
	g, unlock, err := claim(ctx, opts)
	if err != nil {
		return err
	}
	defer unlock()
	g.saved.Run.Begin(g.saved.Position)
	if err = h.Announce(g.name); err == nil {
		err = g.save()
	}
	if err == nil {
		err = g.run(ctx, opts)
	}
	err = g.saved.Run.End(err, opts.Once)
	return errors.Join(err, g.save())
}

// claim locks the group, and loads its record.
func claim(ctx context.Context, opts Options) (_ *group, unlock func(), err error) {
	h := home.Home(opts.Home)
	name, unlock, err := home.Claim(ctx, h.Replicats(), opts.Group)
	if err != nil {
		return nil, nil, err
	}
	g := &group{home: h, name: name}
	g.save = func() error { return h.Replicats().Save(name, g.saved) }
	if g.saved, err = h.Replicats().Load(name); err != nil {
		unlock()
		return nil, nil, err
	}
	return g, unlock, nil
}

// specialRun runs a file that has no group in the home.
func specialRun(ctx context.Context, h home.Home, name string, opts Options) error {
	_, unlock, err := h.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	g := &group{home: h, name: name, save: func() error { return nil }}
	return g.run(ctx, opts)
}

// group is a Replicat's standing in its home.
type group struct {
	home  home.Home
	name  string
	saved home.Replicat
	save  func() error
}

func (g *group) job(ctx context.Context, p *live.Process) (*job, error) {
	params := p.Params()
	for _, prefix := range params.Trails {
		if g.saved.Trail = cmp.Or(g.saved.Trail, prefix); !g.home.SamePath(prefix, g.saved.Trail) {
			return nil, fmt.Errorf("%s says EXTTRAIL %s, but ADD REPLICAT gave the group %s: correct the file", params.Name, prefix, g.saved.Trail)
		}
	}
	j := newJob(g.home, g.files(ctx, params), p, scope{Selection: mapping.Of(params)})
	j.table, j.after, j.beginTime, j.positioned = checkpoint.TableOf(g.saved.Table, params), g.saved.Begin.After, g.saved.Begin.Time, g.home.Replicats().Has(g.name)
	j.remembered = checkpoint.Row{Trail: g.saved.TrailID, Position: g.saved.Position}
	return j, nil
}

func (g *group) run(ctx context.Context, opts Options) error {
	return live.Run(ctx, g.home, paramfile.Replicat, g.name, opts.Log, func(ctx context.Context, p *live.Process) error {
		j, err := g.job(ctx, p)
		if err != nil {
			return err
		}
		if j.follow = !opts.Once && !j.running.Once; !j.follow {
			if err := g.home.CheckTrailExists(g.saved.Trail); err != nil {
				return err
			}
		}
		for _, s := range g.saved.Skipped {
			p.Stats.Add(time.Now(), []stats.Entry{{Flow: stats.Flow{From: s.Table, To: s.Target}, Counts: stats.Counts{Discards: s.Changes}}})
			j.running.Discards.Purge = false
		}
		g.saved.Skipped = nil
		if !g.saved.Begin.IsZero() {
			j.log.Info("skipping " + g.saved.Begin.Skips())
		}
		err = j.progress.everySecond(ctx, func() error { return g.report(j) }, func(ctx context.Context) error { return j.run(ctx, g.name) })
		if s := j.progress.get(); err == nil || errors.Is(err, context.Canceled) {
			j.log.Info("stopped", "position", s.Reached.ID, "transactions", s.Transactions, "changes", s.Changes)
		}
		return errors.Join(err, g.report(j))
	})
}

// report notes a new checkpoint in the home, for INFO and for purging.
func (g *group) report(j *job) error {
	s, saved := j.progress.get(), &g.saved
	begun := s.Transactions > 0 || !saved.Begin.After.IsZero() && s.Reached.ID.Compare(saved.Begin.After) >= 0
	switch {
	case s.trailID != "" && (s.Reached.ID != saved.Position || s.trailID != saved.TrailID || begun && !saved.Begin.IsZero()):
		saved.Table, saved.TrailID, saved.Position, saved.At, saved.Committed = j.table, s.trailID, s.Reached.ID, s.at, s.Reached.Time.UTC()
		if begun {
			saved.Begin = home.Start{}
		}
	case s.caughtUp() && (saved.Run.LagSeconds > 0 || time.Since(saved.Run.Checkpointed) > 5*time.Second):
		s.lag = 0
	default:
		return nil
	}
	saved.Run.Checkpoint(s.lag)
	return g.save()
}
