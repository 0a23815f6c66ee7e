package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// place is a group's row, and what it says outside any open transaction.
type place struct {
	checkpoint checkpoint.Row
	position   trail.CommitID
	partial    int
}

// ErrOvertaken means that the checkpoint is not where this session left it.
var ErrOvertaken = errors.New("someone else has moved or deleted this group's row in its checkpoint table: another copy of the group is applying to the same target; run only one")

// Checkpoints returns the rows of all groups in all tables, making the given one if need be.
func (t *Target) Checkpoints(ctx context.Context, table trail.Name) ([]checkpoint.Row, error) {
	if _, err := checkpoint.Ensure(ctx, t.conn, table); err != nil {
		return nil, t.explainPrivilege(table, err)
	}
	return checkpoint.All(ctx, t.conn)
}

// Resume returns the checkpoint that the session will move from now on.
func (t *Target) Resume(ctx context.Context, c checkpoint.Row) (checkpoint.Row, error) {
	_, err := t.conn.Exec(ctx, `
		INSERT INTO `+session.Table(c.Table)+` AS c (group_name, trail_id, version, source_tables, target_tables, commit_position) VALUES ($1, $2, $3, $4, $5, '')
		ON CONFLICT (group_name, trail_id) DO UPDATE SET source_tables = $4, target_tables = $5 WHERE c.version = $3`,
		c.Group, c.Trail, checkpoint.Version, c.Sources, c.Targets)
	if err != nil {
		return c, t.explainPrivilege(c.Table, err)
	}
	// That statement took the row's lock, so the outcome of a commit whose
	// reply was lost is settled.
	rows, err := checkpoint.Read(ctx, t.conn, c.Table)
	i := slices.IndexFunc(rows, func(r checkpoint.Row) bool { return r.Group == c.Group && r.Trail == c.Trail })
	if err != nil || i < 0 {
		return c, cmp.Or(err, ErrOvertaken)
	}
	t.place = &place{rows[i], rows[i].Position, rows[i].Partial}
	return rows[i], nil
}

func (t *Target) explainPrivilege(table trail.Name, err error) error {
	if session.Code(err) != session.InsufficientPrivilege {
		return err
	}
	return fmt.Errorf("the target's role may not keep its checkpoint (%w). Have the database's owner run\n    %s; GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA %s TO %s",
		err, catalog.GrantCreateSQL(table.Schema, t.conn.Config().User), session.Identifier(table.Schema), t.Role())
}

// NoteHeartbeat works outside a transaction.
func (t *Target) NoteHeartbeat(ctx context.Context, a heartbeat.Arrival) error {
	return heartbeat.Note(ctx, t.conn, a)
}

// HasSlot reports whether the target's database has a replication slot.
func (t *Target) HasSlot(ctx context.Context, name string) (has bool, err error) {
	err = t.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database())`, name).Scan(&has)
	return has, err
}

// Pass moves the checkpoint, and applies nothing.
func (t *Target) Pass(ctx context.Context, mark *checkpoint.Mark) error {
	if err := t.Begin(ctx, mark); err != nil {
		return err
	}
	return t.Commit(ctx, mark)
}

// moveCheckpoint compares and sets. With nil it only compares and locks.
func (t *Target) moveCheckpoint(to *checkpoint.Mark) {
	update := `UPDATE ` + session.Table(t.place.checkpoint.Table) + ` SET updated = now()`
	const (
		move  = `, commit_position = $5, commit_time = nullif($6, '0001-01-01Z'::timestamptz), seqno = $7, rba = $8, skipped = skipped || string_to_array($9, ' '), partial_changes = 0`
		where = ` WHERE group_name = $1 AND trail_id = $2 AND commit_position = $3 AND partial_changes = $4`
	)
	sql, from := update+where, ""
	if !t.place.position.IsZero() {
		from = t.place.position.String()
	}
	values := [][]byte{[]byte(t.place.checkpoint.Group), []byte(t.place.checkpoint.Trail), []byte(from), []byte(strconv.Itoa(t.place.partial))}
	if to != nil && to.Partial > 0 {
		sql, values = update+`, partial_changes = $5`+where, append(values, []byte(strconv.Itoa(to.Partial)))
	} else if to != nil {
		sql = update + move + where
		values = append(values, []byte(to.Commit.ID.String()), []byte(to.Commit.Time.Format(time.RFC3339Nano)),
			strconv.AppendUint(nil, uint64(to.Position.Seq), 10), strconv.AppendInt(nil, to.Position.Offset, 10), []byte(strings.Join(to.Skipped, " ")))
	}
	t.queue.addText(sql, values, expectation{rows: 1})
}
