package testdecoding

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// scanner reads the tokens of one message. Its error sticks, and ends the text.
//
//	name    plain | "quoted, with "" for a quote"
//	field   " " name "[" type "]:" value
//	value   null | unchanged-toast-datum | true | false | number | B'bits' | 'text'
//
// Only a word outside quotes is ever a marker.
type scanner struct {
	rest []byte
	err  error
	// unescaped holds the tokens that had doubled quotes. The others alias the message.
	unescaped []byte
}

// field is one column of a row, as it was printed.
type field struct {
	name, typeName []byte
	value          trail.Value
}

func (s *scanner) reset(message []byte) { s.rest, s.err, s.unescaped = message, nil, s.unescaped[:0] }

func (s *scanner) fail(expected string) {
	if s.err == nil {
		s.err = fmt.Errorf("expected %s before %.20q", expected, s.rest)
	}
	s.rest = nil
}

func (s *scanner) at(text string) bool {
	return len(s.rest) >= len(text) && string(s.rest[:len(text)]) == text
}

func (s *scanner) accept(text string) bool {
	found := s.at(text)
	if found {
		s.rest = s.rest[len(text):]
	}
	return found
}

func (s *scanner) expect(text string) {
	if !s.accept(text) {
		s.fail(fmt.Sprintf("%q", text))
	}
}

func (s *scanner) expectEnd() {
	if len(s.rest) > 0 {
		s.fail("the end of the message")
	}
}

func (s *scanner) take(n int) []byte {
	token := s.rest[:n:n]
	s.rest = s.rest[n:]
	return token
}

// word reads up to the next space.
func (s *scanner) word() []byte {
	if n := bytes.IndexByte(s.rest, ' '); n >= 0 {
		return s.take(n)
	}
	return s.take(len(s.rest))
}

// quoted reads what follows an opening quote, and the closing one.
func (s *scanner) quoted(quote byte) []byte {
	for start := len(s.unescaped); ; {
		n := bytes.IndexByte(s.rest, quote)
		if n < 0 {
			s.fail("a closing quote")
			return nil
		}
		part := s.take(n + 1)
		switch {
		case len(s.rest) > 0 && s.rest[0] == quote:
			s.unescaped, s.rest = append(s.unescaped, part...), s.rest[1:]
		case len(s.unescaped) == start:
			return part[:n:n]
		default:
			s.unescaped = append(s.unescaped, part[:n]...)
			return slices.Clip(s.unescaped[start:])
		}
	}
}

func (s *scanner) name() []byte {
	if s.accept(`"`) {
		return s.quoted('"')
	}
	n := 0
	for n < len(s.rest) && isPlain(s.rest[n]) {
		n++
	}
	if n == 0 {
		s.fail("a name")
	}
	return s.take(n)
}

func isPlain(b byte) bool { return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' }

// typeName reads a type as it stands. It may hold brackets, and quoted names
// that hold anything.
func (s *scanner) typeName() []byte {
	quoted := false
	for n, b := range s.rest {
		if quoted = quoted != (b == '"'); !quoted && b == ':' && n > 1 && s.rest[n-1] == ']' {
			return s.take(n + 1)[:n-1]
		}
	}
	s.fail("a type and its closing bracket")
	return nil
}

var isTrue, isFalse = []byte("t"), []byte("f")

func (s *scanner) value() trail.Value {
	if s.accept("'") || s.accept("B'") {
		return trail.Value{Kind: trail.Text, Text: s.quoted('\'')}
	}
	before := s.rest
	switch word := s.word(); string(word) {
	case "null":
		return trail.Value{Kind: trail.Null}
	case "unchanged-toast-datum":
		return trail.Value{Kind: trail.Absent}
	case "true":
		return trail.Value{Kind: trail.Text, Text: isTrue}
	case "false":
		return trail.Value{Kind: trail.Text, Text: isFalse}
	default:
		if !isNumber(word) {
			s.rest = before
			s.fail("a value")
		}
		return trail.Value{Kind: trail.Text, Text: word}
	}
}

func isNumber(word []byte) bool {
	word = bytes.TrimPrefix(word, []byte("-"))
	return len(word) > 0 && '0' <= word[0] && word[0] <= '9' || string(word) == "NaN" || string(word) == "Infinity"
}

// fields appends the fields up to the end of the message or of an old row.
func (s *scanner) fields(fields []field) []field {
	for len(s.rest) > 0 && !s.at(" new-tuple:") {
		var f field
		s.expect(" ")
		f.name = s.name()
		s.expect("[")
		f.typeName = s.typeName()
		f.value = s.value()
		fields = append(fields, f)
	}
	return fields
}
