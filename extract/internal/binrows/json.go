package binrows

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/internal/mysql"
)

// The kinds of value in MySQL's binary JSON.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// document writes binary JSON so that it is the same jsonb as the server's own text.
type document struct {
	text []byte
	// room is how many bytes it may still read. Values that overlap could otherwise make a text of any size.
	room int
}

func appendDocument(to, stored []byte) (_ []byte, ok bool) {
	if len(stored) == 0 { // what a column that is NOT NULL gets for want of a value
		return append(to, "null"...), true
	}
	const deepest = 1000
	d := document{text: to, room: len(stored)}
	ok = d.value(stored[0], stored[1:], deepest)
	return d.text, ok
}

func (d *document) value(kind byte, stored []byte, depth int) (ok bool) {
	in := cursor{rest: stored}
	switch kind {
	case smallObject, largeObject, smallArray, largeArray:
		return depth > 0 && d.container(kind, stored, depth-1)
	case jsonLiteral:
		d.text = append(d.text, [...]string{"null", "true", "false"}[in.little(1)%3]...)
	case jsonInt16, jsonInt32, jsonInt64:
		size := 2 << ((kind - jsonInt16) / 2)
		d.text = strconv.AppendInt(d.text, int64(in.little(size)<<(64-8*size))>>(64-8*size), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		d.text = strconv.AppendUint(d.text, in.little(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		d.double(math.Float64frombits(in.little(8)))
	case jsonString:
		d.quote(d.counted(&in))
	case jsonOpaque:
		kind = byte(in.little(1))
		return d.opaque(kind, d.counted(&in)) && !in.bad
	default:
		return false
	}
	return !in.bad
}

func (d *document) counted(in *cursor) []byte {
	n, size := binary.Uvarint(in.rest)
	if d.room -= int(min(n, math.MaxInt32)); size <= 0 || d.room < 0 {
		in.bad = true
		return nil
	}
	in.take(size)
	return in.take(int(n))
}

// container has its count and size, then each key's offset and length, and then each value's kind and its offset or, if it fits, itself.
func (d *document) container(kind byte, stored []byte, depth int) bool {
	width, keyed, brackets := 2<<(kind&1), kind <= largeObject, "[]"
	values := cursor{rest: stored}
	count := int(values.little(width))
	values.take(width)
	keys := values
	if keyed {
		values.take(count * (width + 2))
		brackets = "{}"
	}
	if d.room -= count * (1 + width); d.room < 0 {
		return false
	}
	d.text = append(d.text, brackets[0])
	for i := 0; i < count && !values.bad; i++ {
		if i > 0 {
			d.text = append(d.text, ", "...)
		}
		at := cursor{rest: stored}
		if keyed {
			key := at
			key.take(int(keys.little(width)))
			name := key.take(int(keys.little(2)))
			d.quote(name)
			d.text, d.room = append(d.text, ": "...), d.room-len(name)
			values.bad = key.bad || d.room < 0
		}
		kind := byte(values.little(1))
		if kind >= jsonLiteral && kind <= jsonUint16 || width == 4 && (kind == jsonInt32 || kind == jsonUint32) {
			at.rest = values.take(width)
		} else {
			at.take(int(values.little(width)))
		}
		values.bad = values.bad || at.bad || !d.value(kind, at.rest, depth)
	}
	d.text = append(d.text, brackets[1])
	return !values.bad
}

// double gives a whole number the ".0" that the server does, since jsonb keeps it.
func (d *document) double(f float64) {
	if d.text = mysql.AppendFloat(d.text, f, 8); f == math.Trunc(f) && math.Abs(f) < 1e15 {
		d.text = append(d.text, ".0"...)
	}
}

func (d *document) quote(text []byte) {
	const digits = "0123456789abcdef"
	d.text = append(d.text, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			d.text = append(d.text, '\\', c)
		case c >= ' ':
			d.text = append(d.text, c)
		case c >= '\b' && c <= '\r' && c != '\v':
			d.text = append(d.text, '\\', "btn fr"[c-'\b'])
		default:
			d.text = append(d.text, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		}
	}
	d.text = append(d.text, '"')
}

// opaque is a value of one of SQL's types.
func (d *document) opaque(kind byte, stored []byte) bool {
	in := cursor{rest: stored}
	if kind == wire.MYSQL_TYPE_NEWDECIMAL {
		d.text = appendDecimal(d.text, &in, int(in.little(1)), int(in.little(1)))
		return !in.bad
	}
	clock := func(m mysql.Moment) { d.text = mysql.AppendDigits(append(m.AppendClock(d.text), '.'), m.Micro, 6) }
	d.text = append(d.text, '"')
	switch kind {
	case wire.MYSQL_TYPE_TIME:
		clock(unpackTime(int64(in.little(8))))
	case wire.MYSQL_TYPE_DATE:
		d.text = unpackDateTime(int64(in.little(8))).AppendDate(d.text)
	case wire.MYSQL_TYPE_DATETIME, wire.MYSQL_TYPE_TIMESTAMP:
		m := unpackDateTime(int64(in.little(8)))
		d.text = append(m.AppendDate(d.text), ' ')
		clock(m)
	default:
		const bytesInLine = 57
		d.text = append(strconv.AppendInt(append(d.text, "base64:type"...), int64(kind), 10), ':')
		for line := range slices.Chunk(stored, bytesInLine) {
			if d.text[len(d.text)-1] != ':' {
				d.text = append(d.text, `\n`...)
			}
			d.text = base64.StdEncoding.AppendEncode(d.text, line)
		}
	}
	d.text = append(d.text, '"')
	return !in.bad
}
