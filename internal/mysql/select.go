package mysql

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/trail"
)

// selected is the expression that gives a column's exact value. A FLOAT is printed with only six digits, and a TIMESTAMP's local time may be ambiguous.
func (c Column) selected() string {
	switch name := Identifier(c.Name); {
	case c.Family() == Floats:
		return name + " * 1e0"
	case c.Base == "timestamp":
		return "UNIX_TIMESTAMP(" + name + ")"
	default:
		return name
	}
}

// SelectList has NULL in the place of each column that is not to be read.
func (t *Table) SelectList(reads func(column string) bool) string {
	list := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		if list[i] = "NULL"; reads(c.Name) {
			list[i] = c.selected()
		}
	}
	return strings.Join(list, ", ")
}

// Read runs a query that has a table's SelectList, and hands over each row in the
// trail's forms. A row comes with the first Unfit among its values, which then stand as they can be shown.
func (c *Conn) Read(ctx context.Context, v *Values, t *Table, sql string, take func(row [][]byte, fault error) error) error {
	forms, ends, text := v.Forms(t), make([]int, len(t.Columns)), make([]byte, 0, 1024)
	_, err := c.Each(ctx, sql, func(row [][]byte) (fault error) {
		text = text[:0]
		for i, raw := range row {
			if raw != nil {
				longer, err := forms[i].printed(ctx, text, raw)
				switch _, unfit := errors.AsType[*Unfit](err); {
				case err == nil:
					text = longer
				case unfit:
					text, fault = append(text, strings.Trim(strconv.Quote(string(raw)), `"`)...), cmp.Or(fault, err)
				case errors.Is(err, ErrNull):
					row[i] = nil
				default:
					return err
				}
			}
			ends[i] = len(text)
		}
		for i, start := 0, 0; i < len(row); i, start = i+1, ends[i] {
			if row[i] != nil {
				row[i] = text[start:ends[i]]
			}
		}
		return take(row, fault)
	})
	return err
}

// printed takes a value as a query's result has it.
func (f *Form) printed(ctx context.Context, to, raw []byte) ([]byte, error) {
	switch f.Kind {
	case Integers, Decimals, Years:
		for len(raw) > 1 && raw[0] == '0' && raw[1] != '.' { // ZEROFILL
			raw = raw[1:]
		}
		return append(to, raw...), nil
	case Floats:
		n, err := strconv.ParseFloat(string(raw), 64)
		return f.Float(to, n), err
	case Bits:
		var bits uint64
		for _, b := range raw {
			bits = bits<<8 | uint64(b)
		}
		return AppendBits(to, bits, f.Length), nil
	case Bytes:
		return AppendBytes(to, raw, 0), nil
	case JSONs:
		if len(raw) == 0 {
			raw = []byte("null")
		}
		return f.JSON(append(to, raw...), len(to))
	case Dates, DateTimes, Times:
		return f.printedTime(to, raw)
	}
	return f.Text(ctx, to, raw)
}

func (f *Form) printedTime(to, raw []byte) ([]byte, error) {
	whole, fraction, _ := bytes.Cut(raw, []byte("."))
	var n [6]int
	i, micro := 0, 0
	for _, c := range bytes.TrimPrefix(whole, []byte("-")) {
		if '0' <= c && c <= '9' {
			n[i] = n[i]*10 + int(c-'0')
		} else {
			i = min(i+1, len(n)-1)
		}
	}
	for i := range 6 {
		if micro *= 10; i < len(fraction) {
			micro += int(fraction[i] - '0')
		}
	}
	switch {
	case f.Base == "timestamp":
		return f.Timestamp(to, int64(n[0]), micro)
	case f.Kind == Times:
		return Moment{Negative: bytes.HasPrefix(whole, []byte("-")), Hour: n[0], Minute: n[1], Second: n[2], Micro: micro}.AppendTime(to), nil
	}
	return f.Date(to, Moment{Year: n[0], Month: n[1], Day: n[2], Hour: n[3], Minute: n[4], Second: n[5], Micro: micro})
}

var baseOfField = map[byte]string{
	wire.MYSQL_TYPE_TINY: "tinyint", wire.MYSQL_TYPE_SHORT: "smallint", wire.MYSQL_TYPE_INT24: "mediumint", wire.MYSQL_TYPE_LONG: "int", wire.MYSQL_TYPE_LONGLONG: "bigint",
	wire.MYSQL_TYPE_NEWDECIMAL: "decimal", wire.MYSQL_TYPE_FLOAT: "float", wire.MYSQL_TYPE_DOUBLE: "double", wire.MYSQL_TYPE_BIT: "bit", wire.MYSQL_TYPE_YEAR: "year",
	wire.MYSQL_TYPE_DATE: "date", wire.MYSQL_TYPE_DATETIME: "datetime", wire.MYSQL_TYPE_TIMESTAMP: "timestamp", wire.MYSQL_TYPE_TIME: "time", wire.MYSQL_TYPE_JSON: "json",
	wire.MYSQL_TYPE_NULL: "longtext",
}

// Describe returns a table that has the columns of what follows FROM.
func (c *Conn) Describe(ctx context.Context, name trail.Name, from string) (*Table, error) {
	fields, err := c.Each(ctx, "SELECT * FROM "+from+" LIMIT 0", func([][]byte) error { return nil })
	t := &Table{Name: name}
	for i := 0; i < len(fields) && err == nil; i++ {
		f := fields[i]
		typ := Type{Base: baseOfField[f.Type], Length: int(f.ColumnLength), Scale: min(int(f.Decimal), 6), Unsigned: f.Flag&wire.UNSIGNED_FLAG != 0, Charset: "utf8mb4"}
		const binary = 63
		switch {
		case typ.Base == "decimal":
			typ.Length, typ.Scale = 65+int(f.Decimal), int(f.Decimal)
		case typ.Family() == Floats:
			typ.Length, typ.Scale = 0, 0
		case typ.Base == "" && f.Charset == binary:
			typ.Base = "longblob"
		case typ.Base == "":
			var row []string
			if row, err = c.Row(ctx, fmt.Sprintf("SELECT CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID = %d", f.Charset)); err == nil {
				typ.Base, typ.Charset = "longtext", Charset(row[0])
			}
		}
		t.Columns = append(t.Columns, Column{ID: uint32(i + 1), Name: string(f.Name), Type: typ.Plain()})
	}
	return t, err
}
