// Package checkpoint knows the tables in which Replicats keep their place in a target.
package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Version is the format of a row.
const Version = 1

// Default is the table of a group that names none.
var Default = trail.Name{Schema: mapping.OwnSchema, Table: "checkpoint"}

// TableOf returns a group's table, given the one on its record, if any.
func TableOf(recorded trail.Name, params *paramfile.File) trail.Name {
	return cmp.Or(recorded, trail.Name(params.Running.CheckpointTable), Default)
}

// CreateSQL returns the statement that makes a table.
func CreateSQL(table trail.Name) string {
	return "CREATE TABLE " + session.Table(table) + ` (
    group_name text NOT NULL,
    trail_id text NOT NULL,
    version integer NOT NULL,
    source_tables text[] NOT NULL,
    target_tables text[] NOT NULL,
    commit_position text NOT NULL,
    commit_time timestamptz,
    seqno bigint,
    rba bigint,
    partial_changes bigint NOT NULL DEFAULT 0,
    skipped text[] NOT NULL DEFAULT '{}',
    updated timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (group_name, trail_id)
)`
}

// TouchSQL returns statements that change a table and leave it as it was. They mark a transaction
// for FILTERTABLE without taking a group's row. Transactions with one key wait for each other.
func TouchSQL(table trail.Name, group, key string) []string {
	name, group, key := session.Table(table), session.Literal(group), session.Literal(key)
	return []string{
		fmt.Sprintf(`INSERT INTO %s (group_name, trail_id, version, source_tables, target_tables, commit_position) VALUES (%s, %s, %d, '{}', '{}', '')`, name, group, key, Version),
		fmt.Sprintf(`DELETE FROM %s WHERE group_name = %s AND trail_id = %s`, name, group, key),
	}
}

// Row is how far a group has applied a trail.
type Row struct {
	Table trail.Name `json:"table"`
	Group string     `json:"group"`
	Trail string     `json:"trail_id"`
	// Sources and Targets are the patterns of the tables that the group reads and changes.
	Sources []string `json:"source_tables"`
	Targets []string `json:"target_tables"`
	// Position is zero until it is first moved, and Time and At until a transaction is applied.
	Position trail.CommitID `json:"position"`
	Time     time.Time      `json:"commit_time,omitzero"`
	At       trail.Position `json:"at"`
	// Partial is how many changes of the transaction after Position are applied.
	Partial int `json:"partial_changes"`
	// Skipped are the positions of the transactions that were left out by request.
	Skipped []string `json:"skipped"`
	// Removal is the command that removes it, where it is not in a database.
	Removal string `json:"-"`
}

// ForgetSQL returns the statement that removes the rows of the group, or the Removal.
func (r Row) ForgetSQL() string {
	return cmp.Or(r.Removal, "DELETE FROM "+r.Table.String()+" WHERE group_name = "+session.Literal(r.Group))
}

// Mark is a transaction's commit and its place in the trail.
type Mark struct {
	Commit   trail.Commit
	Position trail.Position
	// Skipped are the transactions that the move to it leaves out.
	Skipped []string
	// Partial, if it is set, is so many changes of the next transaction. Commit is then the checkpoint's own, which a database need not be told.
	Partial int
}

// Exists refuses a table of that name that is of another kind, such as GoldenGate's own.
func Exists(ctx context.Context, conn *pgx.Conn, table trail.Name) (bool, error) {
	found, err := catalog.Named(ctx, conn, table)
	if err == nil && found != nil && !found.Checkpoints {
		return false, fmt.Errorf("%s exists, and is not a checkpoint table of Trailgate's: name another table", table)
	}
	return found != nil, err
}

// Ensure makes the table, and its schema, unless it exists.
func Ensure(ctx context.Context, conn *pgx.Conn, table trail.Name) (made bool, err error) {
	if exists, err := Exists(ctx, conn, table); exists || err != nil {
		return false, err
	}
	err = catalog.CreateOwn(ctx, conn, table.Schema, CreateSQL(table))
	return err == nil, err
}

// All returns the rows of every checkpoint table that the session may read.
func All(ctx context.Context, conn *pgx.Conn) (all []Row, err error) {
	tables, err := catalog.CheckpointTables(ctx, conn)
	for i := 0; i < len(tables) && err == nil; i++ {
		var rows []Row
		rows, err = Read(ctx, conn, tables[i])
		all = append(all, rows...)
	}
	return all, err
}

// Read returns a table's rows, by group.
func Read(ctx context.Context, conn *pgx.Conn, table trail.Name) ([]Row, error) {
	rows, _ := conn.Query(ctx, `
		SELECT version, group_name, trail_id, source_tables, target_tables, commit_position, commit_time, coalesce(seqno, 0), coalesce(rba, 0), partial_changes, skipped
		FROM `+session.Table(table)+` ORDER BY 2, 3`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (Row, error) {
		r := Row{Table: table}
		var version int
		var position string
		var committed *time.Time
		if err := row.Scan(&version, &r.Group, &r.Trail, &r.Sources, &r.Targets, &position, &committed, &r.At.Seq, &r.At.Offset, &r.Partial, &r.Skipped); err != nil {
			return r, err
		}
		if version > Version {
			return r, fmt.Errorf("the row of %s in %s has version %d, from a newer Trailgate; upgrade to use this target", r.Group, table, version)
		}
		if committed != nil {
			r.Time = *committed
		}
		return r, r.Position.UnmarshalText([]byte(position))
	})
}
