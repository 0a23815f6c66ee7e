package scripted

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

var bigEndian = binary.BigEndian

type table struct {
	OID          uint32
	Schema, Name string
	Quoted       string
	Identity     byte
	Columns      []column
}

type column struct {
	Name, Quoted, TypeName string
	Type                   uint32
	Key                    bool
}

type change struct {
	op     string
	table  table
	tuples []tuple
	raw    []byte
}

type tuple struct {
	tag    byte
	values []string
}

const describeTable = `
	SELECT json_build_object('oid', c.oid::int8, 'schema', n.nspname, 'name', relname, 'quoted', format('%I.%I', n.nspname, relname),
	  'identity', ascii(yb_identity(c.oid)::text), 'columns', (
	    SELECT json_agg(json_build_object('name', attname, 'quoted', quote_ident(attname), 'type', atttypid::int8, 'typename', format_type(atttypid, NULL),
	      'key', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey))) ORDER BY attnum)
	    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE n.nspname = 'public' AND relname = $1`

func parseChange(ctx context.Context, db *pgx.Conn, text string) (c change, err error) {
	if raw, is := strings.CutPrefix(text, "raw "); is {
		return change{raw: []byte(raw)}, nil
	}
	words := strings.Fields(text)
	c.op, c.tuples = strings.ToUpper(words[0]), parseTuples(words[2:]...)
	return c, db.QueryRow(ctx, describeTable, words[1]).Scan(&c.table)
}

func parseTuples(words ...string) (tuples []tuple) {
	for _, word := range words {
		t := tuple{tag: word[0], values: strings.Split(strings.Trim(word[1:], "[]"), ",")}
		for i, v := range t.values {
			if part, count, repeated := strings.Cut(v, "*"); repeated {
				n, _ := strconv.Atoi(count)
				t.values[i] = strings.Repeat(part, n)
			}
		}
		tuples = append(tuples, t)
	}
	return tuples
}

func appendTime(dst []byte, t time.Time) []byte {
	return bigEndian.AppendUint64(dst, uint64(t.UnixMicro()-time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()))
}

func (t transaction) begin(text bool) []byte {
	if text {
		return fmt.Appendf(nil, "BEGIN %d", t.xid)
	}
	return bigEndian.AppendUint32(appendTime(bigEndian.AppendUint64([]byte{'B'}, t.commit), t.time), t.xid)
}

func (t transaction) end(text bool) []byte {
	if text {
		return fmt.Appendf(nil, "COMMIT %d (at %s+00)", t.xid, t.time.UTC().Format("2006-01-02 15:04:05.999999"))
	}
	return appendTime(bigEndian.AppendUint64(bigEndian.AppendUint64([]byte{'C', 0}, t.commit), t.commit+1), t.time)
}

func (t table) relation(flagKey bool) []byte {
	b := fmt.Appendf(bigEndian.AppendUint32([]byte{'R'}, t.OID), "%s\x00%s\x00%c", t.Schema, t.Name, t.Identity)
	b = bigEndian.AppendUint16(b, uint16(len(t.Columns)))
	for _, c := range t.Columns {
		flags := 0
		if t.Identity == 'f' || c.Key && flagKey {
			flags = 1
		}
		const noModifier = 0xFFFFFFFF
		b = bigEndian.AppendUint32(bigEndian.AppendUint32(fmt.Appendf(b, "%c%s\x00", flags, c.Name), c.Type), noModifier)
	}
	return b
}

func (c change) binary() []byte {
	b := bigEndian.AppendUint32([]byte{c.op[0]}, c.table.OID)
	for _, t := range c.tuples {
		b = bigEndian.AppendUint16(append(b, t.tag), uint16(len(t.values)))
		for _, v := range t.values {
			if v != "n" && v != "u" {
				b = bigEndian.AppendUint32(append(b, 't'), uint32(len(v)))
			}
			b = append(b, v...)
		}
	}
	return b
}

func (c change) text() []byte {
	b := fmt.Appendf(nil, "table %s: %s:", c.table.Quoted, c.op)
	for i, t := range c.tuples {
		if len(c.tuples) == 2 {
			b = append(b, [...]string{" old-key:", " new-tuple:"}[i]...)
		}
		for i, v := range t.values {
			if column := c.table.Columns[i]; t.tag == 'N' || v != "n" && v != "u" {
				b = fmt.Appendf(b, " %s[%s]:%s", column.Quoted, column.TypeName, literal(column.TypeName, v))
			}
		}
	}
	return b
}

func literal(typeName, v string) string {
	switch {
	case v == "n":
		return "null"
	case v == "u":
		return "unchanged-toast-datum"
	case typeName == "boolean":
		return strconv.FormatBool(v == "t")
	case typeName == "integer":
		return v
	}
	return "'" + strings.ReplaceAll(v, "'", "''") + "'"
}
