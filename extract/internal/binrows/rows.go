package binrows

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// Op is what an event does to its rows, or zero if it has none.
func Op(kind replication.EventType) trail.Op {
	switch kind {
	case replication.WRITE_ROWS_EVENTv1, replication.WRITE_ROWS_EVENTv2:
		return trail.OpInsert
	case replication.UPDATE_ROWS_EVENTv1, replication.UPDATE_ROWS_EVENTv2, replication.PARTIAL_UPDATE_ROWS_EVENT:
		return trail.OpUpdate
	case replication.DELETE_ROWS_EVENTv1, replication.DELETE_ROWS_EVENTv2:
		return trail.OpDelete
	}
	return 0
}

// These are for events that have less than whole rows.
var (
	ErrPartialRows = errors.New("it was logged with only some columns, by a session whose binlog_row_image is not FULL")
	ErrPartialJSON = errors.New("it was logged as an edit of a JSON value, by a session whose binlog_row_value_options is PARTIAL_JSON")
)

// Rows reads one rows event after another.
type Rows struct {
	// Cascades is false if the session had foreign_key_checks off.
	Cascades bool

	cursor
	table   *Table
	op      trail.Op
	present [2][]byte // the columns that each image has

	record trail.Record
	images [2][]trail.Value
	text   []byte
}

// Open begins an event, whose bytes must last until its rows are read.
func (r *Rows) Open(kind replication.EventType, event []byte, t *Table) error {
	const noForeignKeyChecks = 2
	r.cursor, r.table, r.op = cursor{rest: event}, t, Op(kind)
	r.take(6)
	if r.Cascades = r.little(2)&noForeignKeyChecks == 0; kind >= replication.WRITE_ROWS_EVENTv2 {
		r.take(int(r.little(2)) - 2)
	}
	n := r.length()
	r.present[0] = r.take((n + 7) / 8)
	if r.present[1] = r.present[0]; r.op == trail.OpUpdate {
		r.present[1] = r.take((n + 7) / 8)
	}
	err := r.err()
	switch {
	case err != nil, n != len(t.columns), n == 0:
		err = ErrMalformed
	case kind == replication.PARTIAL_UPDATE_ROWS_EVENT:
		err = ErrPartialJSON
	}
	for i := 0; i < len(t.Layout.Columns) && err == nil; i++ {
		if !isSet(r.present[0], i) || !isSet(r.present[1], i) {
			err = ErrPartialRows
		}
	}
	if err != nil {
		r.Skip()
	}
	return err
}

// More reports whether the event has another row.
func (r *Rows) More() bool { return len(r.rest) > 0 }

// Skip gives up the rest of the event.
func (r *Rows) Skip() { r.rest = nil }

// Next returns a record that is valid until the next call. After a *mysql.Unfit, it can go on.
func (r *Rows) Next(ctx context.Context) (_ *trail.Record, err error) {
	const kept = 4 << 20
	if r.text = r.text[:0]; cap(r.text) > kept {
		r.text = nil
	}
	r.record = trail.Record{Op: r.op, Table: r.table.Layout}
	if r.op != trail.OpInsert {
		r.record.Old, err = r.image(ctx, 0)
	}
	if r.op != trail.OpDelete && err == nil {
		r.record.New, err = r.image(ctx, 1)
	}
	if err != nil {
		r.Skip()
	}
	return &r.record, err
}

// image leaves a value where it was written, also if text has grown since.
func (r *Rows) image(ctx context.Context, which int) ([]trail.Value, error) {
	columns, shown := r.table.columns, len(r.table.Layout.Columns)
	n := shown
	for i := shown; i < len(columns); i++ {
		if isSet(r.present[which], i) {
			n++
		}
	}
	nulls := r.take((n + 7) / 8)
	values := slices.Grow(r.images[which][:0], shown)[:shown]
	r.images[which] = values
	for i, at := 0, -1; i < len(columns) && !r.bad; i++ {
		if i >= shown && !isSet(r.present[which], i) {
			continue
		}
		value, start, err := trail.Value{Kind: trail.Null}, len(r.text), error(nil)
		if at++; !isSet(nulls, at) {
			if r.text, err = columns[i].decode(ctx, r.text, &r.cursor); err == nil {
				value = trail.Value{Kind: trail.Text, Text: r.text[start:len(r.text):len(r.text)]}
			}
		}
		if i < shown {
			if values[i] = value; err != nil && !errors.Is(err, mysql.ErrNull) && !r.bad {
				return nil, err
			}
		}
	}
	return values, r.err()
}
