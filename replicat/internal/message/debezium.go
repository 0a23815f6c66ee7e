package message

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// debezium writes what Debezium's connector for PostgreSQL gives through Kafka Connect's JsonConverter.
type debezium struct {
	fields        object
	all, keyParts []int
	loaded        bool
	name          string
	// source is the part of that block which is the same in each message.
	source string
	// schemas are those of the fields. The rest are empty under NOSCHEMAS.
	schemas                                 []string
	keyStart, nullKeyStart, valueStart, end string
}

func newDebezium(f rule.Format, t Table, key []int) *debezium {
	d := &debezium{keyParts: key, loaded: t.Layout.Loaded, name: dotted(t.Name)}
	var types []string
	for _, c := range t.Layout.Columns {
		typ := connectTypeOf(c.Type, f.DecimalStrings)
		field := newField(c, typ.convert)
		field.placeholder, types = typ.placeholder, append(types, typ.schema)
		// The old row of a delete has only the key, whatever else is NOT NULL.
		d.fields, d.schemas = append(d.fields, field), append(d.schemas, member(c.Name, typ.schema, !c.Key || !c.NotNull))
	}
	d.all = d.fields.all()
	d.source = fmt.Sprintf(`,"source":{"version":"trailgate","connector":"postgresql","name":%s,"snapshot":"%t","db":%s,"sequence":null,"schema":%s,"table":%s,"xmin":null`,
		quoted(t.Group), d.loaded, quoted(t.Database), quoted(t.Name.Schema), quoted(t.Name.Table))
	if !f.NoSchemas {
		d.keyStart, d.nullKeyStart, d.valueStart, d.end = d.keySchema(types, false), d.keySchema(types, true), d.valueSchema(d.all), "}"
	}
	return d
}

func member(name, schema string, optional bool) string {
	return fmt.Sprintf(`{%s,"optional":%t,"field":%s}`, schema, optional, quoted(name))
}

func structure(name string, members ...string) string {
	return `"type":"struct","fields":[` + strings.Join(members, ",") + `],"name":` + quoted(name)
}

func envelope(schema string) string { return `{"schema":{` + schema + `,"optional":false},"payload":` }

// keySchema does not go by NotNull. That comes from a catalog which may be ahead of
// the change, and a key whose bytes differ lands in another partition.
func (d *debezium) keySchema(types []string, optional bool) string {
	var members []string
	for _, i := range d.keyParts {
		members = append(members, member(d.fields[i].Name, types[i], optional))
	}
	return envelope(structure(d.name+".Key", members...))
}

func (d *debezium) rowSchema(indexes []int) string {
	var members []string
	for _, i := range indexes {
		members = append(members, d.schemas[i])
	}
	return structure(d.name+".Value", members...)
}

var (
	words, long = plain("string"), plain("int64")
	times       = strings.Join([]string{member("ts_us", long, true), member("ts_ns", long, true)}, ",")

	sourceSchema = structure("io.debezium.connector.postgresql.Source",
		member("version", words, false), member("connector", words, false), member("name", words, false), member("ts_ms", long, false), times,
		member("snapshot", words, true), member("db", words, false), member("sequence", words, true), member("schema", words, false), member("table", words, false),
		member("txId", long, true), member("lsn", long, true), member("xmin", long, true), member("position", words, true))
	transactionSchema = structure("event.block", member("id", words, false), member("total_order", long, false), member("data_collection_order", long, false))
)

// valueSchema returns what precedes the payload of a change whose new row has the given fields.
func (d *debezium) valueSchema(after []int) string {
	return envelope(structure(d.name+".Envelope",
		member("before", d.rowSchema(d.all), true), member("after", d.rowSchema(after), true), member("source", sourceSchema, false),
		member("transaction", transactionSchema, true), member("op", words, false), member("ts_ms", long, true), times) + `,"version":2`)
}

// startFor keeps a value that is not known, and has no placeholder, out of the schema too. Kafka Connect would read it as NULL.
func (d *debezium) startFor(after []trail.Value) string {
	unknown := func(i int) bool { return isAbsent(after[i]) && d.fields[i].placeholder == "" }
	if d.valueStart == "" || len(after) == 0 || !slices.ContainsFunc(d.all, unknown) {
		return d.valueStart
	}
	return d.valueSchema(slices.DeleteFunc(slices.Clone(d.all), unknown))
}

func (d *debezium) key(b []byte, row []trail.Value) ([]byte, error) {
	start := d.keyStart
	if slices.ContainsFunc(d.keyParts, func(i int) bool { return row[i].Kind == trail.Null }) {
		start = d.nullKeyStart
	}
	b, err := d.fields.append(append(b, start...), row, d.keyParts, false)
	return append(b, d.end...), err
}

var debeziumOps = [...]byte{trail.OpInsert: 'c', trail.OpUpdate: 'u', trail.OpDelete: 'd', trail.OpTruncate: 't'}

func (d *debezium) value(b []byte, c *Change) (_ []byte, err error) {
	b = append(b, d.startFor(c.New)...)
	if b, err = d.appendRow(append(b, `{"before":`...), c.Old, false); err != nil {
		return b, err
	}
	if b, err = d.appendRow(append(b, `,"after":`...), c.New, true); err != nil {
		return b, err
	}
	b = appendTimes(append(b, d.source...), c.Commit.Time)
	b = strconv.AppendInt(append(b, `,"txId":`...), int64(c.Commit.XID), 10)
	b = strconv.AppendInt(append(b, `,"lsn":`...), int64(c.Commit.ID.LSN), 10)
	b = appendPosition(append(b, `,"position":"`...), c)
	op := debeziumOps[c.Op]
	if d.loaded && c.Op == trail.OpInsert {
		op = 'r'
	}
	b = append(append(b, `"},"transaction":null,"op":"`...), op, '"')
	return append(append(appendTimes(b, c.Now), '}'), d.end...), nil
}

func (d *debezium) appendRow(b []byte, row []trail.Value, placeholders bool) ([]byte, error) {
	if len(row) == 0 {
		return append(b, "null"...), nil
	}
	return d.fields.append(b, row, d.all, placeholders)
}

func appendTimes(b []byte, t time.Time) []byte {
	b = strconv.AppendInt(append(b, `,"ts_ms":`...), t.UnixMilli(), 10)
	b = strconv.AppendInt(append(b, `,"ts_us":`...), t.UnixMicro(), 10)
	return strconv.AppendInt(append(b, `,"ts_ns":`...), t.UnixNano(), 10)
}
