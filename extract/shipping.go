package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/ship"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// senders returns one for each RMTTRAIL, in the place of its trail. The others' are nil.
func (c *capture) senders() []*ship.Sender {
	all := make([]*ship.Sender, len(c.saved.Trails))
	for i, t := range c.saved.Trails {
		if t.Remote != "" {
			to := ship.Remote{Host: c.params.Running.Outputs[i].Host, Prefix: t.Remote}
			all[i] = &ship.Sender{Files: c.home.Files(t.Prefix), To: to.In(c.home), Live: c.live}
			all[i].Recall(t.Delivered)
		}
	}
	return all
}

// checkHosts lets a start fail at once for a fault that will not pass, and waits for no host.
func (c *capture) checkHosts(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for i, s := range c.sending {
		if s == nil {
			continue
		}
		if err := s.Probe(ctx, c.saved.Trails[i].ID); err != nil && !session.Transient(err) {
			return err
		}
	}
	return nil
}

// shipBeside sends the outboxes while work fills them. So a host that is away does not make the source keep its log.
func (c *capture) shipBeside(ctx context.Context, work func(context.Context) error) error {
	c.sending = c.senders()
	if err := c.checkHosts(ctx); err != nil {
		return err
	}
	fleet := ship.Fleet(slices.DeleteFunc(slices.Clone(c.sending), func(s *ship.Sender) bool { return s == nil }))
	err := fleet.Beside(ctx, work)
	return cmp.Or(err, c.emptyOutboxes())
}

// emptyOutboxes notes what is delivered, and removes the files that neither the sender nor the writer needs.
func (c *capture) emptyOutboxes() error {
	for i, s := range c.sending {
		if s == nil {
			continue
		}
		t := &c.saved.Trails[i]
		t.Delivered = s.State().Delivery
		seqs, err := s.Files.List()
		for j := 0; j < len(seqs) && err == nil && t.Delivered.TrailID == t.ID && seqs[j] < min(t.Delivered.At.Seq, t.Synced.Seq); j++ {
			err = os.Remove(s.Files.Path(seqs[j]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passThrough is a pump under PASSTHRU: it sends the files that it would read.
func (c *capture) passThrough(ctx context.Context) error {
	up := c.saved.Upstream
	first, err := c.firstFile()
	if err == nil && c.once {
		err = c.home.CheckTrailExists(up.Trail)
	}
	if err != nil {
		return err
	}
	fleet := ship.Fleet(c.senders())
	for i, s := range fleet {
		s.Files, s.FirstSeq, s.Layouts = c.home.Files(up.Trail), first, c.onlySelected(i)
		if t := c.saved.Trails[i]; t.FirstSeq != 0 || t.Megabytes != home.DefaultMegabytes {
			c.log.Warn("MEGABYTES and SEQNO of ADD RMTTRAIL have no effect: PASSTHRU sends files as they are")
		}
	}
	err = fleet.Alone(ctx, c.once, func(least ship.State) error {
		for i, s := range fleet {
			c.saved.Trails[i].Delivered = s.State().Delivery
		}
		if !least.Position.IsZero() {
			up.Passthru, up.TrailID, up.At, up.Begin = true, least.TrailID, least.At, home.Start{}
			c.saved.Position, c.saved.Committed = least.Position, least.Committed
		}
		c.saved.Run.Checkpoint(least.Lag)
		return c.save()
	})
	if _, is := errors.AsType[*trail.KeyError](err); is {
		return fmt.Errorf("%w. The pump needs it only to check its TABLE statements: with TABLE *.*; it needs none", err)
	}
	return err
}

// firstFile is the one in which the pump's next transaction begins.
func (c *capture) firstFile() (uint32, error) {
	up := c.saved.Upstream
	switch files := c.home.Files(up.Trail); {
	case bucket.IsURL(up.Trail):
		return 0, fmt.Errorf("PASSTHRU sends files of this machine, and %s is in a bucket: remove PASSTHRU", up.Trail)
	case up.Begin.IsZero():
		return up.At.Seq, nil
	case up.Passthru:
		return 0, fmt.Errorf("a copy can have no gap, so under PASSTHRU %s cannot skip %s: remove PASSTHRU and give it a new RMTTRAIL, or add a new pump", c.group, up.Begin.Skips())
	default:
		return c.fileAfter(files, up.Begin)
	}
}

// fileAfter refuses a start inside a file, whose earlier transactions would be sent too.
func (c *capture) fileAfter(files trail.Files, begin home.Start) (uint32, error) {
	after, err := home.FirstCommit(files, begin.InTrail())
	if after = after.Previous(); errors.Is(err, trail.ErrEnd) {
		after, err = home.LastCommit(files)
	}
	if err != nil || after.IsZero() {
		return 0, err
	}
	seq, err := files.FirstNeeded(after)
	if err != nil {
		return 0, err
	}
	start, err := files.Before(trail.Position{Seq: seq})
	if err != nil {
		return 0, err
	}
	first, err := home.FirstCommit(files, trail.After(start))
	if err == nil && first.Compare(after) <= 0 {
		return 0, fmt.Errorf("PASSTHRU sends whole files, so %s cannot skip %s: run ALTER EXTRACT %[1]s, EXTSEQNO %[3]d, and start its Replicat with AFTERCSN %s", c.group, begin.Skips(), seq, after)
	} else if errors.Is(err, trail.ErrEnd) {
		err = nil
	}
	return seq, err
}

// onlySelected keeps PASSTHRU from sending a table that a trail's statements leave out. It is nil if they leave out none.
func (c *capture) onlySelected(i int) func(*trail.Table) error {
	selection := mapping.Of(c.params).Only(func(r paramfile.Rule) bool { return r.Trail == i })
	all := func(r paramfile.Rule) bool { return r.Source.String() == "*.*" && len(selection.ExcludesOf(r)) == 0 }
	if len(c.params.Rules)+len(c.params.Excludes) == 0 || slices.ContainsFunc(selection.Rules, all) {
		return nil
	}
	return func(t *trail.Table) error {
		if len(t.Columns) == 0 || mapping.IsOwn(t.Name) || len(selection.Matches(t.Name, t.Ancestors)) > 0 {
			return nil
		}
		return fmt.Errorf("the trail has rows of %s, which %s does not select, and PASSTHRU can only send all: select it too or, to leave it out, remove PASSTHRU and give the pump a new RMTTRAIL", t.Name, c.params.Name)
	}
}
