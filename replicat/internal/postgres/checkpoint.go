package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// checkpointVersion is the format of a row of trailgate.checkpoint.
const checkpointVersion = 1

const createCheckpointTable = `CREATE TABLE trailgate.checkpoint (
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

// Checkpoint is a row of trailgate.checkpoint: how far a group has applied a trail.
type Checkpoint struct {
	Group, Trail string
	// Sources and Targets are the patterns of the tables that the group reads and changes.
	Sources, Targets []string
	// Position is zero until it is first moved, and Time until a transaction is applied.
	Position trail.CommitID
	Time     time.Time
	// Partial is how many changes of the transaction after Position are applied.
	Partial int
	// Skipped are the positions of the transactions that were left out by request.
	Skipped []string
}

// Mark is a transaction's commit and its place in the trail.
type Mark struct {
	Commit   trail.Commit
	Position trail.Position
	// Skipped are the transactions that the move to it leaves out.
	Skipped []string
	// Partial, if it is set, is all there is: so many changes of the next transaction.
	Partial int
}

// ErrOvertaken means that the checkpoint is not where this session left it.
var ErrOvertaken = errors.New("someone else has moved or deleted this group's row in trailgate.checkpoint: another copy of the group is applying to the same target; run only one")

// Checkpoints returns the rows of all groups, making the table if need be.
func (t *Target) Checkpoints(ctx context.Context) ([]Checkpoint, error) {
	if err := t.ensureCheckpointTable(ctx); err != nil {
		return nil, t.explainPrivilege(err)
	}
	all, err := t.readCheckpoints(ctx, "true")
	return all, t.explainPrivilege(err)
}

// Resume returns the checkpoint that the session will move from now on.
func (t *Target) Resume(ctx context.Context, c Checkpoint) (Checkpoint, error) {
	_, err := t.conn.Exec(ctx, `
		INSERT INTO trailgate.checkpoint (group_name, trail_id, version, source_tables, target_tables, commit_position) VALUES ($1, $2, $3, $4, $5, '')
		ON CONFLICT (group_name, trail_id) DO UPDATE SET source_tables = $4, target_tables = $5 WHERE checkpoint.version = $3`,
		c.Group, c.Trail, checkpointVersion, c.Sources, c.Targets)
	if err != nil {
		return c, t.explainPrivilege(err)
	}
	// That statement took the row's lock, so the outcome of a commit whose
	// reply was lost is settled.
	found, err := t.readCheckpoints(ctx, "group_name = $1 AND trail_id = $2", c.Group, c.Trail)
	if err != nil || len(found) == 0 {
		return c, cmp.Or(err, ErrOvertaken)
	}
	t.checkpoint, t.position, t.partial = found[0], found[0].Position, found[0].Partial
	return found[0], nil
}

func (t *Target) readCheckpoints(ctx context.Context, where string, args ...any) ([]Checkpoint, error) {
	rows, _ := t.conn.Query(ctx, `SELECT version, group_name, trail_id, source_tables, target_tables, commit_position, commit_time, partial_changes, skipped FROM trailgate.checkpoint WHERE `+where, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Checkpoint, err error) {
		var version int
		var position string
		var committed *time.Time
		if err := row.Scan(&version, &c.Group, &c.Trail, &c.Sources, &c.Targets, &position, &committed, &c.Partial, &c.Skipped); err != nil {
			return c, err
		}
		if version > checkpointVersion {
			return c, fmt.Errorf("the row of %s in trailgate.checkpoint has version %d, from a newer Trailgate; upgrade to use this target", c.Group, version)
		}
		if committed != nil {
			c.Time = *committed
		}
		return c, c.Position.UnmarshalText([]byte(position))
	})
}

// ensureCheckpointTable looks first: IF NOT EXISTS needs the right to create.
func (t *Target) ensureCheckpointTable(ctx context.Context) error {
	var schema, table bool
	err := t.conn.QueryRow(ctx, `SELECT to_regnamespace('trailgate') IS NOT NULL, to_regclass('trailgate.checkpoint') IS NOT NULL`).Scan(&schema, &table)
	if err != nil || table {
		return err
	}
	sql := createCheckpointTable
	if !schema {
		sql = "CREATE SCHEMA trailgate; " + sql
	}
	_, err = t.conn.Exec(ctx, sql)
	switch session.Code(err) {
	case session.UniqueViolation, "42P06", "42P07", "42710": // another group was quicker
		return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	}
	return err
}

func (t *Target) explainPrivilege(err error) error {
	if session.Code(err) != session.InsufficientPrivilege {
		return err
	}
	return fmt.Errorf("the target's role may not keep its checkpoint (%w). Have the database's owner run\n"+
		"    CREATE SCHEMA IF NOT EXISTS trailgate; GRANT USAGE, CREATE ON SCHEMA trailgate TO %[2]s; GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA trailgate TO %[2]s",
		err, session.Identifier(t.conn.Config().User))
}

// HasSlot reports whether the target's database has a replication slot.
func (t *Target) HasSlot(ctx context.Context, name string) (has bool, err error) {
	err = t.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database())`, name).Scan(&has)
	return has, err
}

// Pass moves the checkpoint over transactions that the target has by other means.
func (t *Target) Pass(ctx context.Context, to trail.CommitID) error {
	mark := &Mark{Commit: trail.Commit{ID: to}}
	if err := t.Begin(ctx, mark); err != nil {
		return err
	}
	return t.Commit(ctx, mark)
}

// moveCheckpoint compares and sets. With nil it only compares and locks.
func (t *Target) moveCheckpoint(to *Mark) {
	const (
		update = `UPDATE trailgate.checkpoint SET updated = now()`
		move   = `, commit_position = $5, commit_time = nullif($6, '0001-01-01Z'::timestamptz), seqno = $7, rba = $8, skipped = skipped || string_to_array($9, ' '), partial_changes = 0`
		where  = ` WHERE group_name = $1 AND trail_id = $2 AND commit_position = $3 AND partial_changes = $4`
	)
	sql, from := update+where, ""
	if !t.position.IsZero() {
		from = t.position.String()
	}
	values := [][]byte{[]byte(t.checkpoint.Group), []byte(t.checkpoint.Trail), []byte(from), []byte(strconv.Itoa(t.partial))}
	if to != nil && to.Partial > 0 {
		sql, values = update+`, partial_changes = $5`+where, append(values, []byte(strconv.Itoa(to.Partial)))
	} else if to != nil {
		sql = update + move + where
		values = append(values, []byte(to.Commit.ID.String()), []byte(to.Commit.Time.Format(time.RFC3339Nano)),
			strconv.AppendUint(nil, uint64(to.Position.Seq), 10), strconv.AppendInt(nil, to.Position.Offset, 10), []byte(strings.Join(to.Skipped, " ")))
	}
	t.queue.addText(sql, values, expectation{rows: 1})
}
