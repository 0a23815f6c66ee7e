package catalog

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
)

// Slot is a replication slot as its server shows it. YugabyteDB tells nothing of the log.
type Slot struct {
	Name string `json:"name"`
	// Missing is set if the server has no such slot.
	Missing  bool   `json:"missing"`
	Database string `json:"database,omitempty"`
	Active   bool   `json:"active"`
	PID      int    `json:"active_pid,omitempty"`
	Restart  string `json:"restart_lsn,omitempty"`
	Flush    string `json:"confirmed_flush_lsn,omitempty"`
	Current  string `json:"current_lsn,omitempty"`
	// Status is wal_status, and Retained the bytes of log that the slot holds.
	Status   string `json:"wal_status,omitempty"`
	Retained *int64 `json:"retained_bytes,omitempty"`
	// Safe is how many more it may hold, if max_slot_wal_keep_size sets a limit.
	Safe *int64 `json:"safe_bytes,omitempty"`
}

// SlotNamed looks a slot up.
func SlotNamed(ctx context.Context, conn *pgx.Conn, name string) (slot Slot, err error) {
	log := `, 'current_lsn', pg_current_wal_lsn(), 'retained_bytes', (pg_current_wal_lsn() - restart_lsn)::int8, 'wal_status', wal_status, 'safe_bytes', safe_wal_size`
	if session.VersionOf(conn).IsYugabyte() {
		log = ""
	}
	err = conn.QueryRow(ctx, `
		SELECT json_build_object('database', database, 'active', active, 'active_pid', active_pid, 'restart_lsn', restart_lsn, 'confirmed_flush_lsn', confirmed_flush_lsn`+log+`)
		FROM pg_replication_slots WHERE slot_name = $1`, name).Scan(&slot)
	if slot.Name = name; errors.Is(err, pgx.ErrNoRows) {
		slot.Missing, err = true, nil
	}
	return slot, err
}

// LogEnd returns the position in PostgreSQL's log that follows all commits so
// far. It commits a transaction of its own if need be: an asynchronous commit
// lies beyond the flushed log, which is all that is sent, and that pushes it out.
func LogEnd(ctx context.Context, conn *pgx.Conn) (lsn uint64, err error) {
	err = conn.QueryRow(ctx, `
		SELECT e - '0/0' FROM pg_current_wal_insert_lsn() e
		WHERE CASE WHEN pg_current_wal_flush_lsn() < e THEN txid_current() > 0 ELSE true END`).Scan(&lsn)
	return lsn, err
}
