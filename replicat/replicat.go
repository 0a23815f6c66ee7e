// Package replicat applies a trail to a target database, each transaction
// exactly once.
package replicat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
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
	name, unlock, err := home.Claim(ctx, h.Replicats(), opts.Group)
	if err != nil {
		return err
	}
	defer unlock()
	g := &group{home: h, name: name}
	if g.saved, err = h.Replicats().Load(name); err != nil {
		return err
	}
	g.saved.Run.Begin()
	if err = g.save(); err == nil {
		err = g.run(ctx, opts)
	}
	err = g.saved.Run.End(err, opts.Once)
	return errors.Join(err, g.save())
}

// group is a Replicat's standing in its home.
type group struct {
	home  home.Home
	name  string
	saved home.Replicat
}

func (g *group) save() error { return g.home.Replicats().Save(g.name, g.saved) }

func (g *group) run(ctx context.Context, opts Options) error {
	params, err := g.home.Params(paramfile.Replicat, g.name)
	if err != nil {
		return err
	}
	if params.Database.Address == "" {
		return fmt.Errorf("%s needs a line such as: TARGETDB 'postgres://user@host/database'", params.Name)
	}
	if err := checkMaps(params); err != nil {
		return err
	}
	j := newJob(trail.At(g.home.Path(g.saved.Trail)), params, scope{Selection: mapping.Of(params)}, opts.Log)
	if j.follow = !opts.Once; opts.Once {
		if err := g.checkTrailExists(j.files); err != nil {
			return err
		}
	}
	err = everySecond(ctx, func() error { return g.report(j.progress) }, j.run)
	p, _ := j.progress.get()
	if err == nil || errors.Is(err, context.Canceled) {
		j.log.Info("stopped", "position", p.Reached.ID, "transactions", p.Transactions, "changes", p.Changes)
	}
	return errors.Join(err, g.report(j.progress))
}

// checkTrailExists keeps a run with a mistyped trail from passing as one with nothing to do.
func (g *group) checkTrailExists(files trail.Files) error {
	if _, err := files.Describe(); !errors.Is(err, trail.ErrEnd) {
		return nil
	}
	writer, err := g.home.WriterOf(g.saved.Trail)
	if err == nil && writer == "" {
		return fmt.Errorf("there are no trail files at %s, and no Extract of this home writes there: copy the files, or DELETE REPLICAT %s and add it with the right prefix", files, g.name)
	}
	return err
}

func checkMaps(params *paramfile.File) error {
	if params.Process == paramfile.Extract {
		return fmt.Errorf("%s is an Extract's file: give a Replicat's, which has MAP statements", params.Name)
	}
	if len(params.Rules) == 0 {
		return fmt.Errorf("%s needs a line such as `MAP public.*, TARGET public.*;`", params.Name)
	}
	return nil
}

// report notes a new checkpoint in the home, for INFO ALL.
func (g *group) report(progress *tracker) error {
	p, lag := progress.get()
	switch {
	case p.Reached.ID != g.saved.Position && !p.Reached.ID.IsZero():
		g.saved.Position = p.Reached.ID
	case progress.idle.Load() && (g.saved.Run.LagSeconds > 0 || time.Since(g.saved.Run.Checkpointed) > 5*time.Second):
		lag = 0
	default:
		return nil
	}
	g.saved.Run.Checkpoint(lag)
	return g.save()
}
