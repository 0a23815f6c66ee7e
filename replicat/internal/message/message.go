// Package message writes changes as the keys and values of Kafka's messages. It does no I/O.
package message

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Message is one record of a topic. Key is nil if its table has none, and Value in a tombstone.
type Message struct {
	Key, Value []byte
	// Header, if it is set, is the name under which OtherKey links the two halves of a key change.
	Header   string
	OtherKey []byte
}

// Size counts the bytes of its contents.
func (m *Message) Size() int { return len(m.Key) + len(m.Value) + len(m.Header) + len(m.OtherKey) }

// Change is an insert, an update, a delete or a truncate.
type Change struct {
	Op       trail.Op
	Old, New []trail.Value
	Commit   *trail.Commit
	// Number is its place in its transaction, and Now when it is sent.
	Number uint32
	Now    time.Time
}

// Table is what messages say that they are about.
type Table struct {
	Group, Database string
	Name            trail.Name
	Layout          *trail.Table
}

// format appends to a buffer. The values that it cannot hold are its only errors.
type format interface {
	key(b []byte, row []trail.Value) ([]byte, error)
	value(b []byte, c *Change) ([]byte, error)
}

// Encoder serves one layout, and one goroutine.
type Encoder struct {
	format  format
	columns []trail.Column
	key     []int
	// tombstones follow deletes, and header begins the names of the headers.
	tombstones bool
	header     string

	text     []byte
	after    []trail.Value
	messages []Message
}

// NewEncoder fails if the format cannot hold the table's names.
func NewEncoder(f rule.Format, t Table) (_ *Encoder, err error) {
	e := &Encoder{columns: t.Layout.Columns, key: keyOf(t.Layout), header: "trailgate."}
	switch f.Kind {
	case rule.Debezium:
		e.format, e.tombstones, e.header = newDebezium(f, t, e.key), true, "__debezium."
	case rule.JSON:
		e.format = newJSON(t, e.key)
	case rule.XML:
		e.format, err = newXML(t, e.key)
	}
	return e, err
}

// keyOf goes by name in a partition: its siblings may have their columns in
// another order, and equal keys must give equal bytes.
func keyOf(layout *trail.Table) (key []int) {
	for i, c := range layout.Columns {
		if c.Key {
			key = append(key, i)
		}
	}
	if len(layout.Ancestors) > 0 {
		slices.SortFunc(key, func(a, b int) int { return cmp.Compare(layout.Columns[a].Name, layout.Columns[b].Name) })
	}
	return key
}

// Keyed reports whether the messages of rows have a key.
func (e *Encoder) Keyed() bool { return len(e.key) > 0 }

// Encode returns a change's messages, which are valid until the next call. A
// changed key may belong to another partition, so that is a delete and an insert.
func (e *Encoder) Encode(c Change) (_ []Message, err error) {
	e.text, e.messages = e.text[:0], e.messages[:0]
	if c.Op == trail.OpUpdate {
		c.New = e.completed(c.Old, c.New)
	}
	if !e.changesKey(&c) {
		err = e.add(&c)
		return e.messages, err
	}
	leaves, arrives := c, c
	leaves.Op, leaves.New, arrives.Op, arrives.Old = trail.OpDelete, nil, trail.OpInsert, nil
	if err := cmp.Or(e.add(&leaves), e.add(&arrives)); err != nil {
		return nil, err
	}
	first, last := &e.messages[0], &e.messages[len(e.messages)-1]
	first.Header, first.OtherKey, last.Header, last.OtherKey = e.header+"newkey", last.Key, e.header+"oldkey", first.Key
	return e.messages, nil
}

// Partial reports whether the last update has a column whose value is not known.
func (e *Encoder) Partial() bool { return slices.ContainsFunc(e.after, isAbsent) }

func isAbsent(v trail.Value) bool { return v.Kind == trail.Absent }

// completed takes what an update leaves as it was from the old row, if that has it.
func (e *Encoder) completed(before, after []trail.Value) []trail.Value {
	e.after = append(e.after[:0], after...)
	for i := range before {
		if isAbsent(after[i]) {
			e.after[i] = before[i]
		}
	}
	return e.after
}

func (e *Encoder) changesKey(c *Change) bool {
	return c.Op == trail.OpUpdate && len(c.Old) > 0 && slices.ContainsFunc(e.key, func(i int) bool {
		return !isAbsent(c.Old[i]) && (c.Old[i].Kind != c.New[i].Kind || !bytes.Equal(c.Old[i].Text, c.New[i].Text))
	})
}

func (e *Encoder) add(c *Change) (err error) {
	var m Message
	row := c.New
	if c.Op == trail.OpDelete {
		row = c.Old
	}
	if start := len(e.text); e.Keyed() && c.Op != trail.OpTruncate {
		for _, i := range e.key {
			if i >= len(row) || isAbsent(row[i]) {
				return fmt.Errorf("the change lacks the value of %q, which is part of the key", e.columns[i].Name)
			}
		}
		if e.text, err = e.format.key(e.text, row); err != nil {
			return err
		}
		m.Key = e.text[start:]
	}
	start := len(e.text)
	if e.text, err = e.format.value(e.text, c); err != nil {
		return err
	}
	m.Value = e.text[start:]
	if e.messages = append(e.messages, m); e.tombstones && c.Op == trail.OpDelete && m.Key != nil {
		e.messages = append(e.messages, Message{Key: m.Key})
	}
	return nil
}

// appendPosition writes digits that rise from each of a trail's changes to the next, as text too.
func appendPosition(b []byte, c *Change) []byte {
	id := c.Commit.ID
	return appendPadded(appendPadded(appendPadded(appendPadded(b, uint64(id.Epoch), 4), id.LSN, 20), id.Step, 10), uint64(c.Number), 10)
}

func appendPadded(b []byte, n uint64, width int) []byte {
	var space [20]byte
	digits := strconv.AppendUint(space[:0], n, 10)
	return append(append(b, "00000000000000000000"[:max(width-len(digits), 0)]...), digits...)
}

// baseType takes "time(3) with time zone" apart, into "time with time zone" and "3".
func baseType(sql string) (name, modifiers string) {
	before, rest, _ := strings.Cut(sql, "(")
	modifiers, after, _ := strings.Cut(rest, ")")
	return before + after, modifiers
}
