// Package extract captures a source database's committed changes into a trail.
package extract

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/retry"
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
	c.saved.Run.Begin()
	if err = c.save(); err == nil {
		err = c.run(ctx)
	}
	if isFull(err) {
		err = fmt.Errorf("%w. Nothing is lost, since the source keeps all that was not synced: make room, and start again", err)
	}
	err = c.saved.Run.End(err, opts.Once)
	return errors.Join(err, c.save())
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// claim locks the group, and loads its checkpoint.
func claim(ctx context.Context, opts Options) (_ *capture, unlock func(), err error) {
	h := home.Home(opts.Home)
	group, unlock, err := home.Claim(ctx, h.Extracts(), opts.Group)
	if err != nil {
		return nil, nil, err
	}
	c := &capture{home: h, group: group, once: opts.Once, log: opts.log(), open: engines.Open}
	c.save = func() error { return h.Extracts().Save(group, c.saved) }
	if c.saved, err = h.Extracts().Load(group); err != nil {
		unlock()
		return nil, nil, err
	}
	return c, unlock, nil
}

func (c *capture) run(ctx context.Context) error {
	if err := c.configure(); err != nil {
		return err
	}
	if err := home.MakeFolder(filepath.Dir(c.files().String())); err != nil {
		return err
	}
	return c.captureTo(ctx, c.files(), int64(c.saved.Trails[0].Megabytes)<<20)
}

func (c *capture) files() trail.Files { return trail.At(c.home.Path(c.saved.Trails[0].Prefix)) }

func (c *capture) openTrail(files trail.Files, fileSize int64) (err error) {
	out := c.saved.Trails[0]
	c.writer, err = trail.OpenWriter(files, trail.WriterOptions{ID: out.ID, FileSize: fileSize, Synced: out.Synced})
	return err
}

// captureTo recovers the trail, and fills it over as many connections as it takes.
func (c *capture) captureTo(ctx context.Context, files trail.Files, fileSize int64) error {
	if err := c.openTrail(files, fileSize); err != nil {
		return err
	}
	policy := retry.Policy{Forever: !c.once, Log: c.log, Progress: func() trail.CommitID { return c.saved.Position }}
	err := policy.Do(ctx, func() error {
		for {
			if err := c.connection(ctx); !errors.Is(err, source.ErrReconnect) {
				return err
			}
		}
	})
	if closeErr := c.writer.Close(); closeErr != nil {
		return closeErr
	}
	if c.started {
		c.log.Info("stopped", "position", c.saved.Position, "transactions", c.transactions, "changes", c.changes)
	}
	if expiry := c.registration.Expiry(c.saved.Run.Checkpointed); c.started && !expiry.IsZero() {
		c.log.Info("with the source's default settings, the slot expires unless the Extract runs again by " + moment.Echo(expiry.Truncate(time.Minute)))
	}
	return err
}

// configure reads the group's parameters and registration, and checks that
// they and its checkpoint agree.
func (c *capture) configure() (err error) {
	if c.params, err = c.home.Params(paramfile.Extract, c.group); err != nil {
		return err
	}
	for _, notice := range c.params.Notices {
		c.log.Warn(notice)
	}
	if c.registration, err = c.home.Registrations().Load(c.group); err != nil {
		return err
	}
	switch p := c.params; {
	case c.registration.Since.IsZero():
		return fmt.Errorf("REGISTER EXTRACT %[1]s did not finish: run UNREGISTER EXTRACT %[1]s, and register again", c.group)
	case p.Database.Address == "":
		return fmt.Errorf("%s needs a line such as: SOURCEDB 'postgres://user@host/database'", p.Name)
	case len(p.Trails) == 0:
		return fmt.Errorf("%s needs a line such as: EXTTRAIL dirdat/aa", p.Name)
	case len(p.Rules) == 0:
		return fmt.Errorf("%s needs a line such as `TABLE public.*;`", p.Name)
	case len(c.saved.Trails) == 0:
		return fmt.Errorf("%s has no trail yet: in trailgate admin, run ADD EXTTRAIL %s, EXTRACT %[1]s", c.group, p.Trails[0])
	case !c.home.SamePath(p.Trails[0], c.saved.Trails[0].Prefix):
		return fmt.Errorf("%s says EXTTRAIL %s, but ADD EXTTRAIL gave the Extract %s: correct the file", p.Name, p.Trails[0], c.saved.Trails[0].Prefix)
	}
	if c.saved.Position.Epoch == c.registration.Since.Epoch {
		return nil
	}
	c.saved.Timeline, c.saved.Heard = c.registration.Timeline, c.registration.Created
	return c.saved.CheckBegin(c.registration)
}
