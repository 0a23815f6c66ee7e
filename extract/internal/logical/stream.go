package logical

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

const (
	// behindAfter is the lag from which throughput matters more than latency.
	behindAfter = 50 * time.Millisecond
	// behindAfterChanges is the same for the size of a transaction whose time is not known yet.
	behindAfterChanges = 1000
	// deadAfter is the silence after which the link counts as dead. A live
	// server answers each status, unless it is deep inside one transaction, so
	// the limit doubles with each connection that got nowhere.
	deadAfter = 30 * time.Second
)

// stream is a source.Stream on a replication connection.
type stream struct {
	*server
	request       source.Request
	selection     mapping.Selection
	publications  []string
	monetary      string
	followsSchema bool
	slot          Slot
	start         Start
	from          pglogrepl.LSN // no commit that starts before it is wanted
	plugin        plugin
	assembler     *pgoutput.Assembler // nil unless open transactions are sent
	// It has one of these two.
	status        *status
	stretch       *stretch
	confirmed     atomic.Uint64 // 0, which the server ignores, until there is one
	nextLook      time.Time     // at whether a stretch is due
	blind         bool          // it returns every commit, and nothing else
	onlyLocal     bool          // test_decoding leaves out all that has an origin
	stopHeartbeat func()

	reached  home.Point // by the start of the open transaction
	durable  home.Point
	expiries []home.Point // of the tables' former states

	position  trail.CommitID
	lag       time.Duration
	heard     time.Time     // when the server sent the latest message, by its clock
	lastSent  time.Time     // the same for the latest change
	at        pglogrepl.LSN // of the latest change
	committed time.Time     // of the latest transaction
	changes   int           // returned of the open transaction
	paused    bool          // Next has returned nil since it last received
	nextCheck time.Time
	warning   string // the source's latest
	warned    time.Time
}

func (s *stream) Position() trail.CommitID { return s.position }

func (s *stream) Heard() time.Time { return s.heard }

func (s *stream) Lag() time.Duration {
	if s.stretch != nil && s.lag != 0 { // all its changes count as sent when it was asked for
		return s.lag + time.Since(s.stretch.askedAt)
	}
	return s.lag
}

func (s *stream) CatchingUp() bool { return s.stretch != nil }

func (s *stream) Place() trail.Commit {
	t := s.plugin.transaction()
	return trail.Commit{XID: uint64(t.xid), ID: trail.CommitID{Epoch: s.position.Epoch, LSN: uint64(s.at)}, Time: cmp.Or(t.time, s.lastSent)}
}

func (s *stream) Confirm(position trail.CommitID) {
	s.confirmed.Store(uint64(s.slot.Acknowledgement(position)))
	if position == s.position {
		s.durable = s.point()
	}
}

// Next implements source.Stream.
func (s *stream) Next(ctx context.Context) (*trail.Record, error) {
	if s.stretch != nil && s.stretch.done && s.paused {
		return nil, source.ErrReconnect
	}
	if !s.plugin.transaction().open {
		if err := s.fallenBehind(ctx); err != nil {
			return nil, err
		}
	}
	// A run of unwanted changes must not keep the caller from its checkpoints.
	for range 10_000 {
		if s.drained() && !s.paused {
			break
		}
		s.paused = false
		rec, err := s.receive(ctx)
		if errors.Is(err, errSilence) {
			break
		}
		if rec != nil || err != nil {
			return rec, err
		}
	}
	s.paused = true
	if time.Now().After(s.nextCheck) {
		return nil, s.checkTables(ctx)
	}
	return nil, nil
}

var errSilence = errors.New("nothing has arrived")

// receive handles one message.
func (s *stream) receive(ctx context.Context) (*trail.Record, error) {
	if s.assembler != nil && s.assembler.Pending() {
		return s.unspool(ctx)
	}
	msg, err := s.Replication.Frontend().Receive()
	switch {
	case err == nil:
		return s.handle(ctx, msg)
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return nil, s.explain(fmt.Errorf("%w: %w", session.ErrInterrupted, err))
	}
	if silence := time.Since(s.socket.heard); silence > deadAfter<<min(s.request.Stalls, 10) {
		if !s.buildsStretch(ctx) {
			return nil, fmt.Errorf("%w: the source has been silent for %s", session.ErrInterrupted, silence.Round(time.Second))
		}
		s.socket.heard = time.Now()
	}
	return nil, errSilence
}

// drained reports whether all that has arrived is handled, and is a whole
// number of transactions.
func (s *stream) drained() bool {
	if s.stretch != nil {
		return s.stretch.done
	}
	return !s.plugin.transaction().open && len(s.socket.unread) == 0 && s.Replication.Frontend().ReadBufferLen() == 0
}

func (s *stream) handle(ctx context.Context, msg pgproto3.BackendMessage) (*trail.Record, error) {
	if s.stretch != nil {
		return s.handleInStretch(ctx, msg)
	}
	switch msg := msg.(type) {
	case *pgproto3.CopyData:
		switch data := msg.Data; {
		case len(data) > 0 && data[0] == pglogrepl.XLogDataByteID:
			xlog, err := pglogrepl.ParseXLogData(data[1:])
			if err != nil {
				return nil, err
			}
			return s.handleMessage(ctx, xlog)
		case len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
			return nil, s.handleKeepalive(data[1:])
		}
		return nil, fmt.Errorf("after %s the source sent a replication message of unknown type: %.32q", s.position, msg.Data)
	case *pgproto3.ErrorResponse:
		return nil, s.explain(pgconn.ErrorResponseToPgError(msg))
	case *pgproto3.NoticeResponse:
		return nil, s.handleNotice(msg)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return nil, s.explain(fmt.Errorf("%w: the source ended the stream", session.ErrInterrupted))
	}
	return nil, nil
}

func (s *stream) handleNotice(msg *pgproto3.NoticeResponse) error {
	// PostgreSQL 18 only warns of a missing publication, and drops its rows.
	if msg.Routine == "LoadPublications" {
		return s.publicationTooNew(errors.New(msg.Message))
	}
	// Some come with every status that is sent.
	if msg.Message != s.warning || time.Since(s.warned) > time.Minute {
		s.warning, s.warned = msg.Message, time.Now()
		s.Log.Warn("the source warns", "message", strings.TrimSpace(msg.Message+". "+msg.Detail+" "+msg.Hint))
	}
	return nil
}

// handleKeepalive moves an idle slot along, where that is safe.
func (s *stream) handleKeepalive(data []byte) error {
	keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data)
	if err != nil || s.plugin.transaction().open || s.inBlock() {
		return err
	}
	if err := s.heedOrigins(); err != nil {
		return err
	}
	if s.heard = keepalive.ServerTime; s.start.Keepalives && keepalive.ServerWALEnd > After(s.position) {
		s.position = Before(keepalive.ServerWALEnd, s.position.Epoch)
	}
	if keepalive.ServerTime.Sub(s.lastSent) > time.Second {
		s.lag, s.socket.behind = 0, false
	}
	return nil
}

func (s *stream) handleData(ctx context.Context, xlog pglogrepl.XLogData) (*trail.Record, error) {
	wasOpen := s.plugin.transaction().open
	rec, err := s.plugin.decode(ctx, xlog)
	if err != nil {
		return nil, s.undecodable(xlog, err)
	}
	transaction := s.plugin.transaction()
	if transaction.open && !wasOpen && !s.blind {
		if err := s.heedOrigins(); err != nil {
			return nil, err
		}
		s.reached = home.Point{LSN: uint64(max(After(s.position), xlog.WALStart)), Time: s.committed}
		if err := s.plugin.begin(ctx, s.expire()); err != nil {
			return nil, err
		}
	}
	if rec != nil && rec.Op == trail.OpCommit {
		transaction.time = rec.Commit.Time
	}
	// A session with an origin may give its transactions any time, and only the message after the first names that.
	if s.heard, s.lastSent = xlog.ServerTime, xlog.ServerTime; !transaction.time.IsZero() && rec != nil && transaction.origin == "" {
		s.lag = xlog.ServerTime.Sub(transaction.time)
	}
	s.socket.behind = s.lag > behindAfter || s.changes > behindAfterChanges
	switch {
	case rec == nil:
		return nil, nil
	case rec.Op == trail.OpCommit:
		return s.handleCommit(rec), nil
	case transaction.start != 0 && transaction.start < s.from:
		return nil, nil
	case rec.Op == trail.OpTruncate:
		if err := s.finishTruncate(ctx, rec.Truncate); err != nil || len(rec.Truncate.Tables) == 0 {
			return nil, err
		}
	}
	s.changes, s.at = s.changes+1, xlog.WALStart
	return rec, nil
}

// handleCommit voids a transaction that the server sent though it lies before the start.
func (s *stream) handleCommit(rec *trail.Record) *trail.Record {
	changes := s.changes
	s.position.LSN, s.committed, s.changes = max(s.position.LSN, rec.Commit.ID.LSN), rec.Commit.Time, 0
	switch wanted := rec.Commit.ID.LSN >= uint64(s.from); {
	case wanted && (changes > 0 || s.blind):
		return rec
	case changes > 0:
		return &trail.Record{Op: trail.OpAbandon}
	}
	return nil
}

func (s *stream) undecodable(xlog pglogrepl.XLogData, cause error) error {
	if session.Transient(cause) { // a look-up failed
		return cause
	}
	where := "at " + xlog.WALStart.String()
	if xlog.WALStart == 0 { // one that leads up to a change has no position
		where = "after " + s.position.String()
	}
	return fmt.Errorf("cannot decode the %s message %s, %.60q, and the slot stays before it: %w", s.start.Plugin, where, xlog.WALData, cause)
}

// Close implements source.Stream.
func (s *stream) Close() {
	defer s.close()
	if s.assembler != nil {
		s.assembler.Close()
	}
	if s.stretch != nil {
		s.closeStretch()
		return
	}
	_ = s.socket.SetWriteDeadline(time.Now().Add(time.Second))
	s.status.finish()
	// Closing with unread data resets the connection, and the server could
	// lose that last status. Its answer to CopyDone shows that it has it.
	if s.Replication.Frontend().SendUnbufferedEncodedCopyData([]byte{'c', 0, 0, 0, 4}) == nil {
		for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
			msg, err := s.Replication.Frontend().Receive()
			if _, ready := msg.(*pgproto3.ReadyForQuery); ready || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
		}
	}
}
