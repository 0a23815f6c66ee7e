package binrows

import (
	"context"
	"math"
	"strconv"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/internal/mysql"
)

// decode takes one value off the cursor, whatever it then finds wrong with it.
func (c *column) decode(ctx context.Context, to []byte, in *cursor) ([]byte, error) {
	switch c.kind {
	case wire.MYSQL_TYPE_TINY:
		return c.integer(to, in, 1), nil
	case wire.MYSQL_TYPE_SHORT:
		return c.integer(to, in, 2), nil
	case wire.MYSQL_TYPE_INT24:
		return c.integer(to, in, 3), nil
	case wire.MYSQL_TYPE_LONG:
		return c.integer(to, in, 4), nil
	case wire.MYSQL_TYPE_LONGLONG:
		return c.integer(to, in, 8), nil
	case wire.MYSQL_TYPE_NEWDECIMAL:
		return appendDecimal(to, in, c.size, c.scale), nil
	case wire.MYSQL_TYPE_FLOAT:
		return c.Float(to, float64(math.Float32frombits(uint32(in.little(4))))), nil
	case wire.MYSQL_TYPE_DOUBLE:
		return c.Float(to, math.Float64frombits(in.little(8))), nil
	case wire.MYSQL_TYPE_BIT:
		return mysql.AppendBits(to, in.big((c.size+7)/8), c.size), nil
	case wire.MYSQL_TYPE_YEAR:
		year := in.little(1)
		return strconv.AppendUint(to, year+1900*min(year, 1), 10), nil
	case wire.MYSQL_TYPE_DATE:
		n := int(in.little(3))
		return c.Date(to, mysql.Moment{Year: n >> 9, Month: n >> 5 & 15, Day: n & 31})
	case wire.MYSQL_TYPE_DATETIME2:
		return c.Date(to, unpackDateTime(packed(in, 5, c.scale)))
	case wire.MYSQL_TYPE_TIME2:
		return unpackTime(packed(in, 3, c.scale)).AppendTime(to), nil
	case wire.MYSQL_TYPE_TIMESTAMP2:
		size := (c.scale + 1) / 2
		return c.Timestamp(to, int64(in.big(4)), int(in.big(size))*microsOf[size])
	case wire.MYSQL_TYPE_ENUM:
		return c.Label(to, in.little(c.size))
	case wire.MYSQL_TYPE_SET:
		return c.Members(to, in.little(c.size))
	case wire.MYSQL_TYPE_JSON:
		longer, ok := appendDocument(to, in.prefixed(c.size))
		in.bad = in.bad || !ok
		return c.JSON(longer, len(to))
	}
	if c.Kind == mysql.Texts {
		return c.Text(ctx, to, in.prefixed(c.size))
	}
	return mysql.AppendBytes(to, in.prefixed(c.size), c.Padded()), nil
}

func (c *column) integer(to []byte, in *cursor, size int) []byte {
	n, unused := in.little(size), 64-8*size
	if c.Unsigned {
		return strconv.AppendUint(to, n, 10)
	}
	return strconv.AppendInt(to, int64(n<<unused)>>unused, 10)
}

// microsOf is the unit of a fraction of a second, by its size.
var microsOf = [...]int{0, 10_000, 100, 1}

// packed reads a time as the server has it in memory: the fields above 24 bits of microseconds, negated as a whole.
// It is stored big-endian with a bias, and with a shorter fraction.
func packed(in *cursor, size, scale int) int64 {
	extra := (scale + 1) / 2
	n, sign := int64(in.big(size+extra)-1<<(8*(size+extra)-1)), int64(1)
	if n < 0 {
		n, sign = -n, -1
	}
	return sign * (n>>(8*extra)<<24 | n&(1<<(8*extra)-1)*int64(microsOf[extra]))
}

func unpackTime(n int64) (m mysql.Moment) {
	if m.Negative = n < 0; m.Negative {
		n = -n
	}
	m.Hour, m.Minute, m.Second, m.Micro = int(n>>36&1023), int(n>>30&63), int(n>>24&63), int(n&(1<<24-1))
	return m
}

func unpackDateTime(n int64) mysql.Moment {
	n = max(n, 0)
	m, months := unpackTime(n&(1<<41-1)), int(n>>46)
	m.Year, m.Month, m.Day = months/13, months%13, int(n>>41&31)
	return m
}

// appendDecimal reads groups of nine digits, big-endian, with the short ones outermost. The
// first bit is set for a positive number, and a negative one has all its bits inverted.
func appendDecimal(to []byte, in *cursor, digits, scale int) []byte {
	if len(in.rest) == 0 || scale > digits {
		in.bad = true
		return to
	}
	negative, first := in.rest[0]&0x80 == 0, true
	group := func(digits int) int {
		size := [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}[digits]
		n := in.big(size)
		if first && size > 0 {
			n, first = n^0x80<<(8*size-8), false
		}
		if negative {
			n ^= 1<<(8*size) - 1
		}
		return int(n)
	}
	if negative {
		to = append(to, '-')
	}
	start := len(to)
	for left, width := digits-scale, (digits-scale)%9; left > 0; left, width = left-width, 9 {
		if n := group(width); len(to) > start {
			to = mysql.AppendDigits(to, n, width)
		} else if n != 0 {
			to = strconv.AppendInt(to, int64(n), 10)
		}
	}
	if len(to) == start {
		to = append(to, '0')
	}
	if scale > 0 {
		to = append(to, '.')
	}
	for ; scale > 0; scale -= 9 {
		to = mysql.AppendDigits(to, group(min(scale, 9)), min(scale, 9))
	}
	return to
}
