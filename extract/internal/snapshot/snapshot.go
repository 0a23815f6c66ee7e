// Package snapshot is a load's view of PostgreSQL or YugabyteDB.
package snapshot

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Snapshot is a load.Snapshot.
type Snapshot struct {
	// Stored is set if rows are to have their stored generated columns.
	Stored bool

	handover home.Point
	address  string
	version  session.Version
	join     string    // begins a transaction that sees it
	keeper   *pgx.Conn // holds it

	mu      sync.Mutex
	present *pgx.Conn // sees the catalog as it is now
}

const begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "

// Take returns a snapshot of the present. On PostgreSQL, its Handover is only near the truth.
func Take(ctx context.Context, address string) (*Snapshot, error) {
	return open(ctx, address, func(s *Snapshot) error {
		if s.version.IsYugabyte() {
			return s.fixReadTime(ctx)
		}
		if _, err := s.keeper.Exec(ctx, begin); err != nil {
			return err
		}
		return s.export(ctx, `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END`)
	})
}

// OfSlot returns the snapshot that a new slot has exported, at its consistent point. The slot may then go.
func OfSlot(ctx context.Context, address, name, point string) (*Snapshot, error) {
	return open(ctx, address, func(s *Snapshot) error {
		if _, err := s.keeper.Exec(ctx, begin+"SET TRANSACTION SNAPSHOT "+session.Literal(name)); err != nil {
			return err
		}
		return s.export(ctx, session.Literal(point)+"::pg_lsn")
	})
}

func open(ctx context.Context, address string, fix func(*Snapshot) error) (_ *Snapshot, err error) {
	s := &Snapshot{address: address}
	if s.keeper, err = session.Connect(ctx, address); err != nil {
		return nil, err
	}
	s.version = session.VersionOf(s.keeper)
	if err = fix(s); err == nil {
		s.present, err = session.Connect(ctx, address)
	}
	if err != nil {
		session.Close(s.keeper)
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) export(ctx context.Context, point string) error {
	var name string
	err := s.keeper.QueryRow(ctx, "SELECT pg_export_snapshot(), "+point+" - '0/0'").Scan(&name, &s.handover.LSN)
	s.join = begin + "SET TRANSACTION SNAPSHOT " + session.Literal(name)
	return err
}

// fixReadTime takes the very end of a microsecond, since the stream's commit times are no finer.
// A hybrid time is Unix microseconds, then 12 bits of a counter.
func (s *Snapshot) fixReadTime(ctx context.Context) error {
	var now time.Time
	if err := s.keeper.QueryRow(ctx, "SELECT now()").Scan(&now); err != nil {
		return err
	}
	s.handover.Time = now.Add(time.Microsecond).UTC()
	s.join = session.Set([]session.Setting{{Name: "yb_disable_catalog_version_check", Value: "true"}}) +
		fmt.Sprintf("COMMIT; %sSET LOCAL yb_read_time TO '%d ht'", begin, now.UnixMicro()<<12|0xFFF)
	return retry.Pause(ctx, time.Second) // every node's clock must have passed it
}

// enter begins a transaction that sees the snapshot.
func (s *Snapshot) enter(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, s.join)
	switch code := session.Code(err); {
	case code == session.InsufficientPrivilege && s.version.IsYugabyte():
		return fmt.Errorf("a load from YugabyteDB needs a superuser, to set yb_read_time: %w", err)
	case code == session.UndefinedObject, code == "22023", code == "55000": // the keeper has been ended
		return fmt.Errorf("%w: the snapshot is gone: %w", session.ErrInterrupted, err)
	}
	return err
}

func (s *Snapshot) lookUpNow(ctx context.Context, oid uint32) (*catalog.Table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return catalog.ByOID(ctx, s.present, oid)
}

// Awaited reports whether some session is known to wait for a lock on a table that is being read, or on one that it descends from.
func (s *Snapshot) Awaited(ctx context.Context, t *load.Table) (awaited bool) {
	oids := []uint32{t.OID}
	for _, d := range t.Definitions {
		oids = append(oids, d.ID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.present.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE NOT granted AND relation = ANY ($1) AND datname = current_database())`, oids).Scan(&awaited)
	return err == nil && awaited
}

// Close lets the source forget the rows that only the snapshot needs.
func (s *Snapshot) Close() {
	session.Close(s.keeper)
	session.Close(s.present)
}

// Handover implements load.Snapshot.
func (s *Snapshot) Handover() home.Point { return s.handover }

// Source implements load.Snapshot.
func (s *Snapshot) Source(ctx context.Context) (from trail.Source, err error) {
	status := s.present.PgConn().ParameterStatus
	from = trail.Source{Kind: "postgresql", Version: status("server_version"), Database: s.present.Config().Database, Encoding: status("server_encoding")}
	if s.version.IsYugabyte() {
		from.Kind = "yugabytedb"
	}
	from.Monetary, err = session.Monetary(ctx, s.present)
	return from, err
}

// Relations implements load.Snapshot.
func (s *Snapshot) Relations(ctx context.Context) ([]catalog.Relation, error) {
	return catalog.Relations(ctx, s.present)
}

// Sequences implements load.Snapshot.
func (s *Snapshot) Sequences(ctx context.Context, wanted func(name, owner trail.Name) bool) ([]catalog.Sequence, error) {
	return catalog.Sequences(ctx, s.present, wanted)
}

// Measure fills in the tables' sizes, and which are partitioned.
func (s *Snapshot) Measure(ctx context.Context, tables []*load.Table) error {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.OID
	}
	var n int
	var found load.Table
	rows, _ := s.present.Query(ctx, `
		SELECT n::int, coalesce(pg_table_size(t.oid), 0), coalesce(relkind = 'p', false), (
		  WITH RECURSIVE up(oid) AS (SELECT t.oid UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid) SELECT count(*)::int FROM up)
		FROM unnest($1::oid[]) WITH ORDINALITY t(oid, n) LEFT JOIN pg_class c ON c.oid = t.oid`, oids)
	_, err := pgx.ForEachRow(rows, []any{&n, &found.Bytes, &found.Partitioned, &found.Depth}, func() error {
		t := tables[n-1]
		t.Bytes, t.Partitioned, t.Depth = found.Bytes, found.Partitioned, found.Depth
		return nil
	})
	return err
}
