package message

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// connectType is a column's type as Debezium gives it by default.
type connectType struct {
	// schema is the members of its JSON object that do not depend on the column.
	schema      string
	convert     converter
	placeholder string
}

// unavailable is what Debezium sends for a large value that an update has left as it was.
const unavailable = "__debezium_unavailable_value"

func plain(literal string) string { return `"type":"` + literal + `"` }

func named(literal, name string) string {
	return plain(literal) + `,"name":"io.debezium.` + name + `","version":1`
}

func stringType(schema string) connectType { return connectType{schema, asString, quoted(unavailable)} }

var connectTypes = map[string]connectType{
	"boolean":          {schema: plain("boolean"), convert: asBoolean},
	"smallint":         {schema: plain("int16"), convert: asInteger},
	"integer":          {schema: plain("int32"), convert: asInteger},
	"bigint":           {schema: plain("int64"), convert: asInteger},
	"oid":              {schema: plain("int64"), convert: asInteger},
	"real":             {schema: plain("float"), convert: asNumber},
	"double precision": {schema: plain("double"), convert: asNumber},
	"bytea":            {plain("bytes"), asBytes, string(appendBase64(nil, []byte(unavailable)))},
	"json":             stringType(named("string", "data.Json")),
	"jsonb":            stringType(named("string", "data.Json")),
	"xml":              stringType(named("string", "data.Xml")),
	"uuid":             {schema: named("string", "data.Uuid"), convert: asString},
	"date":             {schema: named("int32", "time.Date"), convert: asDays},
	"point": {convert: asPoint, schema: structure("io.debezium.data.geometry.Point",
		member("x", plain("double"), false), member("y", plain("double"), false), member("wkb", plain("bytes"), true), member("srid", plain("int32"), true)) + `,"version":1`},
	"time with time zone": {schema: named("string", "time.ZonedTime"), convert: asZonedTime},
}

// connectTypeOf makes a string of a type that it does not know, where Debezium would drop the column.
func connectTypeOf(sql string, decimalStrings bool) connectType {
	if element, isArray := strings.CutSuffix(sql, "[]"); isArray && element != "box" { // boxes have semicolons between them
		return arrayOf(connectTypeOf(element, decimalStrings))
	}
	name, modifiers := baseType(sql)
	precision, err := strconv.Atoi(modifiers)
	if err != nil {
		precision = 6
	}
	switch {
	case name == "numeric" && !decimalStrings:
		return decimalType(modifiers)
	case name == "money":
		return moneyType(decimalStrings)
	case name == "bit" && modifiers == "1":
		return connectTypes["boolean"]
	case name == "bit" || name == "bit varying":
		return connectType{schema: named("bytes", "data.Bits") + `,"parameters":{"length":` + quoted(cmp.Or(modifiers, strconv.Itoa(math.MaxInt32))) + "}", convert: asBits}
	case name == "time without time zone" && precision <= 3:
		return connectType{schema: named("int32", "time.Time"), convert: asTimeOfDay(1000)}
	case name == "time without time zone":
		return connectType{schema: named("int64", "time.MicroTime"), convert: asTimeOfDay(1)}
	case name == "timestamp without time zone" && precision <= 3:
		return connectType{schema: named("int64", "time.Timestamp"), convert: asEpoch(1000)}
	case name == "timestamp without time zone":
		return connectType{schema: named("int64", "time.MicroTimestamp"), convert: asEpoch(1)}
	case name == "timestamp with time zone":
		return connectType{schema: named("string", "time.ZonedTimestamp"), convert: asZonedTimestamp(min(max(precision, 0), 6))}
	case name == "interval" || strings.HasPrefix(name, "interval "):
		return connectType{schema: named("int64", "time.MicroDuration"), convert: asDuration}
	case connectTypes[name].convert != nil:
		return connectTypes[name]
	}
	return stringType(plain("string"))
}

// decimalType holds a number as its digits without the point, and its scale: in the schema if the column has one.
func decimalType(modifiers string) connectType {
	precision, after, _ := strings.Cut(modifiers, ",")
	if scale, err := strconv.Atoi(cmp.Or(after, "0")); precision != "" && err == nil && 0 <= scale && scale <= 1000 {
		schema := fmt.Sprintf(`%s,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"%d","connect.decimal.precision":%s}`, plain("bytes"), scale, quoted(precision))
		return connectType{schema: schema, convert: func(b, text []byte) ([]byte, bool) { return appendUnscaled(b, text, scale) }}
	}
	schema := structure("io.debezium.data.VariableScaleDecimal", member("scale", plain("int32"), false), member("value", plain("bytes"), false)) + `,"version":1`
	return connectType{schema: schema, convert: func(b, text []byte) ([]byte, bool) {
		_, fraction, _ := bytes.Cut(text, []byte("."))
		b = strconv.AppendInt(append(b, `{"scale":`...), int64(len(fraction)), 10)
		b, ok := appendUnscaled(append(b, `,"value":`...), text, len(fraction))
		return append(b, '}'), ok
	}}
}

// appendUnscaled writes text × 10^scale in the fewest bytes of two's complement, as Java's BigInteger does.
func appendUnscaled(b, text []byte, scale int) ([]byte, bool) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(fraction) > scale {
		return b, false
	}
	var n big.Int
	if _, ok := n.SetString(string(whole)+string(fraction)+strings.Repeat("0", scale-len(fraction)), 10); !ok {
		return b, false
	}
	negative := n.Sign() < 0
	if negative {
		n.Not(&n)
	}
	raw := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(raw); i++ {
		raw[i] = ^raw[i]
	}
	return appendBase64(b, raw), true
}

var moneySigns = strings.NewReplacer("$", "", ",", "")

// moneyType reads the form that the C locale gives.
func moneyType(decimalStrings bool) connectType {
	number := connectTypeOf("numeric(19,2)", decimalStrings)
	return connectType{schema: number.schema, convert: func(b, text []byte) ([]byte, bool) {
		return number.convert(b, []byte(moneySigns.Replace(string(text))))
	}}
}

// asBits takes the bits for a binary number, and writes its lowest byte first.
func asBits(b, text []byte) ([]byte, bool) {
	raw := make([]byte, (len(text)+7)/8)
	for i, c := range slices.Backward(text) {
		place := len(text) - 1 - i
		raw[place/8] |= c & 1 << (place % 8)
	}
	return appendBase64(b, raw), len(bytes.Trim(text, "01")) == 0
}

func asPoint(b, text []byte) ([]byte, bool) {
	x, y, ok := bytes.Cut(bytes.Trim(text, "()"), []byte(","))
	b, _ = asNumber(append(b, `{"x":`...), x)
	b, _ = asNumber(append(b, `,"y":`...), y)
	return append(b, `,"wkb":null,"srid":null}`...), ok
}

// arrayOf has no form for several dimensions, or for bounds of an array's own.
func arrayOf(element connectType) connectType {
	array := connectType{schema: `"type":"array","items":{` + element.schema + `,"optional":true}`}
	if element.placeholder != "" {
		array.placeholder = "[" + element.placeholder + "]"
	}
	array.convert = func(b, text []byte) ([]byte, bool) {
		if len(text) < 2 || text[0] != '{' || text[1] == '{' {
			return b, false
		}
		b = append(b, '[')
		rest, ok := text[1:len(text)-1], true
		for ok && len(rest) > 0 {
			var item []byte
			if item, rest = cutElement(rest); item == nil {
				b = append(b, "null"...)
			} else {
				b, ok = element.convert(b, item)
			}
			if len(rest) > 1 {
				b = append(b, ',')
			}
			rest = rest[min(1, len(rest)):]
		}
		return append(b, ']'), ok
	}
	return array
}

// cutElement returns the first of an array's elements, which is nil for NULL, and all from the comma after it.
func cutElement(list []byte) (item, rest []byte) {
	if list[0] != '"' {
		item, _, _ = bytes.Cut(list, []byte(","))
		if rest = list[len(item):]; string(item) == "NULL" {
			item = nil
		}
		return item, rest
	}
	item = []byte{}
	for rest = list[1:]; len(rest) > 1 && rest[0] != '"'; rest = rest[1:] {
		if rest[0] == '\\' {
			rest = rest[1:]
		}
		item = append(item, rest[0])
	}
	return item, rest[min(1, len(rest)):]
}
