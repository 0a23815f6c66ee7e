package logical

import (
	"context"
	"errors"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// startSpooling asks for open transactions where the server can send them. That
// spares it writing a large one to its own disk, and reading it back at the commit.
func (s *stream) startSpooling() {
	if s.request.Spool != nil && !s.blind && s.start.Plugin == PGOutput && session.VersionOf(s.SQL).Postgres >= 14 {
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
	xlog.WALStart, xlog.WALData = pglogrepl.LSN(msg.LSN), msg.Data
	return s.handleData(ctx, xlog)
}

// unspool goes on with a held transaction, all of which counts as sent with its commit.
func (s *stream) unspool(ctx context.Context) (*trail.Record, error) {
	msg, err := s.assembler.Rest()
	if err != nil {
		return nil, err
	}
	return s.handleData(ctx, pglogrepl.XLogData{WALStart: pglogrepl.LSN(msg.LSN), WALData: msg.Data, ServerTime: s.lastSent})
}
