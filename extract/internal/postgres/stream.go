package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

const (
	// behindAfter is the lag from which throughput matters more than latency.
	behindAfter = 50 * time.Millisecond
	// checkInterval is how often the selected tables are compared with the publications.
	checkInterval = 10 * time.Second
	// deadAfter is the silence after which the link counts as dead. A live
	// server answers each status, unless it is deep inside one transaction, so
	// the limit doubles with each connection that got nowhere.
	deadAfter = 30 * time.Second
)

// stream is a source.Stream on a replication connection.
type stream struct {
	*server
	request      source.Request
	log          hclog.Logger
	selection    mapping.Selection
	publications []string
	decoder      *pgoutput.Decoder
	status       *status

	position  trail.CommitID
	lag       time.Duration
	lastSent  time.Time // by the server's clock
	changed   bool      // the open transaction has had a change returned
	paused    bool      // Next has returned nil since it last received
	nextCheck time.Time
}

func (s *stream) Position() trail.CommitID { return s.position }

func (s *stream) Lag() time.Duration { return s.lag }

func (s *stream) Confirm(position trail.CommitID) { s.status.confirmed.Store(uint64(after(position))) }

// Next implements source.Stream.
func (s *stream) Next(ctx context.Context) (*trail.Record, error) {
	// A run of unwanted changes must not keep the caller from its checkpoints.
	for range 10_000 {
		if s.drained() && !s.paused {
			break
		}
		s.paused = false
		msg, err := s.replication.Frontend().Receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if silence := time.Since(s.socket.heard); silence > deadAfter<<min(s.request.Stalls, 10) {
				return nil, fmt.Errorf("%w: the source has been silent for %s", session.ErrInterrupted, silence.Round(time.Second))
			}
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", session.ErrInterrupted, err)
		}
		if rec, err := s.handle(ctx, msg); rec != nil || err != nil {
			return rec, err
		}
	}
	s.paused = true
	if time.Now().After(s.nextCheck) {
		return nil, s.checkTables(ctx)
	}
	return nil, nil
}

// drained reports whether all that has arrived is handled, and is a whole
// number of transactions.
func (s *stream) drained() bool {
	_, open := s.decoder.Transaction()
	return !open && len(s.socket.unread) == 0 && s.replication.Frontend().ReadBufferLen() == 0
}

func (s *stream) handle(ctx context.Context, msg pgproto3.BackendMessage) (*trail.Record, error) {
	switch msg := msg.(type) {
	case *pgproto3.CopyData:
		switch data := msg.Data; {
		case len(data) > 0 && data[0] == pglogrepl.XLogDataByteID:
			return s.handleData(ctx, data[1:])
		case len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
			return nil, s.handleKeepalive(data[1:])
		}
		return nil, fmt.Errorf("after %s the source sent a replication message of unknown type: %.32q", s.position, msg.Data)
	case *pgproto3.ErrorResponse:
		return nil, s.explain(pgconn.ErrorResponseToPgError(msg))
	case *pgproto3.NoticeResponse:
		// PostgreSQL 18 only warns of a missing publication, and drops its rows.
		if msg.Routine == "LoadPublications" {
			return nil, s.publicationTooNew(errors.New(msg.Message))
		}
		s.log.Warn("the source warns", "message", msg.Message)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return nil, fmt.Errorf("%w: the source ended the stream", session.ErrInterrupted)
	}
	return nil, nil
}

// handleKeepalive moves an idle slot along: between transactions, every commit
// before the keepalive's position has been sent.
func (s *stream) handleKeepalive(data []byte) error {
	keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data)
	if _, open := s.decoder.Transaction(); err != nil || open {
		return err
	}
	if keepalive.ServerWALEnd > after(s.position) {
		s.position = before(keepalive.ServerWALEnd, s.position.Epoch)
	}
	if keepalive.ServerTime.Sub(s.lastSent) > time.Second {
		s.lag, s.socket.behind = 0, false
	}
	return nil
}

func (s *stream) handleData(ctx context.Context, data []byte) (*trail.Record, error) {
	xlog, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return nil, err
	}
	rec, rel, err := s.decoder.Decode(xlog.WALData)
	if err != nil {
		return nil, fmt.Errorf("cannot decode the %s message at %s, %.32q: %w; the slot stays before it",
			s.request.Registration.Plugin, xlog.WALStart, xlog.WALData, err)
	}
	transaction, _ := s.decoder.Transaction()
	s.lastSent, s.lag = xlog.ServerTime, xlog.ServerTime.Sub(transaction.Time)
	s.socket.behind = s.lag > behindAfter
	switch {
	case rel != nil:
		layout, err := s.layout(ctx, rel)
		s.decoder.Define(rel.OID, layout)
		return nil, err
	case rec == nil, transaction.Start <= s.request.LastCommit.LSN: // already in the trail
		return nil, nil
	case rec.Op == trail.OpCommit:
		s.position.LSN = max(s.position.LSN, rec.Commit.ID.LSN)
		if !s.changed {
			return nil, nil
		}
	case rec.Op == trail.OpTruncate:
		if err := s.finishTruncate(ctx, rec.Truncate); err != nil || len(rec.Truncate.Tables) == 0 {
			return nil, err
		}
	}
	s.changed = rec.Op != trail.OpCommit
	return rec, nil
}

// checkTables makes sure that every selected table is being captured: a
// wildcard matches tables made later, and a publication's list does not.
func (s *stream) checkTables(ctx context.Context) error {
	inv, err := s.inventory(ctx, s.selection)
	if err == nil && s.nextCheck.IsZero() {
		err = inv.checkNames() // only at the start: a table dropped later has nothing more to capture
	}
	if err == nil {
		err = s.checkCoverage(ctx, inv, s.publications)
	}
	s.nextCheck = time.Now().Add(checkInterval)
	return err
}

// Close implements source.Stream.
func (s *stream) Close() {
	if s.decoder.StrayAborts > 0 {
		s.log.Warn("ignored Stream Abort messages for transactions that were never sent", "count", s.decoder.StrayAborts)
	}
	_ = s.socket.SetWriteDeadline(time.Now().Add(time.Second))
	s.status.finish()
	// Closing with unread data resets the connection, and the server could
	// lose that last status. Its answer to CopyDone shows that it has it.
	if s.replication.Frontend().SendUnbufferedEncodedCopyData([]byte{'c', 0, 0, 0, 4}) == nil {
		for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
			msg, err := s.replication.Frontend().Receive()
			if _, ready := msg.(*pgproto3.ReadyForQuery); ready || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
		}
	}
	s.close()
}
