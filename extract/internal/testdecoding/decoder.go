// Package testdecoding turns the text of the test_decoding plugin into trail
// records. Rows cost no allocation.
package testdecoding

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Switches are the plugin's options that a Decoder counts on being on.
var Switches = []string{"include-xids", "include-timestamp"}

// LookUp describes a table, or returns nil if its changes are not wanted.
type LookUp func(context.Context, trail.Name) (*Description, error)

// Transcoder converts the server's text to UTF-8.
type Transcoder func(context.Context, []byte) ([]byte, error)

// Decoder decodes the messages of one connection.
type Decoder struct {
	epoch  uint32
	toUTF8 Transcoder
	lookUp LookUp
	tables map[string]*table // by their names as printed; nil if not wanted

	open bool
	xid  uint32

	scanner scanner
	fields  []field
	values  []trail.Value
	record  trail.Record
	commit  trail.Commit
}

// NewDecoder returns a decoder whose commits belong to the given epoch.
func NewDecoder(epoch uint32, toUTF8 Transcoder, lookUp LookUp) *Decoder {
	return &Decoder{epoch: epoch, toUTF8: toUTF8, lookUp: lookUp, tables: map[string]*table{}}
}

// Transaction returns the id of the latest one to begin, and whether it is still open.
func (d *Decoder) Transaction() (xid uint32, open bool) { return d.xid, d.open }

// Forget makes the decoder look its tables up again.
func (d *Decoder) Forget() { clear(d.tables) }

// Decode returns the record of the message that was sent at lsn, if it makes
// one. The record aliases the message, and is overwritten by the next call.
func (d *Decoder) Decode(ctx context.Context, lsn uint64, message []byte) (rec *trail.Record, err error) {
	s := &d.scanner
	switch s.reset(message); {
	case s.accept("message: "): // from pg_logical_emit_message, with any bytes at all
		return nil, nil
	case !d.open:
		s.expect("BEGIN ")
		d.open, d.xid = true, d.decodeXID()
	case s.accept("COMMIT "):
		rec, err = d.decodeCommit(lsn)
	default:
		s.expect("table ")
		rec, err = d.decodeChange(ctx)
	}
	if err != nil {
		return nil, err
	}
	if s.expectEnd(); s.err != nil {
		return nil, s.err
	}
	return rec, nil
}

func (d *Decoder) decodeXID() uint32 {
	xid, err := strconv.ParseUint(string(d.scanner.word()), 10, 32)
	if err != nil {
		d.scanner.fail("a transaction id")
	}
	return uint32(xid)
}

// decodeCommit takes the commit record's last byte as the commit's position:
// the message is sent at that record's end. The session's time zone is UTC.
func (d *Decoder) decodeCommit(end uint64) (*trail.Record, error) {
	s := &d.scanner
	if d.decodeXID() != d.xid || end == 0 {
		return nil, errors.New("the commit has no position, or is not that of the open transaction")
	}
	committed, err := time.Parse(" (at 2006-01-02 15:04:05-07)", string(s.take(len(s.rest))))
	d.commit = trail.Commit{ID: trail.CommitID{Epoch: d.epoch, LSN: end - 1}, Time: committed, XID: uint64(d.xid)}
	d.open, d.record = false, trail.Record{Op: trail.OpCommit, Commit: &d.commit}
	return &d.record, err
}

func (d *Decoder) decodeChange(ctx context.Context) (*trail.Record, error) {
	s := &d.scanner
	t, err := d.decodeTable(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.accept(": INSERT:"):
		return d.decodeRow(ctx, trail.OpInsert, t)
	case s.accept(": UPDATE:"):
		return d.decodeRow(ctx, trail.OpUpdate, t)
	case s.accept(": DELETE:"):
		return d.decodeRow(ctx, trail.OpDelete, t)
	}
	return d.decodeTruncate(ctx, t)
}

// decodeTable returns nil for a table that is not wanted. Names can be read
// before they are converted: no server encoding uses ASCII bytes for anything else.
func (d *Decoder) decodeTable(ctx context.Context) (*table, error) {
	s := &d.scanner
	start := s.rest
	schema := s.name()
	s.expect(".")
	name := s.name()
	printed := start[:len(start)-len(s.rest)]
	if t, known := d.tables[string(printed)]; known || s.err != nil {
		return t, s.err
	}
	schema, schemaErr := d.toUTF8(ctx, schema)
	name, nameErr := d.toUTF8(ctx, name)
	if err := errors.Join(schemaErr, nameErr); err != nil {
		return nil, err
	}
	description, err := d.lookUp(ctx, trail.Name{Schema: string(schema), Table: string(name)})
	if err != nil {
		return nil, err
	}
	var t *table
	if description != nil {
		t = &table{Description: description}
	}
	d.tables[string(printed)] = t
	return t, nil
}

func (d *Decoder) decodeTruncate(ctx context.Context, t *table) (_ *trail.Record, err error) {
	s, truncate := &d.scanner, &trail.Truncate{}
	for {
		if t != nil {
			truncate.Tables = append(truncate.Tables, t.layoutFor(nil, nil, false).Table)
		}
		if !s.accept(", ") {
			break
		}
		if t, err = d.decodeTable(ctx); err != nil {
			return nil, err
		}
	}
	if !s.accept(": TRUNCATE:") {
		s.fail("INSERT, UPDATE, DELETE or TRUNCATE")
	}
	if !s.accept(" (no-flags)") {
		truncate.RestartIdentity = s.accept(" restart_seqs")
		s.accept(" cascade") // the list has every table that it reached
	}
	d.record = trail.Record{Op: trail.OpTruncate, Truncate: truncate}
	return &d.record, nil
}

func (d *Decoder) decodeRow(ctx context.Context, op trail.Op, t *table) (_ *trail.Record, err error) {
	s := &d.scanner
	if t == nil {
		s.rest = nil
		return nil, nil
	}
	if s.rest, err = d.toUTF8(ctx, s.rest); err != nil {
		return nil, fmt.Errorf("a row of %s: %w", t.Now.Name, err)
	}
	hasNew := op != trail.OpDelete
	hasOld := op == trail.OpUpdate && s.accept(" old-key:") || op == trail.OpDelete && !s.accept(" (no-tuple-data)")
	if d.fields = d.fields[:0]; hasOld {
		if d.fields = s.fields(d.fields); hasNew {
			s.expect(" new-tuple:")
		}
	}
	n := len(d.fields)
	if hasNew {
		d.fields = s.fields(d.fields)
	}
	if s.err != nil {
		return nil, s.err
	}
	oldRow, newRow := d.fields[:n], d.fields[n:]
	l := t.layoutFor(oldRow, newRow, hasNew)
	if d.values = d.values[:0]; hasOld {
		if d.values, err = l.appendOld(d.values, oldRow); err != nil {
			return nil, err
		}
	}
	if n = len(d.values); hasNew {
		d.values = l.appendNew(d.values, newRow)
	}
	d.record = trail.Record{Op: op, Table: l.Table, Old: d.values[:n:n], New: d.values[n:]}
	return &d.record, nil
}
