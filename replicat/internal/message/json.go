package message

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/trail"
)

// converter appends a value, given in PostgreSQL's text form, as JSON. It reports whether it could.
type converter func(b, text []byte) ([]byte, bool)

// field is a column as a member of a JSON object.
type field struct {
	trail.Column
	label   string // its quoted name, and a colon
	convert converter
	// placeholder, if there is one, stands for a new value that is not known.
	placeholder string
}

func newField(c trail.Column, convert converter) field {
	return field{Column: c, label: quoted(c.Name) + ":", convert: convert}
}

// object writes rows as JSON objects.
type object []field

// all returns the indexes of all fields.
func (o object) all() (indexes []int) {
	for i := range o {
		indexes = append(indexes, i)
	}
	return indexes
}

// append leaves out the absent values that get no placeholder.
func (o object) append(b []byte, row []trail.Value, indexes []int, placeholders bool) ([]byte, error) {
	b = append(b, '{')
	start := len(b)
	for _, i := range indexes {
		f, v, ok := &o[i], row[i], true
		if isAbsent(v) && (!placeholders || f.placeholder == "") {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		switch b = append(b, f.label...); v.Kind {
		case trail.Absent:
			b = append(b, f.placeholder...)
		case trail.Null:
			b = append(b, "null"...)
		default:
			b, ok = f.convert(b, v.Text)
		}
		if !ok {
			return b, f.refusal(v.Text)
		}
	}
	return append(b, '}'), nil
}

func (f *field) refusal(text []byte) error {
	advice := fmt.Sprintf("send the column as text, with COLMAP (USEDEFAULTS, %[1]s = @STRCAT (%[1]s, ''))", `"`+strings.ReplaceAll(f.Name, `"`, `""`)+`"`)
	if strings.HasPrefix(f.Type, "numeric") {
		advice = "use FORMAT DEBEZIUM, DECIMALSTRINGS, or " + advice
	}
	return fmt.Errorf("the format has no form for the value %.60q of type %s: %s", text, f.Type, advice)
}

func quoted(text string) string {
	b, _ := asString(nil, []byte(text))
	return string(b)
}

func asString(b, text []byte) ([]byte, bool) {
	b = append(b, '"')
	start := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		b, start = append(b, text[start:i]...), i+1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			b = append(b, '\\', `"\nrt`[short])
		} else {
			b = hex.AppendEncode(append(b, `\u00`...), text[i:i+1])
		}
	}
	return append(append(b, text[start:]...), '"'), true
}

func asInteger(b, text []byte) ([]byte, bool) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	return strconv.AppendInt(b, n, 10), err == nil
}

// asNumber keeps all digits. NaN and the infinities, which JSON lacks, become strings.
func asNumber(b, text []byte) ([]byte, bool) {
	if len(text) > 0 && (text[0] == '-' || isDigit(text[0])) && isDigit(text[len(text)-1]) && json.Valid(text) {
		return append(b, text...), true
	}
	return asString(b, text)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func asBoolean(b, text []byte) ([]byte, bool) {
	truth, err := strconv.ParseBool(string(text))
	return strconv.AppendBool(b, truth), err == nil
}

func asBytes(b, text []byte) ([]byte, bool) {
	if len(text) < 2 || string(text[:2]) != `\x` {
		return b, false
	}
	raw, err := hex.AppendDecode(nil, text[2:])
	return appendBase64(b, raw), err == nil
}

func appendBase64(b, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), raw), '"')
}
