// Package conflict knows the table in which Replicats record the conflicts that they meet.
package conflict

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// version is the format of a row.
const version = 1

// Log is shared by a target's groups. It lies where no wildcard selects it.
var Log = trail.Name{Schema: mapping.OwnSchema, Table: "conflicts"}

// CreateSQL makes it.
const CreateSQL = `CREATE TABLE trailgate.conflicts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version integer NOT NULL,
    logged timestamptz NOT NULL DEFAULT clock_timestamp(),
    group_name text NOT NULL,
    origin text NOT NULL,
    commit_position text NOT NULL,
    commit_time timestamptz NOT NULL,
    table_name text NOT NULL,
    key jsonb NOT NULL,
    conflict_type text NOT NULL,
    resolution text NOT NULL,
    winner text NOT NULL,
    expected_row jsonb,
    incoming_row jsonb,
    existing_row jsonb,
    incoming_timestamp text,
    existing_timestamp text
)`

// Row has values in their text form by column. NULL is nil.
type Row map[string]*string

// Winner is whose values a row has after a conflict.
type Winner string

// Both is for a row with some of each, or with sums.
const (
	Incoming Winner = "incoming"
	Existing Winner = "existing"
	Both     Winner = "both"
)

// Entry is one conflict.
type Entry struct {
	Commit trail.Commit
	Table  trail.Name
	Type   rule.Conflict
	// Resolution has the keywords that dealt with it.
	Resolution []string
	Winner     Winner
	// Expected is the source's row before the change, and Incoming after it. Each is nil if there is none.
	Key, Expected, Incoming, Existing Row
	// These are the values of the column that was ranked first, if one was.
	IncomingTimestamp, ExistingTimestamp *string
}

// Writer is a Replicat as the log names it.
type Writer struct {
	Group  string
	Source trail.Source
}

// Write adds to the open transaction.
func (w Writer) Write(ctx context.Context, conn *pgx.Conn, entries []*Entry) error {
	var batch pgx.Batch
	origin := w.Source.Database + "@" + cmp.Or(w.Source.System, w.Source.Stream)
	for _, e := range entries {
		batch.Queue(`
			INSERT INTO trailgate.conflicts (version, group_name, origin, commit_position, commit_time, table_name, key, conflict_type, resolution, winner,
				expected_row, incoming_row, existing_row, incoming_timestamp, existing_timestamp)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
			version, w.Group, origin, e.Commit.ID.String(), e.Commit.Time, e.Table.String(), e.Key, e.Type.String(), strings.Join(e.Resolution, ", "), string(e.Winner),
			e.Expected, e.Incoming, e.Existing, e.IncomingTimestamp, e.ExistingTimestamp)
	}
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("a conflict cannot be recorded in %s: %w", Log, err)
	}
	return nil
}

// MissingRights returns the statements that let the session's role keep the log, or "".
func MissingRights(ctx context.Context, conn *pgx.Conn) (string, error) {
	switch exists, err := catalog.Exists(ctx, conn, Log); {
	case err != nil:
		return "", err
	case exists:
		return catalog.MissingGrants(ctx, conn, Log, "INSERT")
	}
	return catalog.MissingRightToCreate(ctx, conn, Log.Schema)
}

// Logged is a row of the log. The table's own rows are JSON, as text.
type Logged struct {
	Time       time.Time `json:"logged"`
	Position   string    `json:"commit_position"`
	Table      string    `json:"table_name"`
	Key        string    `json:"key"`
	Type       string    `json:"conflict_type"`
	Resolution string    `json:"resolution"`
	Winner     string    `json:"winner"`
	Incoming   string    `json:"incoming_row"`
	Existing   string    `json:"existing_row"`
}

// Latest returns a group's last so many, newest first. Long rows are cut.
func Latest(ctx context.Context, conn *pgx.Conn, group string, n int) ([]Logged, error) {
	if exists, err := catalog.Exists(ctx, conn, Log); !exists || err != nil {
		return []Logged{}, err
	}
	rows, _ := conn.Query(ctx, `
		SELECT logged, commit_position, table_name, left(key::text, 2000), conflict_type, resolution, winner,
		       coalesce(left(incoming_row::text, 2000), ''), coalesce(left(existing_row::text, 2000), '')
		FROM trailgate.conflicts WHERE group_name = $1 ORDER BY id DESC LIMIT $2`, group, n)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Logged])
}
