package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// slot is a logical.Slot. PostgreSQL's stream means what it says, so it has
// little to correct.
type slot struct {
	conn  *pgx.Conn
	log   hclog.Logger
	name  string
	start logical.Start

	// The catalog as last read, and the transactions that it then showed.
	version  int64
	xmax     int64
	running  []int64
	nextRead time.Time
}

func (s *slot) Start() logical.Start                           { return s.start }
func (s *slot) Identity(table catalog.Relation) trail.Identity { return table.Identity }
func (s *slot) Amend(*trail.Record)                            {}
func (s *slot) Explain(err error, _ trail.CommitID) error      { return err }

func (s *slot) Acknowledgement(position trail.CommitID) pglogrepl.LSN { return logical.After(position) }

// Review warns when the slot has used half of max_slot_wal_keep_size.
func (s *slot) Review(ctx context.Context, _ []logical.Selected) error {
	var status, left string
	err := s.conn.QueryRow(ctx, `
		SELECT wal_status, pg_size_pretty(greatest(safe_wal_size, 0)) FROM pg_replication_slots
		WHERE slot_name = $1 AND safe_wal_size < pg_current_wal_lsn() - restart_lsn`, s.name).Scan(&status, &left)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err == nil {
		s.log.Warn("the source will invalidate the slot if it falls much further behind: raise max_slot_wal_keep_size", "wal_status", status, "safe_wal_size", left)
	}
	return err
}

// Backlog is zero on a release whose pg_replication_slot_advance can let VACUUM
// remove catalog rows that decoding still needs.
func (s *slot) Backlog(ctx context.Context) (b logical.Backlog, err error) {
	if beforeMay2025(session.VersionOf(s.conn)) {
		return b, nil
	}
	err = s.conn.QueryRow(ctx, `
		SELECT restart_lsn::text, confirmed_flush_lsn::text, pg_current_wal_flush_lsn()::text, clock_timestamp(),
		       current_setting('is_superuser')::bool OR current_setting('temp_file_limit') <> '-1'
		FROM pg_replication_slots WHERE slot_name = $1 AND restart_lsn IS NOT NULL`, s.name).Scan(&b.Restart, &b.Confirmed, &b.End, &b.Time, &b.Bounded)
	if errors.Is(err, pgx.ErrNoRows) { // streaming finds out why
		err = nil
	}
	return b, err
}

func (s *slot) Passed(_ context.Context, end, reached home.Point) (bool, error) {
	return reached.LSN >= end.LSN, nil
}

// Catalog reads the catalog once for all that has committed by then, so a
// backlog costs one query.
func (s *slot) Catalog(ctx context.Context, xid uint32) (logical.CatalogState, error) {
	for deadline := time.Now().Add(2 * time.Second); !s.shows(xid) && time.Now().Before(deadline); {
		if err := s.readCatalog(ctx); err != nil {
			return logical.CatalogState{}, err
		}
	}
	return logical.CatalogState{Behind: !s.shows(xid), Version: s.version}, nil
}

// shows compares transaction ids as the server does, on a circle.
func (s *slot) shows(xid uint32) bool {
	return s.xmax != 0 && int32(xid-uint32(s.xmax)) < 0 && !slices.ContainsFunc(s.running, func(running int64) bool { return uint32(running) == xid })
}

// readCatalog leaves out the system's own relations, whose OIDs are below 16384.
// Columns matter in keys and under FULL, where one that is not sent counts as NULL.
const readCatalog = `
	SELECT txid_snapshot_xmax(s), ARRAY(SELECT txid_snapshot_xip(s)), (
	  SELECT coalesce(sum(hashtext(concat_ws(' ', c.oid, relnamespace, relname, relreplident, relispartition, relnatts,
	    CASE WHEN relkind = 'i' THEN (SELECT (indisprimary, indisreplident, indisvalid, ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey)))
	                                  FROM pg_index WHERE indexrelid = c.oid AND indisunique)::text
	         WHEN relreplident = 'f' THEN (SELECT sum(hashtext(concat(attname, attnotnull))) FROM pg_attribute WHERE attrelid = c.oid)::text END))), 0)
	  FROM pg_class c WHERE c.oid >= 16384 AND relpersistence = 'p' AND relkind IN ('r', 'p', 'i'))
	FROM txid_current_snapshot() s`

// readCatalog takes at most a tenth of one server process's time.
func (s *slot) readCatalog(ctx context.Context) error {
	time.Sleep(time.Until(s.nextRead))
	start := time.Now()
	err := s.conn.QueryRow(ctx, readCatalog).Scan(&s.xmax, &s.running, &s.version)
	s.nextRead = time.Now().Add(min(9*time.Since(start), time.Second))
	return err
}
