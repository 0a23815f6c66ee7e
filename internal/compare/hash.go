package compare

import (
	"fmt"
	"strings"
)

// hasher writes the SQL for a 64-bit hash of some columns.
//
// Printing a value costs several times as much as hashing it, so the common types are hashed as
// they are stored. The server's own hash function for a type serves only where it reads all of the
// value: that of numeric ignores the sign, and those of bigint and timestamp fold 64 bits into 32.
type hasher struct {
	// seed differs from run to run, so a collision does not hide the same difference twice.
	seed int64
	// portable is set if the servers' native hashes differ.
	portable bool
}

// family is a set of types in which equal values have the same text and the same hash.
type family string

const (
	integers family = "bigint"
	texts    family = "text"
	padded   family = "bpchar"
)

func familyOf(unbounded string) family {
	switch unbounded {
	case "smallint", "integer":
		return integers
	case "character varying":
		return texts
	}
	return family(unbounded)
}

// natives are formats of a value and a seed.
var natives = map[family]string{
	integers:  "hashint4extended(0, %s::bigint # %d)",
	texts:     `hashtextextended(%s::text COLLATE "C", %d)`,
	padded:    `hashtextextended(%s::text COLLATE "C", %d)`,
	"boolean": "hashint4extended(%s::boolean::integer, %d)",
	"uuid":    "uuid_hash_extended(%s, %d)",
}

// senders are formats that give a value's binary form. A NaN has many, and its text keeps none of them.
var senders = map[family]string{
	"numeric": "numeric_send(%s)", "date": "date_send(%s)", "bytea": "byteasend(%s)",
	"timestamp with time zone": "timestamptz_send(%s)", "timestamp without time zone": "timestamp_send(%s)",
	"real":             "float4send(CASE WHEN %s = 'NaN'::real THEN 'NaN' ELSE %[1]s END)",
	"double precision": "float8send(CASE WHEN %s = 'NaN'::float8 THEN 'NaN' ELSE %[1]s END)",
}

// of hashes the columns of a relation called r.
func (h hasher) of(columns []*column) string {
	row := func(columns []*column) string {
		return "ROW(" + join(columns, ", ", func(_ int, c *column) string { return c.text() }) + ")::text"
	}
	if h.portable {
		return fmt.Sprintf("('x' || encode(substr(sha256(convert_to(%s || '%d', 'UTF8')), 1, 8), 'hex'))::bit(64)::bigint", row(columns), h.seed)
	}
	var terms, sent []string
	var printed []*column
	for i, c := range columns {
		// Multiplied, the seeds differ in too many bits for one column's value to stand in for another's.
		seed := int64(uint64(h.seed+int64(i)) * 0x9E3779B97F4A7C15 >> 1)
		switch {
		case natives[c.family] != "":
			terms = append(terms, fmt.Sprintf("coalesce(%s, %d)", fmt.Sprintf(natives[c.family], c.ref(), seed), seed))
		case senders[c.family] != "":
			sent = append(sent, fmt.Sprintf(senders[c.family], c.ref()))
		default:
			printed = append(printed, c)
		}
	}
	if len(sent) > 0 {
		terms = append(terms, fmt.Sprintf("hash_array_extended(ARRAY[%s], %d)", strings.Join(sent, ", "), h.seed))
	}
	if len(printed) > 0 || len(columns) == 0 {
		terms = append(terms, fmt.Sprintf(natives[texts], row(printed), h.seed))
	}
	// Without this last mixing, a sum would not tell which row has which of a column's values.
	return "hashint4extended(0, " + strings.Join(terms, " # ") + ")"
}
