// Package binrows decodes the rows in a binlog into the trail's values. The log has each column's
// storage type and no more, so the rest comes from a schema history. It allocates nothing for a row.
package binrows

import (
	"fmt"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// ID is the number by which a Table_map or rows event names its table.
func ID(event []byte) uint64 { return (&cursor{rest: event}).little(6) }

// Map is a Table_map event.
type Map struct {
	Name    trail.Name
	columns []stored
}

// stored is how a column's values are laid out.
type stored struct {
	kind byte
	// size is a length, or the width of one, and scale counts the digits after the point.
	size, scale int
}

// ReadMap keeps nothing of the event.
func ReadMap(event []byte) (m Map, err error) {
	c := &cursor{rest: event}
	c.take(8)
	m.Name.Schema = string(c.prefixed(1))
	c.take(1)
	m.Name.Table = string(c.prefixed(1))
	c.take(1)
	kinds := c.take(c.length())
	meta := &cursor{rest: c.take(c.length())}
	for _, kind := range kinds {
		m.columns = append(m.columns, readStored(kind, meta))
	}
	c.bad = c.bad || meta.bad
	return m, c.err()
}

// typedArray is the hidden column of a multi-valued index.
const typedArray = 20

func readStored(kind byte, meta *cursor) stored {
	s := stored{kind: kind}
	switch kind {
	case wire.MYSQL_TYPE_FLOAT, wire.MYSQL_TYPE_DOUBLE, wire.MYSQL_TYPE_BLOB, wire.MYSQL_TYPE_GEOMETRY, wire.MYSQL_TYPE_JSON, wire.MYSQL_TYPE_VECTOR:
		s.size = int(meta.little(1))
	case wire.MYSQL_TYPE_TIMESTAMP2, wire.MYSQL_TYPE_DATETIME2, wire.MYSQL_TYPE_TIME2:
		s.scale = int(meta.little(1))
	case wire.MYSQL_TYPE_NEWDECIMAL:
		s.size, s.scale = int(meta.little(1)), int(meta.little(1))
	case wire.MYSQL_TYPE_BIT:
		s.size = int(meta.little(1) + 8*meta.little(1))
	case wire.MYSQL_TYPE_VARCHAR:
		s.size = widthOfLength(meta.little(2))
	case wire.MYSQL_TYPE_STRING: // two bits of the real type hold the top of a long CHAR's length
		first, second := meta.little(1), meta.little(1)
		if s.kind, s.size = byte(first|0x30), int(second); s.kind == wire.MYSQL_TYPE_STRING {
			s.size = widthOfLength(second | (first&0x30^0x30)<<4)
		}
	case typedArray:
		element := byte(meta.little(1))
		meta.take(map[byte]int{wire.MYSQL_TYPE_VARCHAR: 3, wire.MYSQL_TYPE_NEWDECIMAL: 2, wire.MYSQL_TYPE_TIME2: 1, wire.MYSQL_TYPE_DATETIME2: 1, wire.MYSQL_TYPE_TIMESTAMP2: 1}[element])
		s = stored{kind: wire.MYSQL_TYPE_JSON, size: 4}
	}
	meta.bad = meta.bad || s.scale > 6 && s.kind != wire.MYSQL_TYPE_NEWDECIMAL || s.scale > s.size && s.kind == wire.MYSQL_TYPE_NEWDECIMAL
	return s
}

func widthOfLength(longest uint64) int {
	if longest > 255 {
		return 2
	}
	return 1
}

// plainest has the type that stands for each kind in a column that is only to be passed over.
var plainest = map[byte]string{
	wire.MYSQL_TYPE_TINY: "tinyint", wire.MYSQL_TYPE_SHORT: "smallint", wire.MYSQL_TYPE_INT24: "mediumint", wire.MYSQL_TYPE_LONG: "int", wire.MYSQL_TYPE_LONGLONG: "bigint",
	wire.MYSQL_TYPE_NEWDECIMAL: "decimal", wire.MYSQL_TYPE_FLOAT: "float", wire.MYSQL_TYPE_DOUBLE: "double", wire.MYSQL_TYPE_BIT: "bit", wire.MYSQL_TYPE_YEAR: "year",
	wire.MYSQL_TYPE_DATE: "date", wire.MYSQL_TYPE_DATETIME2: "datetime", wire.MYSQL_TYPE_TIMESTAMP2: "timestamp", wire.MYSQL_TYPE_TIME2: "time",
	wire.MYSQL_TYPE_ENUM: "enum", wire.MYSQL_TYPE_SET: "set", wire.MYSQL_TYPE_JSON: "json", wire.MYSQL_TYPE_GEOMETRY: "geometry", wire.MYSQL_TYPE_VECTOR: "vector",
	wire.MYSQL_TYPE_STRING: "blob", wire.MYSQL_TYPE_VARCHAR: "blob", wire.MYSQL_TYPE_BLOB: "blob",
}

// suits is all that the log lets one check.
func (s stored) suits(c mysql.Column) bool {
	switch base := plainest[s.kind]; base {
	case "blob":
		return c.Family() == mysql.Texts || c.Family() == mysql.Bytes
	case "decimal":
		return c.Base == base && c.Length == s.size && c.Scale == s.scale
	case "bit":
		return c.Base == base && c.Length == s.size
	default:
		return c.Base == base
	}
}

// Table decodes the rows that follow a Map.
type Table struct {
	Layout  *trail.Table
	columns []column
}

type column struct {
	stored
	mysql.Form
}

// Bind refuses a definition that the log contradicts. The columns that the server keeps for indexes on expressions come last.
func (m Map) Bind(t *mysql.Table, layout *trail.Table, values *mysql.Values) (*Table, error) {
	whole, most := t.Clone(), len(t.Columns)
	for _, x := range t.Indexes {
		for _, name := range x.Columns {
			if name == "" {
				most++
			}
		}
	}
	if len(m.columns) < len(t.Columns) || len(m.columns) > most {
		return nil, fmt.Errorf("its rows have %d columns, and the schema history has %d; it may have been altered with sql_log_bin off", len(m.columns), len(t.Columns))
	}
	for i, s := range m.columns {
		switch {
		case plainest[s.kind] == "":
			return nil, fmt.Errorf("its column number %d is stored as type %d, which may be a form from before MySQL 5.6: rebuild the table with ALTER TABLE ... FORCE", i+1, s.kind)
		case i >= len(t.Columns):
			whole.Columns = append(whole.Columns, mysql.Column{Type: mysql.Type{Base: plainest[s.kind]}})
		case !s.suits(t.Columns[i]):
			return nil, fmt.Errorf("its column %s is not stored as the %s that the schema history has; it may have been altered with sql_log_bin off", t.Columns[i].Name, t.Columns[i].Base)
		}
	}
	table := &Table{Layout: layout}
	for i, form := range values.Forms(whole) {
		table.columns = append(table.columns, column{m.columns[i], form})
	}
	return table, nil
}
