package trail

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

var errMalformed = errors.New("a record is malformed")

// fields reads a record's body. Its error sticks, so callers check once.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) fail() { f.rest, f.err = nil, errMalformed }

func (f *fields) uvarint() uint64 {
	v, n := binary.Uvarint(f.rest)
	if n <= 0 {
		f.fail()
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

func (f *fields) varint() int64 {
	zigzag := f.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (f *fields) bytes(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.fail()
		return nil
	}
	b := f.rest[:n:n]
	f.rest = f.rest[n:]
	return b
}

// row reads a row that is empty or has the given width.
func (f *fields) row(dst []Value, width int) []Value {
	n := f.uvarint()
	if n != 0 && n != uint64(width) {
		f.fail()
		return dst
	}
	for ; n > 0 && f.err == nil; n-- {
		if tag := f.uvarint(); tag < tagText {
			dst = append(dst, Value{Kind: Kind(tag)})
		} else {
			dst = append(dst, Value{Kind: Text, Text: f.bytes(tag - tagText)})
		}
	}
	return dst
}

// cutRecord splits the first record off a block's contents, which are not empty.
func cutRecord(raw []byte) (typ byte, body, rest []byte, err error) {
	f := fields{rest: raw[1:]}
	body = f.bytes(f.uvarint())
	return raw[0], body, f.rest, f.err
}

// eachRecord calls visit for the records of a block until it returns false.
func eachRecord(raw []byte, visit func(typ byte, body []byte) (more bool, err error)) error {
	for len(raw) > 0 {
		typ, body, rest, err := cutRecord(raw)
		if err != nil {
			return err
		}
		if more, err := visit(typ, body); !more || err != nil {
			return err
		}
		raw = rest
	}
	return nil
}

func decodeCommit(body []byte) (Commit, error) {
	f := fields{rest: body}
	epoch := f.uvarint()
	c := Commit{ID: CommitID{Epoch: uint32(epoch), LSN: f.uvarint()}}
	c.Time = time.UnixMicro(f.varint()).UTC()
	c.XID = f.uvarint()
	c.Token = append(c.Token, f.bytes(f.uvarint())...)
	if len(f.rest) > 0 {
		c.ID.Step = f.uvarint()
	}
	if epoch == 0 || epoch > math.MaxUint32 {
		f.fail()
	}
	return c, f.err
}

// decoder turns record bodies into a Record, reusing its memory.
type decoder struct {
	layouts  map[uint64]*Table // those of the current file, by number
	interned map[string]*Table // those of all files read, by their JSON
	record   Record
	commit   Commit
	values   []Value
	tokens   []byte // the body of the last such record, which may lie in an earlier block than its row
}

func newDecoder() decoder {
	return decoder{layouts: map[uint64]*Table{}, interned: map[string]*Table{}}
}

func (d *decoder) declare(body []byte) error {
	f := fields{rest: body}
	number := f.uvarint()
	table, known := d.interned[string(f.rest)]
	if !known {
		table = new(Table)
		if err := json.Unmarshal(f.rest, table); err != nil {
			return fmt.Errorf("a table layout is malformed: %w", err)
		}
		d.interned[string(f.rest)] = table
	}
	d.layouts[number] = table
	return nil
}

// decode returns nil for a record that callers of Next do not see.
func (d *decoder) decode(typ byte, body []byte) (rec *Record, err error) {
	d.record = Record{Op: Op(typ)}
	switch Op(typ) {
	case OpInsert, OpUpdate, OpDelete:
		err = d.decodeRow(body)
	case OpTruncate:
		err = d.decodeTruncate(body)
	case OpLoad, OpSchema, OpSequence:
		err = d.decodeDirective(body)
	case OpCommit:
		d.record.Commit = &d.commit
		d.commit, err = decodeCommit(body)
	case OpAbandon:
	case typeTokens:
		d.tokens = append(d.tokens[:0], body...)
		return nil, nil
	case typeLayout:
		return nil, d.declare(body)
	default:
		if typ < typeOptional {
			err = fmt.Errorf("record type %d %w", typ, errNewer)
		}
		return nil, err
	}
	return &d.record, err
}

func (d *decoder) decodeRow(body []byte) error {
	f, rec := fields{rest: body}, &d.record
	if rec.Table = d.layouts[f.uvarint()]; rec.Table == nil {
		return errMalformed
	}
	d.values = f.row(d.values[:0], len(rec.Table.Columns))
	old := len(d.values)
	d.values = f.row(d.values, len(rec.Table.Columns))
	rows := len(d.values)
	if n := len(rec.Table.Tokens); n > 0 && f.err == nil {
		f.rest, d.tokens = d.tokens, d.tokens[:0]
		d.values = f.row(d.values, n)
		rec.Tokens = d.values[rows:]
	}
	rec.Old, rec.New = d.values[:old:old], d.values[old:rows:rows]
	if !rec.hasItsRows() || len(rec.Tokens) != len(rec.Table.Tokens) {
		return errMalformed
	}
	return f.err
}

// hasItsRows reports whether a row change has the rows that its Op needs.
func (r *Record) hasItsRows() bool {
	width := len(r.Table.Columns)
	switch r.Op {
	case OpInsert:
		return len(r.Old) == 0 && len(r.New) == width
	case OpDelete:
		return len(r.Old) == width && len(r.New) == 0
	default:
		return (len(r.Old) == 0 || len(r.Old) == width) && len(r.New) == width
	}
}

func (d *decoder) decodeTruncate(body []byte) error {
	f := fields{rest: body}
	t := &Truncate{RestartIdentity: f.uvarint()&truncateRestartsIdentity != 0}
	for n := f.uvarint(); n > 0 && f.err == nil; n-- {
		table := d.layouts[f.uvarint()]
		if table == nil {
			return errMalformed
		}
		t.Tables = append(t.Tables, table)
	}
	d.record.Truncate = t
	return f.err
}

func (d *decoder) decodeDirective(body []byte) error {
	f, rec := fields{rest: body}, &d.record
	if rec.Table = d.layouts[f.uvarint()]; rec.Table == nil || json.Unmarshal(f.rest, &rec.Directive) != nil || !rec.Directive.suits(rec.Op) {
		return errMalformed
	}
	return nil
}

// decodeEnd reports whether the record ends a transaction, and returns its
// commit unless it is an abandon.
func decodeEnd(typ byte, body []byte) (commit *Commit, found bool, err error) {
	if Op(typ) != OpCommit {
		return nil, Op(typ) == OpAbandon, nil
	}
	c, err := decodeCommit(body)
	return &c, true, err
}
