package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/alecthomas/participle/v2/lexer"
)

// Error is a fault at a place in a file.
type Error struct {
	File         string
	Line, Column int
	Message      string
	// Text is the offending line, without passwords.
	Text string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s\n    %s", e.File, e.Line, e.Column, e.Message, e.Text)
}

// source is a file's text. Messages quote only from masked.
type source struct {
	name   string
	text   string
	masked string // text, with each byte of a password replaced by NUL
}

// secrets reaches too far rather than too short: a line with a fault in it
// may not show where its password ends.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`//[^:/\s]*:(.*)@`),
	regexp.MustCompile(`(?i)password\b(?:[ \t=]|&[ \t]*\n)*(.*)`),
}

func newSource(name, text string) *source {
	masked := []byte(text)
	for _, secret := range secrets {
		for _, match := range secret.FindAllStringSubmatchIndex(text, -1) {
			clear(masked[match[2]:match[3]])
		}
	}
	return &source{name: name, text: text, masked: string(masked)}
}

var hidden = regexp.MustCompile("\x00+")

const maxExcerpt = 200

// excerpt returns part of the text in a form that is safe to show.
func (s *source) excerpt(from, to int) string {
	text := []rune(hidden.ReplaceAllString(s.masked[from:to], "***"))
	if len(text) > maxExcerpt {
		text = append(text[:maxExcerpt], '…')
	}
	for i, r := range text {
		if !unicode.IsGraphic(r) {
			text[i] = ' '
		}
	}
	return strings.TrimSpace(string(text))
}

func (s *source) errorAt(pos lexer.Position, message string) error {
	start := strings.LastIndexByte(s.text[:pos.Offset], '\n') + 1
	line, _, _ := strings.Cut(s.text[start:], "\n")
	return &Error{File: s.name, Line: pos.Line, Column: pos.Column, Message: message, Text: s.excerpt(start, start+len(line))}
}
