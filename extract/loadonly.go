package extract

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// This is an Extract under SOURCEISTABLE, which has no slot and no stream.

// adoptFiles gives the Extract the trails that its file names.
func (c *capture) adoptFiles() error {
	if c.home.Registrations().Has(c.group) {
		return fmt.Errorf("%s is registered for changes, which SOURCEISTABLE would never read: run UNREGISTER EXTRACT %[1]s or, to load and then capture, put INITIALLOADOPTIONS USESNAPSHOT in its place", c.group)
	}
	for i, prefix := range c.params.Trails {
		if c.params.Running.Outputs[i].IsRemote() {
			continue
		}
		writer, err := c.home.WriterOf(prefix)
		switch {
		case err != nil:
			return err
		case writer == "":
			c.saved.Trails = append(c.saved.Trails, home.Trail{Prefix: prefix, ID: uuid.NewString(), Megabytes: cmp.Or(c.params.Running.Load.FileMegabytes, 2000)})
			if _, err := trail.At(c.home.Path(prefix)).Describe(); err == nil {
				c.saved.Trails = c.saved.Trails[:len(c.saved.Trails)-1]
				return fmt.Errorf("files of an earlier trail lie at %s: choose another prefix, or move them away", prefix)
			}
		case writer != c.group:
			return fmt.Errorf("%s is the trail of Extract %s, and a trail has one writer: choose another prefix", prefix, writer)
		}
	}
	return cmp.Or(c.orderTrails(), c.save())
}

// loadOnly makes one attempt at the tables that are left.
func (c *capture) loadOnly(ctx context.Context) error {
	l, exact := c.loader, c.params.Running.Load.Snapshot
	if err := l.takeReloads(ctx); err != nil {
		return err
	}
	if l.pending.ordered && l.pending.none() {
		c.log.Info("the load was complete already; RELOAD TABLE, or a new Extract, does it again")
		return nil
	}
	s, err := kindOf(c.params.Database).Snapshot(ctx, source.Loading{Params: c.params, Rough: !exact, Log: c.log})
	if err != nil {
		return err
	}
	defer s.Close()
	// One position can serve only tables that come from one snapshot.
	if !l.pending.ordered || exact {
		all, err := s.Relations(ctx)
		if err == nil {
			err = l.pending.list(all, c.params)
		}
		if err != nil {
			return err
		}
	}
	if err := c.loadFrom(ctx, s); err != nil {
		return err
	}
	if !l.pending.none() {
		return fmt.Errorf("%w: %d tables were altered after the snapshot", session.ErrInterrupted, len(l.pending.tables))
	}
	if at := s.Handover(); exact && at.LSN != 0 {
		c.log.Info("the load is complete. Start the Extract that captures the changes, which must have been registered earlier, with AFTERCSN "+at.Exact(), "position", at.Exact())
	} else if exact {
		c.log.Info("the load is complete. Give the Extract that captures the changes, which must have been registered earlier, BEGIN "+at.Exact(), "time", at.Exact())
	}
	return nil
}

// list adds all that a file selects.
func (p *pending) list(all []catalog.Relation, params *paramfile.File) error {
	selection := mapping.Of(params)
	queries := map[trail.Name]bool{}
	for _, rule := range selection.Rules {
		var name trail.Name
		if name.Schema, name.Table = rule.Source.Expand("", ""); rule.Options.Reading.Query != "" {
			queries[name] = true
			p.put(home.Pending{Name: name, Replaces: p.ordered})
		} else if !slices.ContainsFunc(all, func(r catalog.Relation) bool { return mapping.Selects(rule.Source, r.Name) }) {
			return fmt.Errorf("%s: TABLE %s matches no table of the source: correct the name or, for a view, add SQLQUERY 'SELECT * FROM ...'", rule.Where, rule.Source)
		}
	}
	for _, r := range all {
		if _, pending := p.find(r.OID, r.Name); !pending && (!r.Partitioned || params.DDL.Mapped) && !queries[r.Name] && len(selection.MatchesOf(r)) > 0 {
			p.put(home.Pending{OID: r.OID, Name: r.Name, Replaces: p.ordered && !r.Partitioned})
		}
	}
	p.ordered = true
	return nil
}

func (c *capture) loadFrom(ctx context.Context, s load.Snapshot) (err error) {
	c.position, c.streamTime = trail.CommitID{Epoch: 1, LSN: s.Handover().LSN}.Previous(), time.Now()
	c.registration.Since = c.position
	from, err := s.Source(ctx)
	if from.Since, from.SinceTime = c.position, c.streamTime; err != nil {
		return err
	}
	if err := cmp.Or(c.startTrails(from), c.persist(nil)); err != nil {
		return err
	}
	c.live.Ready()
	r := c.loader.newRound()
	close(r.begin)
	c.loader.round = r
	copying, cancel := context.WithCancel(ctx)
	r.cancel = cancel
	go func() {
		defer close(r.done)
		r.err = r.copy(copying, s)
	}()
	err = c.watchRound(ctx, r)
	if c.loader.stop(); cmp.Or(err, r.err) == nil && len(c.params.Sequences) > 0 {
		var all []catalog.Sequence
		if all, err = s.Sequences(ctx, c.samples); err == nil {
			err = c.writeSequences(all)
		}
	}
	return cmp.Or(err, r.err, c.persist(nil))
}

// watchRound leaves the turn to the round, except to checkpoint and to be suspended.
func (c *capture) watchRound(ctx context.Context, r *round) error {
	defer c.live.Gate.Leave()
	for over := false; !over; {
		if err := c.live.Gate.Enter(ctx); err != nil {
			return err
		}
		<-c.loader.turn
		select {
		case <-r.done:
			over = true
		case <-time.After(time.Second):
		}
		c.loader.turn <- struct{}{}
		c.saved.Run.Checkpoint(0)
		if c.tell(false); c.live.RollOverAsked() {
			if err := c.trails.each((*output).RollOver); err != nil {
				return err
			}
		}
		if err := c.persist(nil); err != nil {
			return err
		}
	}
	return nil
}
