package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// startOver is the way out when changes have been lost at the source.
const startOver = "The trail is intact and can still be applied. To go on, register a new Extract with a new trail and reload the target"

// checkIdentity makes sure that the server is the one the group was registered with.
func (s *server) checkIdentity(reg home.Registration) error {
	if s.system.SystemID != reg.System || s.system.DBName != reg.Database {
		return fmt.Errorf("this is database %q of system %s, but the Extract was registered with database %q of system %s: use that one's address",
			s.system.DBName, s.system.SystemID, reg.Database, reg.System)
	}
	return nil
}

// resumePosition returns where capture goes on, if the server can go on from
// there without a gap. START_REPLICATION itself would skip one silently.
func (s *server) resumePosition(ctx context.Context, req source.Request) (trail.CommitID, error) {
	if err := s.checkIdentity(req.Registration); err != nil {
		return trail.CommitID{}, err
	}
	position, err := s.followTimeline(ctx, req)
	if err != nil {
		return position, err
	}
	if after(position) > s.system.XLogPos {
		return position, fmt.Errorf("the source's log ends at %s, before the trail's position %s: it was restored from an older state. %s",
			s.system.XLogPos, position, startOver)
	}
	return position, s.checkSlot(ctx, req.Registration.Slot, position)
}

// followTimeline accepts a promoted standby if it has every commit of the trail.
func (s *server) followTimeline(ctx context.Context, req source.Request) (trail.CommitID, error) {
	position := req.Position
	if s.system.Timeline == req.Timeline {
		return position, nil
	}
	var fork pglogrepl.LSN
	if s.system.Timeline > req.Timeline {
		history, err := pglogrepl.TimelineHistory(ctx, s.replication, s.system.Timeline)
		if err != nil {
			return position, err
		}
		fork = forkOf(string(history.Content), req.Timeline)
	}
	if fork < after(req.LastCommit) {
		return position, fmt.Errorf("the source is on timeline %d, whose history lacks changes that the trail has from timeline %d, up to %s. %s",
			s.system.Timeline, req.Timeline, req.LastCommit, startOver)
	}
	if fork < after(position) {
		position = before(fork, position.Epoch) // nothing was captured in between
	}
	return position, nil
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

func (s *server) checkSlot(ctx context.Context, slot string, position trail.CommitID) error {
	var confirmed pglogrepl.LSN
	var lost, twoPhase bool
	// Through JSON, a column that this version lacks reads as NULL.
	err := s.sql.QueryRow(ctx, `
		SELECT coalesce(confirmed_flush_lsn, '0/0')::text,
		       coalesce(wal_status = 'lost', false) OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL,
		       coalesce((to_jsonb(s)->>'two_phase')::bool, false)
		FROM pg_replication_slots s WHERE slot_name = $1`, slot).Scan(&confirmed, &lost, &twoPhase)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("replication slot %s does not exist, so changes after %s cannot be read. %s", slot, position, startOver)
	case err != nil:
		return err
	case lost:
		return fmt.Errorf("the source has invalidated replication slot %s and removed the log after %s; see max_slot_wal_keep_size. %s", slot, position, startOver)
	case confirmed > after(position):
		return fmt.Errorf("replication slot %s is at %s, ahead of the trail at %s: it was advanced, recreated or read by someone else. %s",
			slot, confirmed, position, startOver)
	case twoPhase:
		return fmt.Errorf("replication slot %s has two_phase on, and would send transactions before they commit. %s", slot, startOver)
	}
	return nil
}
