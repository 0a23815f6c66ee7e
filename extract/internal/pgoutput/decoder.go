// Package pgoutput turns the messages of the pgoutput plugin, protocol
// versions 1 and 2, and of YugabyteDB's yboutput, into trail records. Rows cost no
// allocation.
package pgoutput

import (
	"errors"
	"fmt"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Relation is a table as the stream describes it: as it was when the changes
// that follow were made.
type Relation struct {
	OID      uint32
	Name     trail.Name
	Identity trail.Identity
	Columns  []Column
}

// Column is one of a Relation's.
type Column struct {
	Name       string
	InIdentity bool
	Type       uint32
	Modifier   int32
	// TypeName is known for types that are not built in.
	TypeName trail.Name
}

// Transaction is what a Begin message says.
type Transaction struct {
	// Start is where its commit record starts.
	Start uint64
	Time  time.Time
	XID   uint32
	// Origin comes in a message of its own, before the first change.
	Origin string
}

// Decoder decodes the messages of one connection.
type Decoder struct {
	epoch  uint32
	tables map[uint32]*trail.Table // nil for a table that is not wanted
	types  map[uint32]trail.Name

	open        bool
	transaction Transaction
	// StrayAborts counts Stream Abort messages. Some servers send them even
	// though no transaction is streamed, and then they void nothing.
	StrayAborts int
	// Latest is the OID of the relation that the latest row belongs to.
	Latest uint32

	record trail.Record
	commit trail.Commit
	values []trail.Value
}

// NewDecoder returns a decoder whose commits belong to the given epoch.
func NewDecoder(epoch uint32) *Decoder {
	return &Decoder{epoch: epoch, tables: map[uint32]*trail.Table{}, types: map[uint32]trail.Name{}}
}

// Transaction returns the latest one to begin, and whether it is still open.
func (d *Decoder) Transaction() (Transaction, bool) { return d.transaction, d.open }

// Define gives a relation the layout that its records will carry. With nil,
// its changes are dropped.
func (d *Decoder) Define(oid uint32, layout *trail.Table) { d.tables[oid] = layout }

// Decode returns a record, a relation that the caller must Define, or neither.
// The record aliases data, and is overwritten by the next call.
func (d *Decoder) Decode(data []byte) (rec *trail.Record, rel *Relation, err error) {
	m := message{rest: data}
	kind := m.byte()
	if d.open == (kind == 'B') && kind != 'A' {
		return nil, nil, errors.New("the message is out of place among the transactions")
	}
	switch kind {
	case 'B':
		d.open, d.transaction = true, Transaction{Start: m.uint64(), Time: m.time(), XID: m.uint32()}
	case 'C':
		rec = d.decodeCommit(&m)
	case 'I':
		rec, err = d.decodeRow(trail.OpInsert, &m)
	case 'U':
		rec, err = d.decodeRow(trail.OpUpdate, &m)
	case 'D':
		rec, err = d.decodeRow(trail.OpDelete, &m)
	case 'T':
		rec, err = d.decodeTruncate(&m)
	case 'R':
		rel = d.decodeRelation(&m)
	case 'Y':
		oid := m.uint32()
		d.types[oid] = trail.Name{Schema: m.string(), Table: m.string()}
	case 'O':
		m.take(8) // its position there
		d.transaction.Origin = m.string()
	case 'A':
		d.StrayAborts++
	default:
		err = fmt.Errorf("the message type %q is unknown", kind)
	}
	if err != nil {
		return nil, nil, err
	}
	if m.err != nil {
		return nil, nil, m.err
	}
	return rec, rel, nil
}

// decodeCommit takes the commit record's last byte as the commit's position.
// Every plugin reports where that record ends, and only pgoutput where it starts.
func (d *Decoder) decodeCommit(m *message) *trail.Record {
	m.take(1 + 8) // flags, start
	d.commit = trail.Commit{ID: trail.CommitID{Epoch: d.epoch, LSN: m.uint64() - 1}, Time: m.time(), XID: uint64(d.transaction.XID)}
	d.open, d.record = false, trail.Record{Op: trail.OpCommit, Commit: &d.commit}
	return &d.record
}

func (d *Decoder) table(m *message) (*trail.Table, error) {
	d.Latest = m.uint32()
	table, known := d.tables[d.Latest]
	if !known {
		return nil, fmt.Errorf("the message is about relation %d, which was never described", d.Latest)
	}
	return table, nil
}

func (d *Decoder) decodeRow(op trail.Op, m *message) (*trail.Record, error) {
	table, err := d.table(m)
	if table == nil {
		return nil, err
	}
	d.values = d.values[:0]
	tag := m.byte()
	hasOld := op != trail.OpInsert && (tag == 'K' || tag == 'O')
	if hasOld {
		d.decodeTuple(m, table, tag == 'K')
		if op == trail.OpUpdate {
			tag = m.byte()
		}
	}
	old := len(d.values)
	switch {
	case op != trail.OpDelete && tag == 'N':
		d.decodeTuple(m, table, false)
	case op != trail.OpDelete || !hasOld:
		m.fail()
	}
	d.record = trail.Record{Op: op, Table: table, Old: d.values[:old:old], New: d.values[old:]}
	return &d.record, nil
}

// decodeTuple appends to d.values. In a key tuple the other columns come as
// NULLs, though nothing is known of them.
func (d *Decoder) decodeTuple(m *message, table *trail.Table, keyOnly bool) {
	if int(m.uint16()) != len(table.Columns) {
		m.fail()
	}
	for i := range table.Columns {
		var v trail.Value
		switch m.byte() {
		case 't':
			v = trail.Value{Kind: trail.Text, Text: m.take(int(int32(m.uint32())))}
		case 'n':
			if !keyOnly || table.Columns[i].InIdentity {
				v.Kind = trail.Null
			}
		case 'u':
		default:
			m.fail()
			return
		}
		d.values = append(d.values, v)
	}
}

func (d *Decoder) decodeTruncate(m *message) (*trail.Record, error) {
	const restartIdentity = 2
	n := m.uint32()
	truncate := &trail.Truncate{RestartIdentity: m.byte()&restartIdentity != 0}
	for ; n > 0 && m.err == nil; n-- {
		table, err := d.table(m)
		if err != nil {
			return nil, err
		}
		if table != nil {
			truncate.Tables = append(truncate.Tables, table)
		}
	}
	d.record = trail.Record{Op: trail.OpTruncate, Truncate: truncate}
	return &d.record, nil
}

var identities = map[byte]trail.Identity{
	'd': trail.IdentityDefault, 'i': trail.IdentityIndex, 'f': trail.IdentityFull, 'n': trail.IdentityNothing,
	'c': trail.IdentityChange,
}

func (d *Decoder) decodeRelation(m *message) *Relation {
	rel := &Relation{OID: m.uint32(), Name: trail.Name{Schema: m.string(), Table: m.string()}, Identity: identities[m.byte()]}
	if rel.Identity == "" {
		m.fail()
	}
	for n := m.uint16(); n > 0 && m.err == nil; n-- {
		c := Column{InIdentity: m.byte()&1 != 0, Name: m.string(), Type: m.uint32(), Modifier: int32(m.uint32())}
		c.TypeName = d.types[c.Type]
		rel.Columns = append(rel.Columns, c)
	}
	return rel
}
