// Package heartbeat measures the lag from end to end. An Extract changes a row
// of its source from time to time, captures that, and a Replicat notes in the
// target when it arrives.
package heartbeat

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// layout is that of a heartbeat in a trail, whose time is its commit's.
var layout = &trail.Table{Name: Seed, Identity: trail.IdentityNothing, Columns: []trail.Column{{Name: "extract", Type: "text"}}}

// Record returns an Extract's heartbeat, for its trails.
func Record(extract string) *trail.Record {
	return &trail.Record{Op: trail.OpInsert, Table: layout, New: []trail.Value{{Kind: trail.Text, Text: []byte(extract)}}}
}

// Sender returns the first value of a change to the Seed: at the source its
// slot, and in a trail its Extract. It is empty for any other record.
func Sender(rec *trail.Record) string {
	if rec.Table == nil || rec.Table.Name != Seed || len(rec.New) == 0 {
		return ""
	}
	return string(rec.New[0].Text)
}

// Keep makes the heartbeats for a slot until ctx ends. None that fails stops anything.
func Keep(ctx context.Context, address, slot string, log hclog.Logger) {
	for {
		s, err := beat(ctx, address, slot)
		pause := time.Duration(s.Frequency) * time.Second
		if err != nil {
			if pause = 10 * time.Second; ctx.Err() == nil && !errors.Is(err, ErrAbsent) {
				log.Warn("a heartbeat failed; VALIDATE checks the role's rights", "cause", err)
			}
		}
		if retry.Pause(ctx, pause) != nil {
			return
		}
	}
}

func beat(ctx context.Context, address, slot string) (s Settings, err error) {
	conn, err := session.Connect(ctx, address)
	if err != nil {
		return s, err
	}
	defer session.Close(conn)
	if s, err = Load(ctx, conn); err == nil {
		_, err = conn.Exec(ctx, `INSERT INTO trailgate.gg_heartbeat_seed VALUES ($1, now()) ON CONFLICT (slot_name) DO UPDATE SET heartbeat_timestamp = now()`, slot)
	}
	return s, err
}

// Arrival is a heartbeat at the end of its way.
type Arrival struct {
	Replicat, Extract, Database string
	Sent                        time.Time
}

// Note records an arrival, and drops the history that is too old. Without the tables it does nothing.
func Note(ctx context.Context, conn *pgx.Conn, a Arrival) error {
	s, err := Load(ctx, conn)
	if errors.Is(err, ErrAbsent) {
		return nil
	}
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '1s'`); err != nil { // rows are waiting
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH old AS (DELETE FROM trailgate.gg_heartbeat_history WHERE incoming_replicat = $1 AND heartbeat_received_ts < now() - make_interval(days => $5)),
			     kept AS (INSERT INTO trailgate.gg_heartbeat_history VALUES ($1, $2, $3, $4, now()))
			INSERT INTO trailgate.gg_heartbeat VALUES ($1, $2, $3, $4, now()) ON CONFLICT (incoming_replicat)
			DO UPDATE SET incoming_extract = $2, remote_database = $3, heartbeat_timestamp = $4, heartbeat_received_ts = now()`,
			a.Replicat, a.Extract, a.Database, a.Sent, s.Retention)
		return err
	})
}

// Lag is a row of the view gg_lag, in seconds.
type Lag struct {
	Path string  `json:"incoming_path"`
	Lag  float64 `json:"incoming_lag"`
	Age  float64 `json:"incoming_heartbeat_age"`
}

// Lags reads that view.
func Lags(ctx context.Context, conn *pgx.Conn) ([]Lag, error) {
	rows, _ := conn.Query(ctx, `SELECT incoming_path, incoming_lag::float8, incoming_heartbeat_age::float8 FROM trailgate.gg_lag ORDER BY 1`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Lag])
}
