package binlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/trailgate/trailgate/extract/internal/binrows"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// item is a step through the log. It is valid until the next.
type item struct {
	kind itemKind
	// event is set for mapped and changed.
	event event
	query query
	// cause says why changes are untold. They are those to tables or, if that is nil, to any.
	cause  error
	tables []trail.Name
}

type itemKind uint8

const (
	nothing itemKind = iota
	paused           // no event has come
	idle             // the server has had none to send
	moved            // past an event that is part of no transaction
	begun
	mapped
	changed
	stated // a statement that is not about the transaction itself
	untold
	undone // some of the transaction's changes so far
	committed
	abandoned
)

// mark is all that reading on from between two transactions depends on.
type mark struct {
	place
	catalog *mysql.Catalog
	// adopted counts the adoptions that the catalog has had.
	adopted int
}

func (m *mark) clone() mark { return mark{m.place.clone(), m.catalog, m.adopted} }

// reader finds the transactions in a dump.
type reader struct {
	// mark precedes the open transaction.
	mark
	conn   *mysql.Conn
	dump   *dump
	first  home.Place
	offset uint64 // follows the latest event
	nested nested
	again  event // is to be taken once more
	txn    transaction
	xa     branches
}

type transaction struct {
	open bool
	// lasting is set if it goes on until it is told to end, and over if only nested events are left of it.
	lasting, over bool
	gtid          gtid
	time          time.Time
	origin        uint32
}

// firstPatience is how long a dump may be silent, heartbeats and all.
const firstPatience = 30 * time.Second

func openReader(ctx context.Context, conn *mysql.Conn, from mark, patience time.Duration) (*reader, error) {
	d, err := openDump(ctx, conn, &from.place, patience)
	r := &reader{mark: from.clone(), conn: conn, dump: d, first: from.stored(), offset: from.Offset, xa: branches{prepared: map[string]*branch{}}}
	if r.Server != conn.UUID { // its file of that name is another
		r.Server, r.Began = conn.UUID, 0
	}
	return r, err
}

// where words the place of the open or latest transaction.
func (r *reader) where() string {
	at := fmt.Sprintf("%s:%d", r.File, r.Offset)
	if id := r.txn.gtid.String(); id != "" && r.txn.open {
		return at + " (GTID " + id + ")"
	}
	return at
}

func (r *reader) next(ctx context.Context, wait time.Duration) (it item, err error) {
	for it.kind == nothing && err == nil {
		e := r.again
		switch r.again = nil; {
		case e != nil:
		case r.nested.from != nil:
			if e, err = r.nested.next(); e == nil {
				continue
			}
		case r.txn.over:
			return r.end(committed), nil
		default:
			if e, err = r.dump.next(ctx, wait); e == nil {
				return item{kind: paused}, r.explain(err)
			}
			if e.end() != 0 && !e.isHeartbeat() {
				r.offset += uint64(e.end() - uint32(r.offset))
			}
		}
		it, err = r.take(e)
	}
	return it, r.explain(err)
}

func (r *reader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errDamaged), errors.Is(err, binrows.ErrMalformed):
		return fmt.Errorf("after %s: %w. If mysqlbinlog cannot read it either, register the Extract again and load its tables", r.where(), err)
	case mysql.Code(err) == wire.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return r.gone(err)
	}
	return lacking(r.conn, err, "REPLICATION SLAVE")
}

func (r *reader) gone(cause error) error {
	return fmt.Errorf("the source cannot send its binlog from %s on: it has been purged or reset (%w). Name a replica that has it, if there are GTIDs, "+
		"or register the Extract again and load its tables; and keep binlogs for longer", r.stored(), cause)
}

func (r *reader) take(e event) (item, error) {
	switch kind := e.kind(); kind {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT:
		return r.begin(e)
	case replication.ROTATE_EVENT, replication.FORMAT_DESCRIPTION_EVENT, replication.PREVIOUS_GTIDS_EVENT, replication.STOP_EVENT:
		return r.pass(e)
	case replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2:
		return item{kind: idle}, nil
	case replication.ROWS_QUERY_EVENT, replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.VIEW_CHANGE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT:
		return item{}, nil
	}
	switch {
	case e.flags()&replication.LOG_EVENT_IGNORABLE_F != 0:
		return item{}, nil
	case !r.txn.open: // no GTID event has announced it
		r.txn, r.again = transaction{open: true, time: time.Unix(int64(e.seconds()), 0).UTC(), origin: e.origin()}, e
		return item{kind: begun}, nil
	case r.xa.open != nil && e.kind() != replication.XA_PREPARE_LOG_EVENT:
		return item{}, r.xa.hold(e)
	}
	return r.within(e)
}

func (r *reader) within(e event) (item, error) {
	switch kind := e.kind(); {
	case kind == replication.TABLE_MAP_EVENT:
		return item{kind: mapped, event: e}, nil
	case binrows.Op(kind) != 0:
		return item{kind: changed, event: e}, nil
	case kind == replication.XID_EVENT:
		r.txn.over = true
		return item{}, nil
	case kind == replication.QUERY_EVENT:
		q, err := readQuery(e)
		if err != nil {
			return item{}, err
		}
		return r.state(q), nil
	case kind == replication.TRANSACTION_PAYLOAD_EVENT && r.nested.from == nil:
		return item{}, r.nested.openPayload(e.body())
	case kind == replication.XA_PREPARE_LOG_EVENT && len(e.body()) > 0:
		return r.prepare(e.body()[0] != 0), nil
	case kind == replication.EXECUTE_LOAD_QUERY_EVENT:
		return item{kind: untold, cause: errStatement}, nil
	case kind == replication.INCIDENT_EVENT:
		r.txn.over = true
		return item{kind: untold, cause: errors.New("the server has noted in its binlog that it failed to log some changes")}, nil
	default:
		return item{}, fmt.Errorf("after %s, the binlog has an event of type %d, which this release of Trailgate does not know: upgrade it", r.where(), kind)
	}
}

var errStatement = errors.New("it was logged as a statement, by a session whose binlog_format is not ROW")

func (r *reader) state(q query) item {
	switch has := func(words string) bool { return bytes.HasPrefix(q.text, []byte(words)) }; {
	case string(q.text) == "BEGIN":
		r.txn.lasting = true
	case string(q.text) == "COMMIT":
		r.txn.over = true
	case string(q.text) == "ROLLBACK":
		return r.end(abandoned)
	case has("ROLLBACK TO "):
		return item{kind: undone}
	case has("XA "):
		return r.direct(string(q.text))
	case !has("SAVEPOINT "):
		r.txn.lasting = r.txn.lasting || has("CREATE ") && bytes.HasSuffix(q.text, []byte(" START TRANSACTION"))
		r.txn.over = r.txn.over || !r.txn.lasting
		return item{kind: stated, query: q}
	}
	return item{}
}

func (r *reader) begin(e event) (item, error) {
	if r.txn.open {
		return r.cutShort(e), nil
	}
	id, at, err := readGTID(e, r.conn.OceanBase)
	if err == nil && r.ByGTID && id.number == 0 {
		err = fmt.Errorf("after %s, a transaction has no GTID: gtid_mode has been turned off. Register the Extract again, and load its tables", r.where())
	}
	if size := uint64(e.size()); r.ByGTID && r.offset > size { // the server leaves out those that the Extract has had
		r.Offset = r.offset - size
	}
	r.txn = transaction{open: true, gtid: id, time: at, origin: e.origin()}
	return item{kind: begun}, err
}

// cutShort gives up a transaction that a crash of the server has left without an end.
func (r *reader) cutShort(next event) item {
	r.again, r.txn.open = next, false
	r.xa.drop(r.xa.open)
	return item{kind: abandoned}
}

func (r *reader) end(how itemKind) item {
	if id := r.txn.gtid; id.number != 0 {
		r.set.AddGTIDWithTag(id.server, id.tag, id.number)
		r.count++
	}
	r.Offset, r.txn.open, r.txn.over, r.xa.released = r.offset, false, false, nil
	return item{kind: how}
}

// pass follows the log from file to file.
func (r *reader) pass(e event) (_ item, err error) {
	if r.txn.open {
		return r.cutShort(e), nil
	}
	switch body := e.body(); e.kind() {
	case replication.ROTATE_EVENT:
		if len(body) <= 8 {
			return item{}, errDamaged
		}
		// A dump first names the file that it was asked for. Only Began can tell that from a namesake, also at the next start.
		if name := string(body[8:]); name != r.File {
			r.File, r.Began = name, 0
		}
		r.offset = max(little.Uint64(body), firstOffset)
		r.number, err = fileNumber(r.File)
	case replication.FORMAT_DESCRIPTION_EVENT:
		if was := r.first; !r.conn.OceanBase && was.Server == r.Server && was.File == r.File && !slices.Contains([]uint32{0, e.seconds()}, was.Began) {
			r.Offset = was.Offset
			return item{}, r.gone(errors.New("the file of that name is another now"))
		}
		r.Began = e.seconds()
	case replication.PREVIOUS_GTIDS_EVENT:
		err = r.checkPrevious(body)
	}
	r.Offset = r.offset
	return item{kind: moved}, err
}

// checkPrevious finds transactions that the server has had without logging them, as from a restored dump.
func (r *reader) checkPrevious(body []byte) error {
	var previous *wire.MysqlGTIDSet
	if guarded(func() (err error) { previous, err = wire.DecodeMysqlGTIDSet(body); return err }) != nil {
		return errDamaged
	}
	if !r.ByGTID {
		r.setGTIDs(previous)
	} else if !r.set.Contain(previous) {
		return r.gone(fmt.Errorf("it goes on after GTIDs %s", previous))
	}
	return nil
}
