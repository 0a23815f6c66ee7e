package postgres

import (
	"context"
	"errors"
	"strconv"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// DefaultLanes is APPLY_PARALLELISM where the file does not set it.
func (t *Target) DefaultLanes() int { return t.dialect.defaultLanes() }

var errNoReadCommitted = errors.New("READ COMMITTED is not in effect on the target; yb_enable_read_committed_isolation turns it on")

// Follow makes a new session a lane of one that has resumed: it shares that
// one's checkpoint and routes, and must not be used at the same time as it.
// Lanes may run at the same time as each other, except for Commit.
func (t *Target) Follow(ctx context.Context, lead *Target, number int) error {
	t.lead, t.number, t.place = lead, number, lead.place
	if err := t.dialect.prepareLane(ctx, t); err != nil {
		return err
	}
	return t.checkLanes(ctx, t.place.checkpoint.Table)
}

// checkLanes returns a finding if the role may not announce itself in an existing checkpoint table.
func (t *Target) checkLanes(ctx context.Context, table trail.Name) error {
	sql, err := catalog.MissingGrants(ctx, t.conn, table, "DELETE")
	if sql != "" {
		return finding.New(sql, "APPLY_PARALLELISM needs the right to delete from %s: have its owner run %s", table, sql)
	}
	return err
}

// BeginEarly starts a lane's transaction, and applies what need not wait for earlier ones.
//
// Readers of the target's log know a Replicat's transaction by its first change,
// which is to the checkpoint table. The group's row is not this one's to take
// yet, so it adds a row of its own and removes it again.
func (t *Target) BeginEarly(ctx context.Context, steps []plan.Step) error {
	own := t.place.checkpoint
	t.moved = false
	for _, sql := range append([]string{"BEGIN ISOLATION LEVEL READ COMMITTED"}, checkpoint.TouchSQL(own.Table, own.Group, own.Trail+"/"+strconv.Itoa(t.number))...) {
		if t.queue.command(sql); t.queue.singly {
			if err := t.queue.flush(ctx); err != nil {
				return err
			}
		}
	}
	t.deferConstraints("DEFERRED")
	t.early = true
	defer func() { t.early = false }()
	return t.Apply(ctx, steps)
}

func (postgreSQL) defaultLanes() int { return 2 }

func (yugabyteDB) defaultLanes() int { return 1 }

func (postgreSQL) prepareLane(ctx context.Context, t *Target) error {
	_, err := t.conn.Exec(ctx, "SET lock_timeout = '1s'")
	return err
}

// prepareLane gives up the pipeline, of which the server's own retries could
// redo a part. A wait for a row there ends only by the statement's timeout.
func (yugabyteDB) prepareLane(ctx context.Context, t *Target) error {
	t.queue.singly = true
	var level string
	err := t.conn.QueryRow(ctx, "SELECT yb_get_effective_transaction_isolation_level()::text").Scan(&level)
	switch {
	case session.Code(err) == session.UndefinedFunction, err == nil && level != "read committed":
		return errNoReadCommitted
	case err == nil:
		_, err = t.conn.Exec(ctx, "SET lock_timeout = '1s'; SET statement_timeout = '1min'")
	}
	return err
}
