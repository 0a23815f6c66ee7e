package mysql

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Type is a column's.
type Type struct {
	// Base is its name in the server's catalog, such as mediumint.
	Base string `json:"type"`
	// Length counts characters, bytes, bits or digits, and Scale the digits after the point.
	Length   int    `json:"length,omitempty"`
	Scale    int    `json:"scale,omitempty"`
	Unsigned bool   `json:"unsigned,omitempty"`
	Charset  string `json:"charset,omitempty"`
	// Labels are an ENUM's or a SET's, in UTF-8.
	Labels []string `json:"labels,omitempty"`
}

// Family is types whose values take the same form.
type Family uint8

// Zero is for a type that is not known.
const (
	Integers Family = iota + 1
	Decimals
	Floats
	Bits
	Years
	Dates
	DateTimes
	Times
	Texts
	Bytes
	Enums
	Sets
	JSONs
)

// types is the type table. A size is an integer's or a float's in bytes, or the width of a long value's length.
var types = map[string]struct {
	family             Family
	size               int
	postgres, unsigned string
}{
	"tinyint": {Integers, 1, "smallint", "smallint"}, "smallint": {Integers, 2, "smallint", "integer"}, "mediumint": {Integers, 3, "integer", "integer"},
	"int": {Integers, 4, "integer", "bigint"}, "bigint": {Integers, 8, "bigint", "numeric(20,0)"},
	"decimal": {Decimals, 0, "numeric(%[1]d,%[2]d)", ""}, "float": {Floats, 4, "real", ""}, "double": {Floats, 8, "double precision", ""},
	"bit": {Bits, 0, "bit(%[1]d)", ""}, "year": {Years, 0, "smallint", ""}, "date": {Dates, 0, "date", ""}, "time": {Times, 0, "interval", ""},
	"datetime": {DateTimes, 0, "timestamp(%[2]d) without time zone", ""}, "timestamp": {DateTimes, 0, "timestamp(%[2]d) with time zone", ""},
	"char": {Texts, 0, "character varying(%[1]d)", ""}, "varchar": {Texts, 0, "character varying(%[1]d)", ""},
	"tinytext": {Texts, 1, "text", ""}, "text": {Texts, 2, "text", ""}, "mediumtext": {Texts, 3, "text", ""}, "longtext": {Texts, 4, "text", ""},
	"binary": {Bytes, 0, "bytea", ""}, "varbinary": {Bytes, 0, "bytea", ""}, "geometry": {Bytes, 4, "bytea", ""}, "vector": {Bytes, 4, "bytea", ""},
	"tinyblob": {Bytes, 1, "bytea", ""}, "blob": {Bytes, 2, "bytea", ""}, "mediumblob": {Bytes, 3, "bytea", ""}, "longblob": {Bytes, 4, "bytea", ""},
	"enum": {Enums, 0, "text", ""}, "set": {Sets, 0, "text", ""}, "json": {JSONs, 4, "jsonb", ""},
}

// Shapes are the names that stand for geometry.
var Shapes = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection"}

// Family is zero if the type is not known.
func (t Type) Family() Family { return types[t.Base].family }

// Size is as the type table has it.
func (t Type) Size() int { return types[t.Base].size }

// Postgres is the type that holds all its values.
func (t Type) Postgres() string {
	switch e := types[t.Base]; {
	case t.Unsigned && e.unsigned != "":
		return e.unsigned
	case e.family == Texts && t.Length == 0:
		return "text"
	case strings.Contains(e.postgres, "%"):
		return fmt.Sprintf(e.postgres, t.Length, t.Scale)
	default:
		return e.postgres
	}
}

// Charset returns the character set of a collation, or the one name that is used here for a character set.
func Charset(name string) string {
	if name, _, _ = strings.Cut(strings.ToLower(name), "_"); name == "utf8" {
		return "utf8mb3"
	}
	return name
}

var (
	typeSyntax = regexp.MustCompile(`(?s)^(\w+)(?:\((.*)\))?((?: unsigned| zerofill| /\*.*\*/)*)$`)
	labelText  = regexp.MustCompile(`'((?:[^']|'')*)'`)
	unescape   = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")
)

// ParseType reads a COLUMN_TYPE.
func ParseType(text, charset string) (t Type, known bool) {
	m := typeSyntax.FindStringSubmatch(text)
	if m == nil {
		return t, false
	}
	if t = (Type{Base: strings.ToLower(m[1]), Unsigned: strings.Contains(m[3], "unsigned"), Charset: charset}); slices.Contains(Shapes, t.Base) {
		t.Base = "geometry"
	}
	if charset == "" && (t.Family() == Enums || t.Family() == Sets) { // the catalog has NULL for it
		t.Charset = "binary"
	}
	for _, label := range labelText.FindAllStringSubmatch(m[2], -1) {
		t.Labels = append(t.Labels, unescape.Replace(label[1]))
	}
	length, scale, _ := strings.Cut(m[2], ",")
	t.Length, _ = strconv.Atoi(length) // either may be absent
	if t.Scale, _ = strconv.Atoi(scale); t.Family() == DateTimes || t.Family() == Times {
		t.Scale = t.Length
	}
	return t.Plain(), t.Family() != 0
}

// Plain leaves out what does not bear on values, such as a display width.
func (t Type) Plain() Type {
	plain := Type{Base: t.Base}
	switch t.Family() {
	case Integers:
		plain.Unsigned = t.Unsigned
	case Decimals, Floats:
		plain.Length, plain.Scale = t.Length, t.Scale
	case DateTimes, Times:
		plain.Scale = t.Scale
	case Enums, Sets:
		plain.Labels, plain.Charset = t.Labels, t.Charset
	case Texts:
		plain.Charset = t.Charset
		fallthrough
	case Bytes, Bits:
		if t.Size() == 0 {
			plain.Length = t.Length
		}
	}
	return plain
}

var numberSyntax = regexp.MustCompile(`^[-+]?\d{1,70}(?:\.\d{1,40})?$`)

// Constant returns the default that a literal gives a column. It is Opaque wherever the server might round, cut or reinterpret it.
func (t Type) Constant(literal string, isNumber bool) Default {
	if text, exact := t.constant(literal, isNumber); exact && !strings.Contains(text, "\x00") {
		return Default{Constant, text}
	}
	return Default{Kind: Opaque}
}

func (t Type) constant(literal string, isNumber bool) (text string, exact bool) {
	var number *big.Rat
	if numberSyntax.MatchString(literal) {
		number, _ = new(big.Rat).SetString(literal)
	}
	switch family := t.Family(); {
	case family == Floats:
		f, err := strconv.ParseFloat(literal, 64)
		return string(AppendFloat(nil, f, t.Size())), err == nil && number != nil && (t.Length == 0 || f == 0)
	case (family == Integers || family == Decimals) && number != nil:
		digits, _ := number.FloatPrec()
		return number.FloatString(t.Scale), digits <= t.Scale
	case family == Bits && isNumber && number != nil:
		return string(AppendBits(nil, number.Num().Uint64(), t.Length)), number.IsInt()
	case family == Years:
		return literal, len(literal) == 4 && number != nil && literal >= "1901"
	case isNumber:
		return literal, family == Texts && number != nil && number.IsInt() && literal == number.RatString()
	case t.Base == "char":
		return strings.TrimRight(literal, " "), true
	case family == Texts:
		return literal, t.Length == 0 || len([]rune(literal)) <= t.Length
	case family == Enums:
		return literal, slices.Contains(t.Labels, literal)
	case family == Sets:
		return literal, literal == "" || slices.Contains(t.Labels, literal)
	case family == Bytes:
		return string(AppendBytes(nil, []byte(literal), t.Padded())), t.Base != "geometry" && t.Base != "vector"
	}
	return t.temporalConstant(literal)
}

// temporalConstant leaves out TIMESTAMP, which depends on the zone of the session that stated it.
func (t Type) temporalConstant(literal string) (text string, exact bool) {
	layout := cmp.Or(map[string]string{"date": time.DateOnly, "datetime": time.DateTime, "time": time.TimeOnly}[t.Base], "none")
	at, err := time.Parse(layout, literal)
	if err != nil && t.Base == "datetime" {
		at, err = time.Parse(time.DateOnly, literal)
	}
	return at.Format(layout), err == nil && at.Nanosecond() == 0 && (at.Year() > 0 || t.Base == "time")
}

// Padded is the length that the server fills a value up to with zeros.
func (t Type) Padded() int {
	if t.Base == "binary" {
		return t.Length
	}
	return 0
}

// Implicit is what existing rows get in a new column that is NOT NULL and has no default.
func (t Type) Implicit() Default {
	switch t.Family() {
	case Integers, Decimals, Floats, Bits:
		return t.Constant("0", true)
	case Years:
		return Default{Constant, "0"}
	case Times:
		return Default{Constant, "00:00:00"}
	case Enums:
		return t.Constant(t.Labels[0], false)
	}
	return t.Constant("", false)
}
