package binlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/trailgate/trailgate/extract/internal/binrows"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// stream implements source.Stream. Up to the request's position it follows only the schema.
type stream struct {
	request   source.Request
	conn      *mysql.Conn
	log       *reader
	history   *keeper
	selection mapping.Selection
	tables    tables
	// values are for rows, and wording for statements.
	values, wording *mysql.Values
	// seeking is set if only commits are wanted.
	seeking   bool
	confirmed uint64
	// refused is set if the log has been read past what the Extract cannot go on from. The history must stay before that, for the next start to meet it too.
	refused bool
	clock

	// These are of the open transaction.
	catalog *mysql.Catalog
	muted   bool
	told    bool
	touched map[trail.Name]bool
	spoiled map[trail.Name]bool
	queue   []outcome
	rows    binrows.Rows
	// reading is the table of rows, and lastTouched one that touched has.
	reading, lastTouched *bound

	latest outcome
	commit trail.Commit
	record trail.Record

	// resting is set once a pause has been returned, and steps counts the items since it last looked whether one is due.
	resting   bool
	steps     int
	nextPause time.Time
}

// outcome is what Next is to return.
type outcome struct {
	record *trail.Record
	// filled is ddl.Change's.
	filled  bool
	spoiled *source.Spoiled
}

// pauseEvery is the longest that Next keeps its caller waiting.
const pauseEvery = 200 * time.Millisecond

// Next implements source.Stream.
func (s *stream) Next(ctx context.Context) (*trail.Record, error) {
	for {
		switch {
		case len(s.queue) > 0:
			if s.latest, s.queue, s.told = s.queue[0], s.queue[1:], true; s.latest.spoiled != nil {
				return nil, s.latest.spoiled
			}
			return s.latest.record, nil
		case s.rows.More():
			if rec, err := s.nextRow(ctx); rec != nil || err != nil {
				s.told = true
				return rec, err
			}
		case s.pauseIsDue():
			return nil, nil
		default:
			it, err := s.log.next(ctx, s.wait())
			if err != nil || s.rest(it.kind) {
				return nil, err
			}
			if rec, err := s.take(ctx, it); rec != nil || err != nil {
				return rec, err
			}
		}
	}
}

// pauseIsDue is for a long stretch of the log that has nothing to return.
func (s *stream) pauseIsDue() bool {
	if s.steps++; s.steps%256 != 0 || time.Now().Before(s.nextPause) {
		return false
	}
	s.nextPause = time.Now().Add(pauseEvery)
	return true
}

// wait keeps a gap in a backlog from passing for its end.
func (s *stream) wait() time.Duration {
	switch {
	case s.resting:
		return pauseEvery
	case s.Lag() > time.Second || s.log.txn.open:
		return 10 * time.Millisecond
	}
	return 0
}

// rest reports whether an item is a pause. A heartbeat says that the log has been read only if nothing follows it.
func (s *stream) rest(kind itemKind) bool {
	if s.resting = kind == paused; s.resting && s.beaten && s.log.lsn() >= s.opening {
		s.heard = s.conn.Now()
		s.reached = s.heard
	}
	s.beaten = kind == idle
	return s.resting
}

func (s *stream) take(ctx context.Context, it item) (*trail.Record, error) {
	switch kind := it.kind; {
	case kind == begun:
		s.begin()
	case kind == committed:
		return s.end()
	case kind == abandoned && s.told:
		s.told, s.record = false, trail.Record{Op: trail.OpAbandon}
		return &s.record, nil
	case kind == stated:
		return nil, s.follow(ctx, it.query)
	case s.muted:
	case kind == mapped:
		return nil, s.log.explain(s.bind(it.event.body()))
	case kind == changed:
		return nil, s.openRows(ctx, it.event)
	case kind == untold:
		s.spoilAll(it.tables, it.cause)
	case kind == undone:
		for name := range s.touched {
			s.spoil(name, errUndone)
		}
	}
	return nil, nil
}

var errUndone = errors.New("its transaction rolled back to a savepoint after it had written to a table without transactions, and the binlog keeps the changes that were undone")

func (s *stream) begin() {
	s.takeAdoptions()
	s.catalog, s.told, s.muted = s.log.catalog, false, s.seeking || s.log.lsn() < s.request.Position.LSN
	s.lastTouched = nil
	clear(s.touched)
	clear(s.spoiled)
	s.tables.keepTo(s.catalog)
}

func (s *stream) end() (*trail.Record, error) {
	r := s.log
	if r.catalog = s.catalog; r.lsn() <= s.request.Position.LSN {
		err := s.checkReplayed()
		s.refused = err != nil
		return nil, err
	}
	s.heard, s.reached, s.committed = s.conn.Now(), r.txn.time, r.txn.time
	if !s.told && !s.seeking {
		return nil, nil
	}
	s.commit = trail.Commit{ID: r.id(), Time: r.txn.time, XID: uint64(r.txn.gtid.number)}
	if r.ByGTID {
		s.commit.Token = []byte(r.txn.gtid.String())
	}
	s.told, s.record = false, trail.Record{Op: trail.OpCommit, Commit: &s.commit}
	return &s.record, nil
}

// checkReplayed makes sure that the transactions which are passed over are those that the Extract has had.
func (s *stream) checkReplayed() error {
	r, last := s.log, s.request.LastCommit
	if !r.ByGTID {
		return nil
	}
	id, changed := r.txn.gtid, r.Server != s.request.Registration.Serving
	switch {
	case r.lsn() == last.ID.LSN && len(last.Token) > 0 && string(last.Token) != id.String():
		return fmt.Errorf("the trail ends with transaction %s, and %s has %s in its place: %s", last.Token, s.conn.Endpoint, id, diverged)
	case changed && r.lsn() > last.ID.LSN && id.server.String() == r.Server:
		return fmt.Errorf("%s has its own transaction %s among as many as the Extract had read elsewhere: %s", s.conn.Endpoint, id, diverged)
	case changed && r.lsn() == s.request.Position.LSN:
		return s.serve()
	}
	return nil
}

const diverged = "it lacks some that the former server had, or has them in another order. Name a server that has all, or register the Extract again and load its tables"

// serve records that the stream continues on its server.
func (s *stream) serve() error {
	if reg := s.request.Registration; reg.Serving != s.conn.UUID {
		s.request.Log.Info("the source is another server of the same group", "endpoint", s.conn.Endpoint, "server_uuid", s.conn.UUID)
		reg.Serving = s.conn.UUID
		return s.request.Remember()
	}
	return nil
}

// Position implements source.Stream.
func (s *stream) Position() trail.CommitID {
	return trail.CommitID{Epoch: 1, LSN: max(s.log.lsn(), s.request.Position.LSN)}
}

// Place implements source.Stream.
func (s *stream) Place() trail.Commit {
	return trail.Commit{ID: s.log.id(), Time: s.log.txn.time, XID: uint64(s.log.txn.gtid.number)}
}

// Origin is the id of the server that the transaction was first made on. To exclude all is to spare the source's own.
func (s *stream) Origin() string {
	loops := s.request.Loops()
	if !loops.ExcludesSome() {
		return ""
	}
	if id := strconv.FormatUint(uint64(s.log.txn.origin), 10); id != s.conn.Settings["server_id"] || !loops.ExcludesAll() {
		return id
	}
	return ""
}

func (s *stream) isExcluded() bool { return s.request.Loops().Excludes(s.Origin()) }

// Source implements source.Stream.
func (s *stream) Source() trail.Source {
	from, reg := sourceOf(s.conn), s.request.Registration
	from.System, from.Since, from.SinceTime = reg.System, reg.Since, reg.Created
	return from
}

func sourceOf(c *mysql.Conn) trail.Source {
	return trail.Source{Kind: c.Kind(), Version: c.Version, System: c.UUID, Database: c.Tenant(), Encoding: "UTF8", Plugin: home.Binlog}
}

// Timeline implements source.Stream.
func (*stream) Timeline() int32 { return 0 }

// CatchingUp implements source.Stream.
func (*stream) CatchingUp() bool { return false }

// TableID implements source.Stream.
func (*stream) TableID() uint32 { return 0 }

// Confirm tells the source nothing: it keeps its binlog by age.
func (s *stream) Confirm(position trail.CommitID) {
	if s.confirmed = position.LSN; s.refused {
		return
	}
	if err := s.history.confirm(s.log, s.confirmed); err != nil {
		s.request.Log.Warn("the schema history cannot be saved, so the next start needs the binlog from "+s.history.saved.stored().String(), "cause", err)
	}
}

// Close implements source.Stream.
func (s *stream) Close() {
	s.history.due = time.Time{}
	s.Confirm(trail.CommitID{LSN: s.confirmed})
	s.log.dump.close()
	s.conn.Close()
}
