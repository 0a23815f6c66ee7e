package logical

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// A server streams each message with a system call of its own, which costs it
// several times as much as decoding. So a backlog is read in stretches, each as
// the result of one query that only peeks. The slot is advanced afterwards, to
// where the trail is durable.
//
// A stretch takes the place of START_REPLICATION on its connection, and ends it.
// So each follows the same checks of continuity as a stream, and whichever of the
// two comes next starts from the slot and the trail alone.

// Backlog is how far a slot is behind. It is zero if the slot cannot be peeked into.
type Backlog struct {
	// Restart is where each query starts to read. End is flushed.
	Restart, Confirmed, End pglogrepl.LSN
	// Bounded is set if the role has a temp_file_limit, or may set one. A result can be far larger than its log.
	Bounded bool
	// Time is the server's, once its log had reached End.
	Time time.Time
}

// The defaults of CATCHUPBYTES and MAXCATCHUPBYTES.
const (
	defaultCatchUpFrom = 16_000_000
	defaultCatchUpTo   = 1_000_000_000
)

// stretchEnd returns where a stretch that begins at from is to end, or 0 if it is better to stream.
// Last is the latest commit that was captured.
func (b Backlog) stretchEnd(from, last pglogrepl.LSN, limits rule.CatchUp) pglogrepl.LSN {
	least, most := pglogrepl.LSN(cmp.Or(limits.From, defaultCatchUpFrom)), pglogrepl.LSN(cmp.Or(limits.To, defaultCatchUpTo))
	if limits.Off || b.End < from || from < b.Restart {
		return 0
	}
	// Reading again is much cheaper than streaming, but it is done twice for each stretch.
	again, left := from-b.Restart, b.End-from
	if left < least || left < again/4 || again > most/2 {
		return 0
	}
	// The first is short, so that the target gets work early. While the restart
	// point stands still they grow, which keeps the rereading in proportion.
	length := max(least, 3*again)
	// A stretch that gave nothing is likely to lie in one transaction, which only its end makes of use.
	if left < 2*length || again >= least && from >= last+least {
		length = left
	}
	return from + min(length, most-again)
}

// stretch is the part of the log that a connection reads by a query.
type stretch struct {
	start, end pglogrepl.LSN
	// asked is the server's time, and askedAt ours.
	asked, askedAt time.Time
	// begun is set once the result's header is read, and done once the server waits for another query.
	begun, done bool
	failed      bool
}

// planStretch returns nil if it is better to stream.
func (s *stream) planStretch(ctx context.Context) (*stretch, error) {
	limits := s.request.Params.Running.CatchUp
	if s.blind || limits.Off || s.request.Steady() {
		return nil, nil
	}
	backlog, err := s.slot.Backlog(ctx)
	end := backlog.stretchEnd(After(s.position), pglogrepl.LSN(s.request.LastCommit.ID.LSN), limits)
	switch {
	case err != nil || end == 0:
		return nil, err
	case !backlog.Bounded:
		s.Log.Info("the backlog would be read faster if the role's temporary files had a limit: run ALTER ROLE " +
			session.Identifier(s.SQL.Config().User) + " SET temp_file_limit = '2GB'")
		s.nextLook = time.Now().Add(time.Hour)
		return nil, nil
	}
	return &stretch{start: backlog.Confirmed, end: end, asked: backlog.Time, askedAt: time.Now()}, nil
}

// beginStretch reports whether the connection reads one. Streaming is the way
// past one that failed, and gives the cause if that is a lasting one.
func (s *stream) beginStretch(ctx context.Context) (bool, error) {
	if s.request.Stalls > 0 {
		s.nextLook = time.Now().Add(source.Settled)
		return false, nil
	}
	// A query starts where the slot is, and cannot leave out what is to be skipped.
	next, err := s.planStretch(ctx)
	if next == nil || next.start != s.from {
		return false, err
	}
	s.stretch = next
	kilobytes := min(2*cmp.Or(s.request.Params.Running.CatchUp.To, defaultCatchUpTo)/1000, math.MaxInt32)
	// Without the second, the server would work on for a client that was killed, and keep the slot from the next.
	settings := fmt.Sprintf(`SELECT set_config(name, '%[1]d', false) FROM pg_settings
		WHERE name = 'temp_file_limit' AND setting::int NOT BETWEEN 0 AND %[1]d AND current_setting('is_superuser')::bool;`, kilobytes) +
		session.Set([]session.Setting{{Name: "client_connection_check_interval", Value: "500ms"}})
	if err := s.Replication.Exec(ctx, settings).Close(); err != nil {
		return true, fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	}
	arguments := []string{session.Literal(s.request.Registration.Slot), session.Literal(s.stretch.end.String()), "NULL"}
	for _, option := range s.plugin.options() {
		arguments = append(arguments, session.Literal(option.Name), session.Literal(option.Value))
	}
	s.Log.Info("catching up", "until", s.stretch.end, "megabytes", uint64(s.stretch.end-s.from)>>20)
	s.Replication.Frontend().Send(&pgproto3.Query{
		String: "COPY (SELECT lsn, data FROM pg_catalog.pg_logical_slot_peek_binary_changes(" + strings.Join(arguments, ", ") + ")) TO STDOUT (FORMAT binary)",
	})
	return true, s.Replication.Frontend().Flush()
}

// buildsStretch reports whether the server is still at work on the query. It sends nothing until the result is whole.
func (s *stream) buildsStretch(ctx context.Context) (working bool) {
	if s.stretch == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := s.SQL.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client')`,
		s.Replication.PID()).Scan(&working)
	return err == nil && working
}

func (s *stream) handleInStretch(ctx context.Context, msg pgproto3.BackendMessage) (*trail.Record, error) {
	switch msg := msg.(type) {
	case *pgproto3.CopyData:
		xlog, err := s.stretch.parse(msg.Data)
		if err != nil || xlog.WALData == nil {
			return nil, err
		}
		return s.handleMessage(ctx, xlog)
	case *pgproto3.NoticeResponse:
		return nil, s.handleNotice(msg)
	case *pgproto3.ErrorResponse:
		s.stretch.failed = true
		s.Log.Warn("catching up failed, so the Extract streams for now", "cause", pgconn.ErrorResponseToPgError(msg))
		return nil, source.ErrReconnect
	case *pgproto3.ReadyForQuery:
		if !s.stretch.begun || s.plugin.transaction().open || s.inBlock() {
			return nil, fmt.Errorf("%w: the changes up to %s ended unfinished", session.ErrInterrupted, s.stretch.end)
		}
		// The server has read every record that starts before the end.
		s.position.LSN = max(s.position.LSN, Before(s.stretch.end, s.position.Epoch).LSN)
		s.stretch.done, s.heard = true, s.stretch.now()
	}
	return nil, nil
}

func (st *stretch) now() time.Time { return st.asked.Add(time.Since(st.askedAt)) }

var (
	// copyHeader has no flags and no extension.
	copyHeader = []byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00")
	// rowStart says: two columns, the first of eight bytes.
	rowStart    = []byte{0, 2, 0, 0, 0, 8}
	copyTrailer = []byte{0xff, 0xff}
	errCopyRow  = errors.New("the source sent a malformed row of changes")
)

// parse reads a message of binary COPY, which holds one row or the trailer. For that it returns no data.
func (st *stretch) parse(data []byte) (xlog pglogrepl.XLogData, err error) {
	if !st.begun {
		if data, st.begun = bytes.CutPrefix(data, copyHeader); !st.begun {
			return xlog, errCopyRow
		}
	}
	row, isRow := bytes.CutPrefix(data, rowStart)
	switch {
	case bytes.Equal(data, copyTrailer):
		return xlog, nil
	case !isRow || len(row) < 12 || int64(binary.BigEndian.Uint32(row[8:])) != int64(len(row)-12):
		return xlog, errCopyRow
	}
	return pglogrepl.XLogData{WALStart: pglogrepl.LSN(binary.BigEndian.Uint64(row)), ServerTime: st.asked, WALData: row[12:]}, nil
}

// closeStretch tells the source what is durable. If it cannot, the slot stays
// behind, and the next connection audits the rest.
func (s *stream) closeStretch() {
	if !s.stretch.begun && !s.stretch.failed { // the query still has the slot
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Replication.CancelRequest(ctx) // it ends by itself too
	}
	confirmed := pglogrepl.LSN(s.confirmed.Load())
	if s.stretch.failed || confirmed <= s.from {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // the server reads the stretch once more
	defer cancel()
	if _, err := s.SQL.Exec(ctx, `SELECT FROM pg_replication_slot_advance($1, $2::text::pg_lsn)`, s.request.Registration.Slot, confirmed.String()); err != nil {
		s.Log.Warn("the slot could not be advanced, so the next connection reads that part again", "cause", err)
	}
}

// fallenBehind ends a stream that has got so far behind that stretches would serve it better.
func (s *stream) fallenBehind(ctx context.Context) error {
	const behind = 2 * time.Second
	if s.stretch != nil || s.lag < behind || time.Now().Before(s.nextLook) {
		return nil
	}
	s.nextLook = time.Now().Add(behind)
	// The next connection must find the slot past any skip, as it does once this one has confirmed its start.
	if next, err := s.planStretch(ctx); next == nil || next.start < s.from {
		return err
	}
	return source.ErrReconnect
}
