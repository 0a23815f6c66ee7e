package ops

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

const (
	// A wait is told of every tellEvery, and given up when a group has been in trouble for troubleWithin.
	tellEvery, troubleWithin = 10 * time.Second, time.Minute
	// silentFor stands in for proof on an idle YugabyteDB, which cannot tell where its log ends.
	silentFor = 10 * time.Second
)

// chain is a Replicat, and the Extract that writes its trail. That has no name if it is not in this home.
type chain struct {
	extract, replicat Group
	trail             string
}

func (a Admin) chainOf(replicat string) (c chain, err error) {
	replicat = strings.ToLower(replicat)
	groups, err := a.Select(rule.Groups{Kind: string(paramfile.Replicat), Pattern: replicat})
	switch {
	case err != nil:
		return c, err
	case groups[0].Name != replicat:
		return c, fmt.Errorf("name one Replicat in full, such as %s", groups[0].Name)
	}
	record, err := a.Home.Replicats().Load(replicat)
	if c = (chain{Group{Process: paramfile.Extract}, groups[0], record.Trail}); err == nil {
		c.extract.Name, err = a.Home.WriterOf(record.Trail)
	}
	if a.Home.IsPump(c.extract.Name) { // it is not known what that has yet to get either
		c.extract.Name = ""
	}
	return c, err
}

// CatchUp waits until a Replicat has applied all that its source had committed when it was called, and
// every table that its Extract has to load. Both must be running in this home, unless the Extract only loads and has finished.
func (a Admin) CatchUp(ctx context.Context, replicat string) error {
	c, err := a.chainOf(replicat)
	if err == nil {
		err = a.atWork(ctx, c)
	}
	if err == nil {
		err = a.awaitCapture(ctx, c.extract)
	}
	if err != nil {
		return err
	}
	last, err := home.LastCommit(a.Home.Files(c.trail))
	if err != nil {
		return err
	}
	return a.await(ctx, c.replicat, func(s control.Status) (bool, error) {
		record, err := a.Home.Replicats().Load(c.replicat.Name)
		// One that is to begin later has no position to show.
		return s.Position.Compare(last) >= 0 || s.AtEOF && (record.Begin.After.Compare(last) >= 0 || !record.Begin.Time.IsZero()), err
	})
}

// atWork returns what keeps a chain from catching up.
func (a Admin) atWork(ctx context.Context, c chain) error {
	if c.extract.Name == "" {
		return fmt.Errorf("no Extract of this home writes the trail of %s straight from its source, so it is not known what that has yet to get", c.replicat)
	}
	_, err := a.working(ctx, c.replicat)
	if err == nil && !a.hasLoaded(c.extract) {
		_, err = a.working(ctx, c.extract)
	}
	return err
}

func (a Admin) working(ctx context.Context, g Group) (control.Status, error) {
	reply, err := a.Send(ctx, g, control.Request{Verb: control.GetStatus})
	switch {
	case errors.Is(err, ErrNotRunning) && a.Status(g).State == Abended:
		err = fmt.Errorf("%w: it has abended, and INFO %s tells why", err, g.Name)
	case errors.Is(err, ErrNotRunning):
		err = fmt.Errorf("%w: START %s runs it", err, g.Name)
	case err == nil && reply.Status.Suspended:
		err = fmt.Errorf("%s is suspended: SEND %s, RESUME lets it go on", g, g.Name)
	}
	return reply.Status, err
}

// hasLoaded reports whether an Extract only loads, and has finished.
func (a Admin) hasLoaded(g Group) bool {
	record, err := a.Home.Extracts().Load(g.Name)
	return err == nil && !a.Home.Registrations().Has(g.Name) && record.Loads.Ordered && !a.isLoading(g, record) && a.Status(g).State == Stopped
}

// isDone reports whether a chain only loads, and its Replicat has applied all of that.
func (a Admin) isDone(c chain) bool {
	last, err := home.LastCommit(a.Home.Files(c.trail))
	return err == nil && a.hasLoaded(c.extract) && a.Status(c.replicat).Position.Compare(last) >= 0
}

func (a Admin) isLoading(g Group, record home.Extract) bool {
	return len(record.Loads.Tables) > 0 || a.Home.Reloads().Has(g.Name)
}

// awaitCapture waits until the Extract's trails can be read up to the source's present.
func (a Admin) awaitCapture(ctx context.Context, g Group) error {
	if !a.Home.Registrations().Has(g.Name) {
		if err := a.await(ctx, g, func(control.Status) (bool, error) { return false, nil }); !a.hasLoaded(g) {
			return err
		}
		return nil
	}
	end, err := a.sourceEnd(ctx, g)
	if err != nil {
		return err
	}
	var last trail.CommitID
	moved := time.Now()
	return a.await(ctx, g, func(s control.Status) (bool, error) {
		// A request to reload is on the record before it is forgotten, so it is looked for first.
		asked := a.Home.Reloads().Has(g.Name)
		record, err := a.Home.Extracts().Load(g.Name)
		if s.Position != last || !s.AtEOF {
			last, moved = s.Position, time.Now()
		}
		switch {
		case err != nil || asked || !s.Ready || s.Load != nil || a.isLoading(g, record):
			return false, err
		case end.LSN == 0:
			return record.Committed.After(end.Time) || time.Since(moved) > silentFor, nil
		}
		// It lets readers see its work when it pauses, and at each checkpoint.
		return s.AtEOF && end.IsAt(s.Position) || record.Position.Epoch == s.Position.Epoch && end.IsAt(record.Position), nil
	})
}

func (a Admin) sourceEnd(ctx context.Context, g Group) (end home.Point, err error) {
	if a.ReadsBinlog(g.Name) {
		var database paramfile.Database
		if err = a.withParams(g, func(params *paramfile.File) error { database = params.Database; return nil }); err == nil {
			end.LSN, end.Time, err = extract.End(ctx, a.extract(g.Name), database)
		}
		return end, err
	}
	config, _, err := a.databaseOf(g)
	if err != nil {
		return end, err
	}
	err = connected(ctx, config, func(conn *pgx.Conn) (err error) {
		if session.VersionOf(conn).IsYugabyte() {
			return conn.QueryRow(ctx, "SELECT now()").Scan(&end.Time)
		}
		end.LSN, err = catalog.LogEnd(ctx, conn)
		return err
	})
	return end, err
}

// databaseOf reads a group's address under its file's variables.
func (a Admin) databaseOf(g Group) (config *pgx.ConnConfig, params *paramfile.File, err error) {
	err = a.withParams(g, func(file *paramfile.File) (err error) {
		params = file
		config, err = session.Config(file.Database.Address)
		return err
	})
	return config, params, err
}

func connected(ctx context.Context, config *pgx.ConnConfig, work func(*pgx.Conn) error) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer session.Close(conn)
	return work(conn)
}

// await asks a group for its status until that is good enough.
func (a Admin) await(ctx context.Context, g Group, reached func(control.Status) (bool, error)) error {
	for told, well := time.Now(), time.Now(); ; {
		s, err := a.working(ctx, g)
		if err != nil {
			return err
		}
		if done, err := reached(s); done || err != nil {
			return err
		}
		if s.Trouble == "" {
			well = time.Now()
		} else if time.Since(well) > troubleWithin {
			return fmt.Errorf("%s has not been able to work for a minute: %s", g, s.Trouble)
		}
		if time.Since(told) > tellEvery {
			told = time.Now()
			a.Log.Info("waiting for "+g.String()+" to catch up", "position", s.Position, "lag_seconds", math.Round(s.LagSeconds), "loading", s.Load != nil)
		}
		if err := retry.Pause(ctx, poll); err != nil {
			return err
		}
	}
}

// lastCommit is zero for a trail that has none.
