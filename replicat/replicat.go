// Package replicat applies a trail to a target database, each transaction
// exactly once.
package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/syntax"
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
	if name := strings.ToLower(opts.Group); syntax.IsGroupName(name) && !h.Replicats().Has(name) {
		if params, err := h.Params(paramfile.Replicat, name); err == nil && params.Running.Special && len(params.Trails) > 0 {
			return specialRun(ctx, h, name, opts)
		}
	}
	name, unlock, err := home.Claim(ctx, h.Replicats(), opts.Group)
	if err != nil {
		return err
	}
	defer unlock()
	g := &group{home: h, name: name}
	g.save = func() error { return h.Replicats().Save(name, g.saved) }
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

func (g *group) run(ctx context.Context, opts Options) error {
	params, err := g.home.Params(paramfile.Replicat, g.name)
	if err != nil {
		return err
	}
	log := orNull(opts.Log)
	if err := home.Adopt(params, log); err != nil {
		return err
	}
	for _, prefix := range params.Trails {
		if g.saved.Trail = cmp.Or(g.saved.Trail, prefix); !g.home.SamePath(prefix, g.saved.Trail) {
			return fmt.Errorf("%s says EXTTRAIL %s, but ADD REPLICAT gave the group %s: correct the file", params.Name, prefix, g.saved.Trail)
		}
	}
	params.Group = g.name // a SPECIALRUN need not say
	j := newJob(trail.At(g.home.Path(g.saved.Trail)), params, scope{Selection: mapping.Of(params)}, log)
	if j.follow = !opts.Once && !params.Running.Once; !j.follow {
		if err := g.checkTrailExists(j.files); err != nil {
			return err
		}
	}
	err = j.progress.everySecond(ctx, func() error { return g.report(j.progress) }, func(ctx context.Context) error { return j.run(ctx, g.home, g.name) })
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
