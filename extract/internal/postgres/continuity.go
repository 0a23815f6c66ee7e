package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

func (e *engine) Resume(ctx context.Context, req source.Request) (logical.Slot, error) {
	position, err := e.followTimeline(ctx, req)
	if err != nil {
		return nil, err
	}
	if logical.After(req.Furthest(position)) > e.system.XLogPos {
		return nil, fmt.Errorf("the source's log ends at %s, before the trail's position %s: it was restored from an older state. %s",
			e.system.XLogPos, req.Furthest(position), logical.StartOver)
	}
	if err := e.checkBegin(ctx, req.Begin); err != nil {
		return nil, err
	}
	// A position is inside its commit record, so the server would leave that transaction out.
	if begin := pglogrepl.LSN(req.Begin.LSN); begin > logical.After(position) && !req.Begin.With {
		position = logical.Before(begin, position.Epoch)
	}
	plugin, confirmed, err := e.checkSlot(ctx, req.Registration.Slot, position)
	start := logical.Start{Plugin: plugin, Position: position, Timeline: e.system.Timeline, Keepalives: true}
	// What is skipped by request may be something that the source cannot send.
	if confirmed < logical.After(req.Furthest(position)) && req.Begin.LSN == 0 {
		start.Unconfirmed = confirmed
	}
	if err == nil && plugin != logical.TestDecoding && beforeMay2025(session.VersionOf(e.SQL)) {
		e.Log.Warn("this minor version of PostgreSQL can lose changes to a table that is added to a publication while it is in use: upgrade it, or lock the table in the transaction that adds it")
	}
	return &slot{conn: e.SQL, log: e.Log, name: req.Registration.Slot, start: start}, err
}

// beforeMay2025 holds for the minor releases that lack two fixes of then.
func beforeMay2025(v session.Version) bool {
	return v.Minor < map[int]int{13: 21, 14: 18, 15: 13, 16: 9, 17: 5}[v.Postgres]
}

// checkBegin keeps a mistyped LSN from skipping changes that are yet to be made.
func (e *engine) checkBegin(ctx context.Context, begin home.Point) error {
	if begin.LSN == 0 {
		return nil
	}
	end, err := e.End(ctx)
	if err == nil && begin.LSN > end.LSN {
		return fmt.Errorf("the Extract is to begin at %s, but the source's log ends at %s: correct that with ALTER EXTRACT", begin, end)
	}
	return err
}

// followTimeline accepts a promoted standby if it has every commit of the trail.
func (e *engine) followTimeline(ctx context.Context, req source.Request) (trail.CommitID, error) {
	position := req.Position
	if e.system.Timeline == req.Timeline {
		return position, nil
	}
	fork, err := e.fork(ctx, logical.TrailEnd{Commit: req.LastCommit.ID, Timeline: req.Timeline})
	if err == nil && fork < logical.After(position) {
		position = logical.Before(fork, position.Epoch) // nothing was captured in between
	}
	return position, err
}

// fork returns where the server's history leaves the trail's timeline, unless
// that is before the trail's end.
func (e *engine) fork(ctx context.Context, end logical.TrailEnd) (fork pglogrepl.LSN, err error) {
	if e.system.Timeline > end.Timeline {
		history, err := pglogrepl.TimelineHistory(ctx, e.Replication, e.system.Timeline)
		if err != nil {
			return 0, err
		}
		fork = forkOf(string(history.Content), end.Timeline)
	}
	if fork < logical.After(end.Commit) {
		return 0, fmt.Errorf("the source is on timeline %d, whose history lacks changes that the trail has from timeline %d, up to %s. %s",
			e.system.Timeline, end.Timeline, end.Commit, logical.StartOver)
	}
	return fork, nil
}

// forkOf returns where a history file leaves the timeline, or 0 if it was never on it.
func forkOf(history string, timeline int32) pglogrepl.LSN {
	for line := range strings.Lines(history) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == fmt.Sprint(timeline) {
			fork, _ := pglogrepl.ParseLSN(fields[1])
			return fork
		}
	}
	return 0
}

func (e *engine) checkSlot(ctx context.Context, slot string, position trail.CommitID) (plugin string, confirmed pglogrepl.LSN, err error) {
	var lost, twoPhase bool
	// Through JSON, a column that this version lacks reads as NULL.
	err = e.SQL.QueryRow(ctx, `
		SELECT plugin, coalesce(confirmed_flush_lsn, '0/0')::text,
		       coalesce(wal_status = 'lost', false) OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL,
		       coalesce((to_jsonb(s)->>'two_phase')::bool, false)
		FROM pg_replication_slots s WHERE slot_name = $1`, slot).Scan(&plugin, &confirmed, &lost, &twoPhase)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", 0, fmt.Errorf("replication slot %s does not exist, so changes after %s cannot be read. %s. "+
			"Only after a planned switchover, in which the Extract read the old source to its end and nothing has written here, run ALTER EXTRACT with NEWSOURCE instead", slot, position, logical.StartOver)
	case err != nil:
		return "", 0, err
	case lost:
		return "", 0, fmt.Errorf("the source has invalidated replication slot %s and removed the log after %s; see max_slot_wal_keep_size. %s", slot, position, logical.StartOver)
	case twoPhase:
		return "", 0, fmt.Errorf("replication slot %s has two_phase on, and would send transactions before they commit. %s", slot, logical.StartOver)
	case confirmed > logical.After(position):
		return "", 0, fmt.Errorf("replication slot %s is at %s, ahead of the trail at %s: it was advanced, recreated or read by someone else. %s",
			slot, confirmed, position, logical.StartOver)
	}
	return plugin, confirmed, nil
}
