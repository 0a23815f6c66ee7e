package postgres

import (
	"context"
	"strconv"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/replorigin"
)

// CheckConflictLog returns a finding if the role may not record conflicts.
func (t *Target) CheckConflictLog(ctx context.Context) error {
	sql, err := conflict.MissingRights(ctx, t.conn)
	if sql != "" {
		return finding.New(sql, "the role may not record conflicts in %s: have the database's owner run %s", conflict.Log, sql)
	}
	return err
}

// EnsureConflictLog makes it, unless it exists.
func (t *Target) EnsureConflictLog(ctx context.Context) error {
	if err := t.CheckConflictLog(ctx); err != nil {
		return err
	}
	if exists, err := catalog.Exists(ctx, t.conn, conflict.Log); exists || err != nil {
		return err
	}
	return catalog.CreateOwn(ctx, t.conn, conflict.Log.Schema, conflict.CreateSQL)
}

// LogConflicts records them in the open transaction.
func (t *Target) LogConflicts(ctx context.Context, w conflict.Writer, entries []*conflict.Entry) error {
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	return w.Write(ctx, t.conn, entries)
}

// CheckOrigin returns a finding if Tag cannot work.
func (t *Target) CheckOrigin(ctx context.Context) error { return replorigin.Check(ctx, t.conn) }

// Tag gives the session's transactions a replication origin from now on, unless the tag is empty.
func (t *Target) Tag(ctx context.Context, tag, group string) error {
	if t.tagged = tag != ""; !t.tagged {
		return nil
	}
	return replorigin.Assume(ctx, t.conn, tag, group, strconv.Itoa(t.number))
}
