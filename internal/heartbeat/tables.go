package heartbeat

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// version is the format of the tables.
const version = 1

//go:embed tables.sql
var tablesSQL string

const seedSQL = `CREATE TABLE IF NOT EXISTS trailgate.gg_heartbeat_seed (slot_name text PRIMARY KEY, heartbeat_timestamp timestamptz NOT NULL);`

func own(table string) trail.Name { return trail.Name{Schema: mapping.OwnSchema, Table: table} }

// Seed has a row for each Extract of a source, and Received one for each Replicat of a target.
var (
	Seed     = own("gg_heartbeat_seed")
	Received = own("gg_heartbeat")
	history  = own("gg_heartbeat_history")
	settings = own("gg_heartbeat_settings")
)

// Settings are a database's, for all its groups.
type Settings struct {
	// Frequency is in seconds, and Retention in days.
	Frequency int `json:"frequency"`
	Retention int `json:"retention_time"`
}

// Defaults are GoldenGate's.
var Defaults = Settings{Frequency: 60, Retention: 30}

// ErrAbsent is for a database that has no heartbeat tables.
var ErrAbsent = errors.New("the database has no heartbeat tables: ADD HEARTBEATTABLE makes them")

// Load returns ErrAbsent if there are none.
func Load(ctx context.Context, conn *pgx.Conn) (s Settings, err error) {
	if exists, err := catalog.Exists(ctx, conn, settings); err != nil {
		return s, err
	} else if !exists {
		return s, ErrAbsent
	}
	var stored int
	err = conn.QueryRow(ctx, `SELECT version, frequency, retention_time FROM trailgate.gg_heartbeat_settings`).Scan(&stored, &s.Frequency, &s.Retention)
	if stored > version {
		return s, fmt.Errorf("the heartbeat tables have version %d, from a newer Trailgate; upgrade to use them", stored)
	}
	return s, err
}

// Create makes the tables that are missing. The seed is for a source.
func Create(ctx context.Context, conn *pgx.Conn, s Settings, seed bool) error {
	sql, err := catalog.SchemaSQL(ctx, conn, mapping.OwnSchema)
	if err != nil {
		return err
	}
	if sql += tablesSQL; seed {
		sql += seedSQL
	}
	return session.DDL(ctx, conn, sql+s.sql())
}

func (s Settings) sql() string {
	return fmt.Sprintf(`INSERT INTO trailgate.gg_heartbeat_settings VALUES (true, %d, %d, %d)
		ON CONFLICT (only_row) DO UPDATE SET frequency = excluded.frequency, retention_time = excluded.retention_time`, version, s.Frequency, s.Retention)
}

// Save changes the settings of tables that exist.
func Save(ctx context.Context, conn *pgx.Conn, s Settings) error {
	_, err := conn.Exec(ctx, s.sql())
	return err
}

// Drop removes all that Create made.
func Drop(ctx context.Context, conn *pgx.Conn) error {
	return session.DDL(ctx, conn, `DROP VIEW IF EXISTS trailgate.gg_lag, trailgate.gg_lag_history;
		DROP TABLE IF EXISTS trailgate.gg_heartbeat_seed, trailgate.gg_heartbeat, trailgate.gg_heartbeat_history, trailgate.gg_heartbeat_settings`)
}

// Check returns a finding for each right that the session lacks to write the Seed, or what is Received.
func Check(ctx context.Context, conn *pgx.Conn, written trail.Name) (all []finding.Finding, err error) {
	if exists, err := catalog.Exists(ctx, conn, written); !exists || err != nil {
		return nil, err
	}
	tables, rights := []trail.Name{settings, written}, [][]string{{"SELECT"}, {"SELECT", "INSERT", "UPDATE"}}
	if written == Received {
		tables, rights = append(tables, history), append(rights, []string{"SELECT", "INSERT", "DELETE"})
	}
	for i, table := range tables {
		sql, err := catalog.MissingGrants(ctx, conn, table, rights[i]...)
		if err != nil {
			return nil, err
		}
		if sql != "" {
			all = append(all, finding.Warn(sql, "the role lacks rights on %s, so there are no heartbeats", table))
		}
	}
	return all, nil
}

// Forget removes the rows of an Extract, by its slot, or of a Replicat.
func Forget(ctx context.Context, conn *pgx.Conn, written trail.Name, key string) error {
	sql := `DELETE FROM trailgate.gg_heartbeat_seed WHERE slot_name = $1`
	if written == Received {
		sql = `WITH h AS (DELETE FROM trailgate.gg_heartbeat_history WHERE incoming_replicat = $1) DELETE FROM trailgate.gg_heartbeat WHERE incoming_replicat = $1`
	}
	_, err := conn.Exec(ctx, sql, key)
	return err
}
