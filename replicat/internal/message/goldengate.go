package message

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/trailgate/trailgate/trail"
)

// These two formats follow the formatters of GoldenGate for Big Data.

var opTypes = [...]byte{trail.OpInsert: 'I', trail.OpUpdate: 'U', trail.OpDelete: 'D', trail.OpTruncate: 'T'}

// appendFacts writes a change's kind, times and position, each after its label.
func appendFacts(b []byte, c *Change, labels *[4]string) []byte {
	b = append(append(b, labels[0]...), opTypes[c.Op])
	b = c.Commit.Time.UTC().AppendFormat(append(b, labels[1]...), "2006-01-02 15:04:05.000000")
	b = c.Now.UTC().AppendFormat(append(b, labels[2]...), "2006-01-02T15:04:05.000000")
	return append(appendPosition(append(b, labels[3]...), c), '"')
}

func dotted(name trail.Name) string { return name.Schema + "." + name.Table }

type jsonFormat struct {
	fields        object
	all, keyParts []int
	labels        [4]string
	primaryKeys   string
}

func newJSON(t Table, key []int) *jsonFormat {
	f := &jsonFormat{keyParts: key, labels: [...]string{`{"table":` + quoted(dotted(t.Name)) + `,"op_type":"`, `","op_ts":"`, `","current_ts":"`, `","pos":"`}}
	for _, c := range t.Layout.Columns {
		f.fields = append(f.fields, newField(c, jsonConverter(c.Type)))
	}
	var names []string
	for _, i := range key {
		names = append(names, quoted(f.fields[i].Name))
	}
	f.all, f.primaryKeys = f.fields.all(), `,"primary_keys":[`+strings.Join(names, ",")+"]"
	return f
}

func jsonConverter(sql string) converter {
	switch name, _ := baseType(sql); name {
	case "smallint", "integer", "bigint", "oid", "numeric", "real", "double precision":
		return asNumber
	case "boolean":
		return asBoolean
	case "bytea":
		return asBytes
	}
	return asString
}

func (f *jsonFormat) key(b []byte, row []trail.Value) ([]byte, error) {
	return f.fields.append(b, row, f.keyParts, false)
}

func (f *jsonFormat) value(b []byte, c *Change) (_ []byte, err error) {
	b = append(appendFacts(b, c, &f.labels), f.primaryKeys...)
	if len(c.Old) > 0 {
		b, err = f.fields.append(append(b, `,"before":`...), c.Old, f.all, false)
	}
	if len(c.New) > 0 && err == nil {
		b, err = f.fields.append(append(b, `,"after":`...), c.New, f.all, false)
	}
	return append(b, '}'), err
}

type xmlFormat struct {
	names    []string // of the columns, escaped
	starts   []string // of their elements
	keyParts []int
	labels   [4]string
}

const xsi = `xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"`

func newXML(t Table, key []int) (_ *xmlFormat, err error) {
	escaped := func(name string) string {
		if !fitsXML([]byte(name)) {
			err = fmt.Errorf("XML cannot hold the name %q: give it another with TARGET or COLMAP, or use another FORMAT", name)
		}
		return string(appendEscaped(nil, []byte(name)))
	}
	start := fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?><operation %s table="%s" numCols="%d" type="`, xsi, escaped(dotted(t.Name)), len(t.Layout.Columns))
	f := &xmlFormat{keyParts: key, labels: [...]string{start, `" ts="`, `" current_ts="`, `" pos="`}}
	for i, c := range t.Layout.Columns {
		f.names = append(f.names, ` name="`+escaped(c.Name)+`"`)
		f.starts = append(f.starts, fmt.Sprintf(`<col%s index="%d">`, f.names[i], i))
	}
	return f, err
}

func (f *xmlFormat) key(b []byte, row []trail.Value) ([]byte, error) {
	b = append(b, "<key "+xsi+">"...)
	for _, i := range f.keyParts {
		b = appendElement(b, "col", f.names[i], row, i)
	}
	return append(b, "</key>"...), nil
}

func (f *xmlFormat) value(b []byte, c *Change) ([]byte, error) {
	b = append(appendFacts(b, c, &f.labels), '>')
	for i := 0; i < len(f.starts) && c.Op != trail.OpTruncate; i++ {
		b = appendElement(append(b, f.starts[i]...), "before", "", c.Old, i)
		b = append(appendElement(b, "after", "", c.New, i), "</col>"...)
	}
	return append(b, "</operation>"...), nil
}

func appendElement(b []byte, tag, attributes string, row []trail.Value, i int) []byte {
	switch b = append(append(append(b, '<'), tag...), attributes...); {
	case len(row) == 0 || isAbsent(row[i]):
		return append(b, ` missing="true"/>`...)
	case row[i].Kind == trail.Null:
		return append(b, ` xsi:nil="true"/>`...)
	case fitsXML(row[i].Text):
		b = appendEscaped(append(b, '>'), row[i].Text)
	default:
		b = base64.StdEncoding.AppendEncode(append(b, ` encoding="base64">`...), row[i].Text)
	}
	return append(append(append(b, "</"...), tag...), '>')
}

// fitsXML reports whether text is free of the characters that XML 1.0 cannot hold even as references.
func fitsXML(text []byte) bool {
	return utf8.Valid(text) && !bytes.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}

func appendEscaped(b, text []byte) []byte {
	buffer := bytes.NewBuffer(b)
	_ = xml.EscapeText(buffer, text) // a Buffer takes all
	return buffer.Bytes()
}
