// Package extract captures a source database's committed changes into trails.
package extract

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/sqlexec"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Options name an Extract and say how to run it.
type Options struct {
	// Home is the folder that holds dirprm and dirchk.
	Home  string
	Group string
	// Once makes Run return when it has captured all that had committed at its start.
	Once bool
	// Log may be nil.
	Log hclog.Logger
}

func (o Options) log() hclog.Logger {
	if o.Log == nil {
		return hclog.NewNullLogger()
	}
	return o.Log
}

// Run runs an Extract until ctx ends, which is a clean stop, or until a fault
// that will not pass. With Once, a stop before the end is the context's error.
func Run(ctx context.Context, opts Options) error {
	c, unlock, err := claim(ctx, opts)
	if err != nil {
		return err
	}
	defer unlock()
	c.saved.Run.Begin(c.saved.Position)
	if err = c.home.Announce(c.group); err == nil {
		err = c.save()
	}
	if err == nil {
		err = live.Run(ctx, c.home, paramfile.Extract, c.group, opts.Log, c.run)
	}
	if home.IsFull(err) {
		err = fmt.Errorf("%w. Nothing is lost, since the source keeps all that was not synced: make room, and start again", err)
	}
	err = c.saved.Run.End(err, opts.Once)
	return errors.Join(err, c.save())
}

// claim locks the group, and loads its checkpoint.
func claim(ctx context.Context, opts Options) (_ *capture, unlock func(), err error) {
	h := home.Home(opts.Home)
	group, unlock, err := home.Claim(ctx, h.Extracts(), opts.Group)
	if err != nil {
		return nil, nil, err
	}
	c := &capture{home: h, group: group, once: opts.Once, log: opts.log(), open: openStream}
	c.save = func() error { return h.Extracts().Save(group, c.saved) }
	if c.saved, err = h.Extracts().Load(group); err != nil {
		unlock()
		return nil, nil, err
	}
	return c, unlock, nil
}

func (c *capture) run(ctx context.Context, p *live.Process) error {
	c.live, c.params, c.log = p, p.Params(), p.Log
	if err := c.configure(); err != nil {
		return err
	}
	plugin := c.registration.Plugin
	p.Vet(func(changed *paramfile.File) error { return logical.CheckOrigins(&changed.Running.Loops, plugin) })
	running := c.params.Running
	if running.Passthru {
		return c.passThrough(ctx)
	}
	discards, err := report.OpenDiscards(c.home, c.group, running.Discards, c.log)
	if err != nil {
		return err
	}
	defer discards.Close()
	c.once = c.once || running.Once || running.Load.Only
	schedule := sqlexec.Schedule{Address: c.params.Database.Address, Scripts: running.Scripts, Forever: !c.once, Log: c.log}
	return schedule.Around(ctx, func(ctx context.Context) error {
		if err := c.openTrails(c.filesOf); err != nil {
			return err
		}
		return c.shipBeside(ctx, func(ctx context.Context) error { return c.captureAll(ctx, discards) })
	})
}

func (c *capture) filesOf(t home.Trail) (_ trail.Files, fileSize int64, err error) {
	path := c.home.Path(t.Prefix)
	return c.home.Files(t.Prefix), int64(t.Megabytes) << 20, home.MakeFolder(filepath.Dir(path))
}

// openTrails recovers each trail, and changes none.
func (c *capture) openTrails(filesOf func(home.Trail) (trail.Files, int64, error)) error {
	for i, t := range c.saved.Trails {
		files, fileSize, err := filesOf(t)
		if err != nil {
			return err
		}
		options := trail.WriterOptions{ID: t.ID, FileSize: fileSize, FirstSeq: t.FirstSeq, Synced: t.Synced}
		if name := c.params.Running.Outputs[i].Key; name != "" {
			options.Key = func() (trail.Key, error) { return c.home.CurrentKey(name) }
		}
		writer, err := trail.OpenWriter(files, options)
		if err != nil {
			return err
		}
		c.trails = append(c.trails, &output{Writer: writer})
	}
	return nil
}

// captureAll fills the trails over as many connections as it takes.
func (c *capture) captureAll(ctx context.Context, discards *report.Discards) error {
	c.sorter = newSorter(c.live, c.trails, discards)
	c.loader = newLoader(c)
	attempt := c.connection
	if c.params.Running.Load.Only {
		attempt = c.loadOnly
	} else if c.saved.Upstream != nil {
		attempt = c.pumpAll
	}
	c.counter = report.NewCounter(c.params.Running.Counts, c.log)
	policy := retry.Policy{Forever: !c.once, Log: c.log, Troubled: c.live.Troubled, Progress: func() trail.CommitID { return c.saved.Position }}
	err := policy.Do(ctx, func() error {
		for {
			if err := attempt(ctx); !errors.Is(err, source.ErrReconnect) {
				return err
			}
		}
	})
	c.loader.stop()
	if closeErr := c.trails.each((*output).Close); closeErr != nil {
		return closeErr
	}
	if c.counter.Note(c.sorter.changes); c.started {
		c.log.Info("stopped", "position", c.saved.Position, "transactions", c.sorter.transactions, "changes", c.sorter.changes)
	}
	if expiry := c.registration.Expiry(c.saved.Run.Checkpointed); c.started && !expiry.IsZero() {
		c.log.Info("with the source's default settings, the slot expires unless the Extract runs again by " + moment.Echo(expiry.Truncate(time.Minute)))
	}
	return err
}

// configure reads the group's registration, and checks that it, the parameters
// and the checkpoint agree.
func (c *capture) configure() (err error) {
	if err := c.checkKeys(); err != nil {
		return err
	}
	if c.saved.Upstream != nil {
		return c.checkPump()
	}
	if c.params.Running.Load.Only = c.params.Running.Load.Only || c.saved.LoadOnly; c.params.Running.Load.Only {
		return c.adoptFiles()
	}
	if c.registration, err = c.home.Registrations().Load(c.group); err != nil {
		return err
	}
	if c.registration.Since.IsZero() {
		return fmt.Errorf("REGISTER EXTRACT %[1]s did not finish: run UNREGISTER EXTRACT %[1]s, and register again", c.group)
	}
	if err := c.orderTrails(); err != nil {
		return err
	}
	if c.saved.Position.Epoch == c.registration.Since.Epoch {
		return nil
	}
	c.saved.Timeline, c.saved.Heard = c.registration.Timeline, c.registration.Created
	return c.saved.CheckBegin(c.registration)
}

func (c *capture) checkKeys() error {
	if c.params.Running.Decrypt && c.saved.Upstream == nil {
		return fmt.Errorf("DECRYPTTRAIL is for a Replicat or a pump, and %s reads a database: remove the line from %s or GLOBALS", c.group, c.params.Name)
	}
	for _, out := range c.params.Running.Outputs {
		if out.Key == "" {
			continue
		}
		if _, err := c.home.CurrentKey(out.Key); err != nil {
			return err
		}
	}
	return nil
}

// orderTrails puts the checkpoint's trails in the file's order. The two must
// name the same: one that was left out of a run would have a gap.
func (c *capture) orderTrails() error {
	p, left := c.params, slices.Clone(c.saved.Trails)
	var ordered []home.Trail
	for n, prefix := range p.Trails {
		wanted := home.Trail{Prefix: prefix}
		if p.Running.Outputs[n].IsRemote() {
			wanted.Remote = prefix
		}
		i := slices.IndexFunc(left, func(t home.Trail) bool { return c.home.SameTrail(wanted, t) })
		switch {
		case i < 0 && len(p.Trails) == 1 && len(left) == 1:
			return fmt.Errorf("%s says %s %s, but ADD %s gave the Extract %s: correct the file", p.Name, wanted.Keyword(), prefix, left[0].Keyword(), left[0].Name())
		case i < 0:
			return fmt.Errorf("%s has no trail %s yet: in trailgate admin, run ADD %s %[2]s, EXTRACT %[1]s", c.group, prefix, wanted.Keyword())
		}
		ordered, left = append(ordered, left[i]), slices.Delete(left, i, i+1)
	}
	if len(left) > 0 {
		return fmt.Errorf("%s does not name the Extract's trail %s: add %s %[2]s or, to end that trail for good, run DELETE %[3]s %[2]s", p.Name, left[0].Name(), left[0].Keyword())
	}
	c.saved.Trails = ordered
	return nil
}
