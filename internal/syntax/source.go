package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// Kind says what is the matter with a part of a file.
type Kind string

// Only Ignored lets a file run.
const (
	Syntax      Kind = "syntax"      // it cannot be read as a statement
	Unknown     Kind = "unknown"     // nobody has such a keyword
	Invalid     Kind = "invalid"     // the keyword does not take this, or not here
	Unsupported Kind = "unsupported" // it is refused, since ignoring it could change data
	Ignored     Kind = "ignored"     // it has no effect
)

// Error is a finding at a place in a file.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// Text is the offending line, without passwords. Caret counts its
	// characters before the place, and is negative if it does not show that.
	Text  string `json:"-"`
	Caret int    `json:"-"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s\n    %s", e.File, e.Line, e.Column, e.Message, e.Text)
}

// sources holds the text of each file that has been read, with each byte of a
// password replaced by NUL. Messages quote only from here.
type sources map[string]string

// secrets reaches too far rather than too short: a line with a fault in it
// may not show where its password ends.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`//[^:/\s]*:(.*)@`),
	regexp.MustCompile(`(?i)(?:passw(?:or)?d\b|identified\s+by\b|(?:pwd|secret\w*|_token)\s*=)[\s=&]*(.*)`),
	regexp.MustCompile(`(?i)\bUSER[ \t]+[^\s@:/]+[:/](.*)@`),
	// What follows a login is its password, even after a mistyped keyword.
	regexp.MustCompile(`(?i)\b(?:ADD|REPLACE)[ \t]+USER[ \t]+\S+[ \t]+(?:ALIAS[ \t]+\S+[ \t]*|DOMAIN[ \t]+\S+[ \t]*)*\S*[ \t]*(.*)`),
	regexp.MustCompile(`(?i)(?:USERID|ASMUSER|MININGUSER)[ \t]+[^\s,/]+[ \t,/]+(.*)`),
}

func (s sources) add(name, text string) { s[name] = blank(text) }

func blank(text string) string {
	masked := []byte(text)
	for _, secret := range secrets {
		for _, match := range secret.FindAllStringSubmatchIndex(text, -1) {
			clear(masked[match[2]:match[3]])
		}
	}
	return string(masked)
}

// Masked returns text with *** for all that may be a password.
func Masked(text string) string { return hidden.ReplaceAllString(blank(text), "***") }

var hidden = regexp.MustCompile("\x00+")

// maxExcerpt is in bytes.
const maxExcerpt = 400

// printable returns masked text in a form that is safe to show.
func printable(masked string) string {
	if len(masked) > maxExcerpt {
		masked = masked[:maxExcerpt] + "…"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, hidden.ReplaceAllString(masked, "***"))
}

var firstToken = regexp.MustCompile(`^(?:` + stringPattern + `|` + wordPattern + `|.?)`)

// shown returns the token at a place as it was typed, before any substitution.
func (s sources) shown(pos lexer.Position) string {
	text := s[pos.Filename]
	return printable(firstToken.FindString(text[min(pos.Offset, len(text)):]))
}

func (s sources) errorAt(pos lexer.Position, kind Kind, message string) *Error {
	text := s[pos.Filename]
	pos.Offset = min(pos.Offset, len(text)) // a macro can make a word longer than it was typed
	start := strings.LastIndexByte(text[:pos.Offset], '\n') + 1
	line, _, _ := strings.Cut(text[start:], "\n")
	e := &Error{File: pos.Filename, Line: pos.Line, Column: pos.Column, Kind: kind, Message: message, Text: strings.TrimSpace(printable(line)), Caret: -1}
	if pos.Offset-start < maxExcerpt {
		e.Caret = utf8.RuneCountInString(strings.TrimLeft(printable(text[start:pos.Offset]), " "))
	}
	return e
}
