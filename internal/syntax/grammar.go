// Package syntax parses the statement language that parameter files and admin
// commands share: a keyword, then words, strings and groups in parentheses.
// What the terms mean is up to each keyword, which reads them through Args.
package syntax

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes that Parse reads.
const MaxSize = 1 << 20

const (
	maxDepth = 64

	quotedPart = `"(?:[^"\n]|"")*"`
	wordChar   = `[^\s,;()&'"=-]`
)

// No keyword is a token of its own, so each can also serve as a name.
var tokens = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "space", Pattern: `[ \t\f]+|--[^\n]*|&[ \t]*(?:--[^\n]*)?(?:\n|$)`},
	{Name: "EOL", Pattern: `\n`},
	{Name: "String", Pattern: `'(?:[^'\n]|'')*'`},
	{Name: "Word", Pattern: `(?:` + quotedPart + `|-?` + wordChar + `)+|[-=]`},
	{Name: "Punct", Pattern: `[,;()]`},
	{Name: "Stray", Pattern: `.`},
})

type script struct {
	Statements []*statement `parser:"( @@ | EOL | ';' | ',' )*"`
}

type statement struct {
	Pos   lexer.Position
	Long  *longStatement `parser:"  @@"`
	Terms []*term        `parser:"| @@ ( @@ | ',' )*"`
}

// A longStatement runs over lines, to its semicolon.
type longStatement struct {
	Keyword string  `parser:"@( 'TABLE' | 'MAP' | 'SEQUENCE' | 'MACRO' )"`
	Terms   []*term `parser:"( @@ | ',' | EOL )*"`
	Ended   bool    `parser:"@';'?"`
}

type term struct {
	Pos    lexer.Position
	Word   string `parser:"  @Word"`
	String string `parser:"| @String"`
	Group  *group `parser:"| @@"`
}

type group struct {
	Open  bool    `parser:"@'('"`
	Terms []*term `parser:"( @@ | ',' | ';' | EOL )* ')'"`
}

var parser = participle.MustBuild[script](participle.Lexer(tokens), participle.CaseInsensitive("Word"))

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse returns the statements of r, each with its keyword still to be read.
// The name is for messages.
func Parse(name string, r io.Reader) ([]*Args, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, xunicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for parameter and command files", name)
	}
	src := newSource(name, lineEnds.Replace(string(text)))
	if err := src.checkTokens(); err != nil {
		return nil, err
	}
	parsed, err := parser.ParseString(name, src.text)
	if failure, ok := errors.AsType[participle.Error](err); ok {
		return nil, src.errorAt(failure.Position(), "this is not a statement")
	}
	if err != nil {
		return nil, err
	}
	statements := make([]*Args, len(parsed.Statements))
	for i, s := range parsed.Statements {
		if s.Long != nil {
			if !s.Long.Ended {
				return nil, src.errorAt(s.Pos, strings.ToUpper(s.Long.Keyword)+" must end with a semicolon")
			}
			s.Terms = append([]*term{{Pos: s.Pos, Word: s.Long.Keyword}}, s.Long.Terms...)
		}
		statements[i] = &Args{source: src, terms: s.Terms, last: s.Terms[0], err: new(error)}
	}
	return statements, nil
}

// checkTokens finds the faults for which the parser would give only
// "unexpected token", and bounds its recursion.
func (s *source) checkTokens() error {
	all, err := parser.Lex(s.name, strings.NewReader(s.text))
	if err != nil {
		return err
	}
	var open []lexer.Position
	for _, token := range all {
		if offset, problem := oddCharacter(token.Value); problem != "" {
			token.Pos.Advance(token.Value[:offset])
			return s.errorAt(token.Pos, problem)
		}
		switch token.Value {
		case "(":
			if open = append(open, token.Pos); len(open) > maxDepth {
				return s.errorAt(token.Pos, fmt.Sprintf("parentheses nest deeper than %d", maxDepth))
			}
		case ")":
			if len(open) == 0 {
				return s.errorAt(token.Pos, "this ) has no (")
			}
			open = open[:len(open)-1]
		case `'`, `"`:
			return s.errorAt(token.Pos, "this quote is not closed on its line")
		case "&":
			return s.errorAt(token.Pos, "& continues a line only at its end; put a value that holds one in single quotes")
		}
	}
	if len(open) > 0 {
		return s.errorAt(open[0], "this ( is never closed")
	}
	return nil
}

// oddCharacter finds what a word processor or another encoding left in a token.
func oddCharacter(token string) (offset int, problem string) {
	quote := rune(0)
	for i, r := range token {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(token[i:], "\uFFFD"), r == 0:
			return i, fmt.Sprintf("byte 0x%02X is not UTF-8 text; save the file as UTF-8", token[i])
		case r == quote:
			quote = 0
		case quote != 0, r == '\n':
		case r == '\'' || r == '"':
			quote = r
		case unicode.In(r, unicode.Pi, unicode.Pf):
			return i, fmt.Sprintf("%c is a typographic quote; type a plain ' or \"", r)
		case r != '-' && unicode.Is(unicode.Pd, r):
			return i, fmt.Sprintf("%c is a typographic dash; type a plain -", r)
		case !unicode.IsPrint(r):
			return i, fmt.Sprintf("%U is an invisible character; delete it or type a plain space", r)
		}
	}
	return 0, ""
}
