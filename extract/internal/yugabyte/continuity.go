package yugabyte

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/session"
)

// keepLonger is the way to give the next slot more time.
const keepLonger = "To allow longer stops, raise cdc_intent_retention_ms and cdc_wal_retention_time_secs on every node"

func (e *engine) Resume(ctx context.Context, req source.Request) (logical.Slot, error) {
	reg := req.Registration
	var plugin, stream string
	var confirmed pglogrepl.LSN
	var lost bool
	err := e.SQL.QueryRow(ctx, `
		SELECT plugin, yb_stream_id, coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(to_jsonb(s)->>'wal_status' = 'lost', false)
		FROM pg_replication_slots s WHERE slot_name = $1`, reg.Slot).Scan(&plugin, &stream, &confirmed, &lost)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fmt.Errorf("replication slot %s does not exist, so changes after %s cannot be read. %s", reg.Slot, req.Position, logical.StartOver)
	case err != nil:
		return nil, err
	case stream != reg.Stream.ID:
		return nil, fmt.Errorf("replication slot %s has been made again: its stream is %s, and the trail's positions belong to stream %s. %s",
			reg.Slot, stream, reg.Stream.ID, logical.StartOver)
	case lost:
		return nil, fmt.Errorf("replication slot %s has expired, because it went unread for too long. %s. %s", reg.Slot, logical.StartOver, keepLonger)
	case confirmed > logical.After(req.Position):
		return nil, fmt.Errorf("replication slot %s is at %s, ahead of the trail at %s: someone else has read it. %s", reg.Slot, confirmed, req.Position, logical.StartOver)
	}
	if err := e.claim(ctx, stream); err != nil {
		return nil, err
	}
	if expiry := reg.Expiry(req.Checkpointed); time.Until(expiry) < time.Hour {
		e.Log.Warn(fmt.Sprintf("the slot has gone unread for long: with default settings it lasts until %s. %s", moment.Echo(expiry.Truncate(time.Minute)), keepLonger))
	}
	return &slot{engine: e, request: req, plugin: plugin, opened: time.Now(), warned: map[string]bool{}}, nil
}

// claim keeps a copy of the group from reading the slot at the same time, which
// YugabyteDB allows. Each would acknowledge what the other has not stored.
func (e *engine) claim(ctx context.Context, stream string) error {
	if e.release.Before(withAdvisoryLocks) {
		return nil
	}
	var claimed bool
	err := e.SQL.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtextextended($1, 0))`, stream).Scan(&claimed)
	switch {
	case session.Code(err) == session.FeatureNotSupported: // turned off by a flag
		return nil
	case err == nil && !claimed:
		return fmt.Errorf("%w: another Extract is reading the slot", session.ErrInterrupted)
	}
	return err
}
