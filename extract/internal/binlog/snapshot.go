package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// snapshot implements load.Snapshot. MySQL cannot share one between sessions, so it opens
// one for each worker while nothing can commit. In OceanBase it is a version, which any session can read.
type snapshot struct {
	conn     *mysql.Conn
	sessions []*worker
	idle     chan *worker
	handover home.Point
	// asOf follows a table's name in OceanBase. That reads old rows with the present columns, so a table must still be as it was before.
	asOf   string
	before *mysql.Catalog
	// joined is set if a stream is to go on from it.
	joined, byGTID bool
	rough          bool
	standings      map[trail.Name]mysql.Standing
	described      described
	log            hclog.Logger
}

// Snapshot implements source.Kind.
func (Kind) Snapshot(ctx context.Context, l source.Loading) (load.Snapshot, error) {
	a, err := mysql.ParseAddress(l.Params.Database.Address)
	if err != nil {
		return nil, err
	}
	workers := cmp.Or(l.Params.Running.Load.Workers, load.DefaultWorkers)
	s := &snapshot{joined: l.Registration.ReadsBinlog(), byGTID: l.Registration.ByGTID, rough: l.Rough, idle: make(chan *worker, workers), log: l.Log}
	s.described.tables = map[*load.Table]*mysql.Table{}
	s.conn, err = a.Connect(ctx, func(c *mysql.Conn) error {
		if s.joined && !c.OceanBase && c.UUID != l.Registration.Serving {
			return fmt.Errorf("%w: it is not the server whose binlog is being read", session.ErrInterrupted)
		}
		return checkTenant(c, l.Params)
	})
	if err != nil {
		return nil, err
	}
	s.byGTID = s.byGTID || !s.joined && s.conn.Settings["gtid_mode"] == "ON"
	if err := s.take(ctx, workers); err != nil {
		s.Close()
		return nil, err
	}
	for _, w := range s.sessions {
		s.idle <- w
	}
	return s, nil
}

func (s *snapshot) take(ctx context.Context, workers int) (err error) {
	for range workers {
		c, err := s.conn.Another(ctx)
		if err != nil {
			return err
		}
		w := &worker{Conn: c, values: c.Values()}
		w.values.Changed, s.sessions = warnOfRule(s.log), append(s.sessions, w)
	}
	if s.conn.OceanBase {
		if s.before, err = s.conn.Catalog(ctx); err != nil {
			return err
		}
		var version int64
		version, s.handover, err = timestamp(ctx, s.conn)
		s.asOf = fmt.Sprintf(" AS OF SNAPSHOT %d", version)
		return err
	}
	switch err = s.stopCommits(ctx); {
	case lacksPrivilege(err) && s.rough:
		s.log.Info("the tables are read over one connection: more need the RELOAD privilege")
		for _, w := range s.sessions[1:] {
			w.Close()
		}
		s.sessions = s.sessions[:1]
	case err != nil:
		return lacking(s.conn, err, "RELOAD")
	}
	return s.startAll(ctx)
}

// stopCommits gives up soon: while it waits for a long statement, all that would write wait for it.
func (s *snapshot) stopCommits(ctx context.Context) error {
	const patience = 3 * time.Second
	locking, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	err := s.conn.Exec(locking, fmt.Sprint("SET lock_wait_timeout = ", patience.Seconds()), "FLUSH TABLES WITH READ LOCK")
	if ctx.Err() == nil && (locking.Err() != nil || mysql.Code(err) == wire.ER_LOCK_WAIT_TIMEOUT) {
		return fmt.Errorf("%w: a long statement on the source keeps a snapshot from being taken", session.ErrInterrupted)
	}
	return err
}

func (s *snapshot) startAll(ctx context.Context) (err error) {
	for _, w := range s.sessions {
		if err := w.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SAVEPOINT unlocked"); err != nil {
			return err
		}
	}
	if s.handover = (home.Point{Time: s.conn.Now()}); !s.rough {
		s.handover, err = present(ctx, s.conn, s.byGTID)
	}
	return cmp.Or(err, s.conn.Exec(ctx, "UNLOCK TABLES"))
}

// Handover implements load.Snapshot.
func (s *snapshot) Handover() home.Point { return s.handover }

// Measure implements load.Snapshot.
func (s *snapshot) Measure(ctx context.Context, tables []*load.Table) (err error) {
	s.standings, err = s.conn.Standings(ctx)
	for _, t := range tables {
		t.Bytes, t.Estimate, t.Depth = s.standings[t.Name].Bytes, s.standings[t.Name].Rows, 1
	}
	return err
}

// checkEngine refuses a table that a snapshot does not hold still.
func checkEngine(c *mysql.Conn, name trail.Name, s mysql.Standing) error {
	if c.OceanBase || s.Engine == "" || strings.EqualFold(s.Engine, "InnoDB") {
		return nil
	}
	return fmt.Errorf("%s is kept by %s, which has no snapshots, so its load cannot be joined to the binlog: run ALTER TABLE %s ENGINE = InnoDB, or leave it out with TABLEEXCLUDE", name, s.Engine, mysql.Quoted(name))
}

func checkLoadable(ctx context.Context, c *mysql.Conn, tables []*mysql.Table) error {
	standings, err := c.Standings(ctx)
	faults := []error{err}
	for _, t := range tables {
		faults = append(faults, checkEngine(c, t.Name, standings[t.Name]))
	}
	return errors.Join(faults...)
}

// Awaited implements load.Snapshot. The stream waits for a table only to adopt it, and then not for long.
func (*snapshot) Awaited(context.Context, *load.Table) bool { return false }

// Close implements load.Snapshot.
func (s *snapshot) Close() {
	for _, w := range s.sessions {
		w.Close()
	}
	s.conn.Close()
}

// Source implements load.Snapshot.
func (s *snapshot) Source(context.Context) (trail.Source, error) { return sourceOf(s.conn), nil }

// Relations implements load.Snapshot.
func (s *snapshot) Relations(ctx context.Context) (all []catalog.Relation, err error) {
	now, err := s.conn.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range now.Tables() {
		all = append(all, relationOf(t))
	}
	return all, nil
}

func relationOf(t *mysql.Table) catalog.Relation {
	return catalog.Relation{Name: t.Name, Logged: true, Identity: trail.IdentityFull, PrimaryKey: t.Key() != nil}
}

// Sequences implements load.Snapshot.
func (s *snapshot) Sequences(ctx context.Context, wanted func(name, owner trail.Name) bool) ([]catalog.Sequence, error) {
	now, err := s.conn.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	return sequences(ctx, s.conn, now, wanted)
}
