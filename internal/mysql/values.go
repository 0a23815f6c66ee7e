package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/trailgate/trailgate/trail"
)

// Values gives a value the trail's form where that takes a rule or a character set. The binlog's
// values and a query's go through the same methods, so that they cannot differ. It serves one goroutine.
type Values struct {
	Rules
	// Changed, if it is set, is told the first time that a rule changes a value of a column.
	Changed func(table trail.Name, column, how string)

	connect  func(context.Context) (*Conn, error)
	charsets map[string]*charset
	told     map[[3]string]bool
}

// Values asks the server about character sets, over a session of its own.
func (c *Conn) Values() *Values { return NewValues(c.Rules, c.Another) }

// NewValues takes the way to such a session.
func NewValues(rules Rules, connect func(context.Context) (*Conn, error)) *Values {
	return &Values{Rules: rules, connect: connect, charsets: map[string]*charset{}, told: map[[3]string]bool{}}
}

// Unfit is a value that the trail cannot hold.
type Unfit struct{ Column, Cause string }

func (u *Unfit) Error() string { return "its column " + u.Column + " " + u.Cause }

// ErrNull is returned for a value that a rule turns into NULL.
var ErrNull = errors.New("NULL")

// Form writes one column's values.
type Form struct {
	Column
	// Kind is its Family.
	Kind    Family
	values  *Values
	table   trail.Name
	charset *charset
}

// Forms returns those of a table's columns.
func (v *Values) Forms(t *Table) []Form {
	forms := make([]Form, len(t.Columns))
	for i, c := range t.Columns {
		forms[i] = Form{Column: c, Kind: c.Family(), values: v, table: t.Name, charset: v.charset(c.Charset)}
	}
	return forms
}

func (f *Form) unfit(format string, args ...any) error {
	return &Unfit{f.Name, fmt.Sprintf(format, args...)}
}

func (f *Form) changed(how string) {
	if v, key := f.values, [3]string{f.table.Schema, f.table.Table, f.Name}; v.Changed != nil && !v.told[key] {
		v.told[key] = true
		v.Changed(f.table, f.Name, how)
	}
}

// Text takes bytes in the column's character set.
func (f *Form) Text(ctx context.Context, to, raw []byte) ([]byte, error) {
	start := len(to)
	to, err := f.charset.decode(ctx, to, raw)
	if errors.Is(err, errNoCharacter) {
		return to, f.unfit("holds bytes that are no character of %s: correct the value on the source", f.Charset)
	}
	if err != nil {
		return to, err
	}
	return f.withoutNUL(to, start)
}

const holdsNUL = "holds a NUL character, which PostgreSQL cannot: add nul=strip or nul=replace to the source's address"

func (f *Form) withoutNUL(to []byte, start int) ([]byte, error) {
	if bytes.IndexByte(to[start:], 0) < 0 {
		return to, nil
	}
	instead, err := f.insteadOfNUL()
	return append(to[:start], bytes.ReplaceAll(to[start:], []byte{0}, instead)...), err
}

func (f *Form) insteadOfNUL() ([]byte, error) {
	switch f.values.NUL {
	case Strip:
		f.changed("NUL characters are left out")
		return nil, nil
	case Replace:
		f.changed("NUL characters become U+FFFD")
		return []byte("\uFFFD"), nil
	}
	return nil, f.unfit(holdsNUL)
}

// Float gives a column with a stated scale the value that the server prints, which is not always the nearest to the one that it stores.
func (f *Form) Float(to []byte, n float64) []byte {
	if f.Length > 0 {
		n, _ = strconv.ParseFloat(string(strconv.AppendFloat(make([]byte, 0, 64), n, 'f', f.Scale, 64)), 64) // it has just been printed
	}
	return AppendFloat(to, n, f.Size())
}

// Label takes an ENUM's number. Zero is the empty string that the server stores for a wrong value.
func (f *Form) Label(to []byte, n uint64) ([]byte, error) {
	switch {
	case n == 0:
		return to, nil
	case n > uint64(len(f.Labels)):
		return to, f.unfit("has the label number %d, and only %d are known", n, len(f.Labels))
	}
	return f.withoutNUL(append(to, f.Labels[n-1]...), len(to))
}

// Members takes a SET's bits.
func (f *Form) Members(to []byte, bits uint64) ([]byte, error) {
	if bits>>len(f.Labels) != 0 {
		return to, f.unfit("has more members than the %d that are known", len(f.Labels))
	}
	start := len(to)
	for i, label := range f.Labels {
		if bits>>i&1 == 0 {
			continue
		}
		if len(to) > start { // as the server does, also after an empty label
			to = append(to, ',')
		}
		to = append(to, label...)
	}
	return f.withoutNUL(to, start)
}

// JSON deals with the document that has been appended from start on.
func (f *Form) JSON(to []byte, start int) ([]byte, error) {
	const nul = `\u0000`
	if !bytes.Contains(to[start:], []byte(nul)) {
		return f.checkJSON(to, start)
	}
	text := bytes.Clone(to[start:])
	for to = to[:start]; len(text) > 0; {
		n := 1
		if bytes.HasPrefix(text, []byte(nul)) {
			instead, err := f.insteadOfNUL()
			if err != nil {
				return to, err
			}
			to, text = append(to, instead...), text[len(nul):]
			continue
		} else if text[0] == '\\' {
			n = min(2, len(text))
		}
		to, text = append(to, text[:n]...), text[n:]
	}
	return f.checkJSON(to, start)
}

func (f *Form) checkJSON(to []byte, start int) ([]byte, error) {
	if !utf8.Valid(to[start:]) {
		return to, f.unfit("holds a string that is not UTF-8: correct the value on the source")
	}
	return to, nil
}

// Date takes a DATE or a DATETIME.
func (f *Form) Date(to []byte, m Moment) ([]byte, error) {
	if !m.exists() {
		switch f.values.ZeroDates {
		case ToNull:
			f.changed("dates that do not exist become NULL")
			return to, ErrNull
		case ToMin:
			f.changed("dates that do not exist become 0001-01-01")
			m = Moment{Year: 1, Month: 1, Day: 1}
		default:
			return to, f.unfit("holds the date %s, which PostgreSQL cannot: add zero_dates=null or zero_dates=min to the source's address", m.AppendDate(nil))
		}
	}
	if to = m.AppendDate(to); f.Kind == Dates {
		return to, nil
	}
	return m.AppendTime(append(to, ' ')), nil
}

// Timestamp takes the time since 1970, where zero is the zero date.
func (f *Form) Timestamp(to []byte, seconds int64, micro int) ([]byte, error) {
	m, offset := Moment{Micro: micro}, 0
	if seconds != 0 || micro != 0 {
		t := time.Unix(seconds, 0).In(f.values.Zone)
		var month time.Month
		m.Year, month, m.Day = t.Date()
		m.Hour, m.Minute, m.Second = t.Clock()
		m.Month = int(month)
		_, offset = t.Zone()
	}
	to, err := f.Date(to, m)
	if to = append(to, '+'); offset < 0 {
		to[len(to)-1], offset = '-', -offset
	}
	to = AppendDigits(to, offset/3600, 2)
	if offset%3600 != 0 {
		to = AppendDigits(append(to, ':'), offset/60%60, 2)
	}
	if offset%60 != 0 {
		to = AppendDigits(append(to, ':'), offset%60, 2)
	}
	return to, err
}
