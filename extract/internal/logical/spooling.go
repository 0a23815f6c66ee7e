package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// startSpooling asks for open transactions where the server can send them. That
// spares it writing a large one to its own disk, and reading it back at the commit.
func (s *stream) startSpooling() {
	if s.request.Spool != nil && !s.blind && !s.request.Loops().ExcludesSome() && s.start.Plugin == PGOutput && session.VersionOf(s.SQL).Postgres >= 14 {
		s.assembler = pgoutput.NewAssembler(s.request.Spool)
	}
}

func (s *stream) inBlock() bool { return s.assembler != nil && s.assembler.InBlock() }

// handleMessage holds back what belongs to an open transaction.
func (s *stream) handleMessage(ctx context.Context, xlog pglogrepl.XLogData) (*trail.Record, error) {
	if s.assembler == nil {
		return s.handleData(ctx, xlog)
	}
	msg, err := s.assembler.Take(pgoutput.Message{LSN: uint64(xlog.WALStart), Data: xlog.WALData})
	switch {
	case errors.Is(err, spool.ErrNoRoom):
		s.Log.Warn("the source keeps open transactions until the Extract is started again", "cause", err)
		return nil, source.ErrReconnect
	case err != nil:
		return nil, s.undecodable(xlog, err)
	case msg.Data == nil:
		s.socket.behind = s.inBlock()
		return nil, nil
	}
	if s.assembler.Pending() {
		if err := s.undoRolledBack(ctx); err != nil {
			return nil, err
		}
	}
	xlog.WALStart, xlog.WALData = pglogrepl.LSN(msg.LSN), msg.Data
	return s.handleData(ctx, xlog)
}

// undoRolledBack asks what has become of a held transaction's subtransactions. A rollback is on record
// before the commit is logged, so one that still counts as in progress has committed.
func (s *stream) undoRolledBack(ctx context.Context) error {
	for xids := range slices.Chunk(s.assembler.Unreported(), 100_000) {
		// The stream has only the low 32 bits of an id.
		rows, _ := s.SQL.Query(ctx, `
			SELECT x, status IS NULL FROM txid_snapshot_xmax(txid_current_snapshot()) near, unnest($1::int8[]) x,
			  txid_status(near + (x - near % 4294967296 + 6442450944) % 4294967296 - 2147483648) status
			WHERE status IS NULL OR status = 'aborted'`, xids)
		lost, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
			XID       uint32
			Forgotten bool
		}])
		if err != nil {
			return err
		}
		for _, sub := range lost {
			if sub.Forgotten {
				return fmt.Errorf("the source no longer knows whether subtransaction %d was rolled back: add TRANLOGOPTIONS NOSPOOL, and start again", sub.XID)
			}
			s.assembler.Undo(sub.XID)
		}
	}
	return nil
}

// unspool goes on with a held transaction, all of which counts as sent with its commit.
func (s *stream) unspool(ctx context.Context) (*trail.Record, error) {
	msg, err := s.assembler.Rest()
	if err != nil {
		return nil, err
	}
	return s.handleData(ctx, pglogrepl.XLogData{WALStart: pglogrepl.LSN(msg.LSN), WALData: msg.Data, ServerTime: s.lastSent})
}
