// Package syntax parses the statement language that parameter files and admin
// commands share: a keyword, then words, strings and groups in parentheses.
// What the terms mean is up to each keyword, which reads them through Args.
package syntax

import (
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

const maxDepth = 64

type statement struct {
	Terms []*term `parser:"( @@ | EOL | ';' )*"`
}

type term struct {
	Pos    lexer.Position
	Word   string `parser:"  @Word"`
	String string `parser:"| @String"`
	Comma  bool   `parser:"| @','"`
	Group  *group `parser:"| @@"`
}

type group struct {
	Open  bool    `parser:"@'('"`
	Terms []*term `parser:"( @@ | ';' | EOL )* ')'"`
}

var statementParser = participle.MustBuild[statement](participle.Lexer(statementLexer))

// Opener opens a file that another includes, and returns what messages call it.
type Opener func(path string) (name string, file io.ReadCloser, err error)

// parse is the state of reading one file with those that it includes.
type parse struct {
	sources      sources
	size, faults int
	statements   []*Args
}

// Parse returns the statements of r, each with its keyword still to be read.
// One that cannot be parsed has only its fault. The name is for messages.
func Parse(name string, r io.Reader) ([]*Args, error) {
	p := &parse{sources: sources{}}
	tokens, err := p.lex(name, r)
	p.split(tokens)
	return p.statements, err
}

// ParseExpanding is Parse with macros and included files.
func ParseExpanding(name string, r io.Reader, open Opener) ([]*Args, error) {
	p := &parse{sources: sources{}}
	tokens, err := p.lex(name, r)
	e := &expander{parse: p, open: open, macros: map[string]*macro{}, char: "#", including: []string{name}}
	if e.expand(tokens, nil); e.runaway == nil {
		p.split(e.out)
	} else {
		p.statements = []*Args{{err: &e.runaway}}
	}
	return p.statements, err
}

// MaxFindings is how many faults are looked for in one file.
const MaxFindings = 100

func (p *parse) fail(pos lexer.Position, kind Kind, format string, args ...any) {
	if p.faults++; p.faults <= MaxFindings {
		err := p.sources.errorAt(pos, kind, fmt.Sprintf(format, args...))
		p.statements = append(p.statements, &Args{err: &err})
	}
}

func (p *parse) split(tokens []lexer.Token) {
	for len(tokens) > 0 && p.faults < MaxFindings {
		if is(tokens[0], "\n", ";", ",") {
			tokens = tokens[1:]
			continue
		}
		n, pos, problem := measure(tokens)
		if problem != "" {
			p.fail(pos, Syntax, "%s", problem)
		} else if parsed, err := statementParser.ParseFromLexer(peeking(tokens[:n])); err != nil {
			p.fail(tokens[0].Pos, Syntax, "this is not a statement")
		} else {
			p.statements = append(p.statements, &Args{sources: p.sources, terms: parsed.Terms, last: parsed.Terms[0], err: new(*Error)})
		}
		tokens = tokens[n:]
	}
}

// measure returns the length of the first statement, and its first fault. It
// finds those for which the parser would give only "unexpected token", and
// bounds its recursion. A faulty statement ends where it would without parentheses.
func measure(tokens []lexer.Token) (n int, pos lexer.Position, problem string) {
	long := is(tokens[0], "TABLE", "MAP", "SEQUENCE") // it runs over lines, to its semicolon
	ends := func(token lexer.Token) bool { return token.Value == ";" || !long && token.Type == eolToken }
	var open []lexer.Position
	for ; n < len(tokens) && problem == ""; n++ {
		token := tokens[n]
		switch pos, problem = problemOf(token); {
		case len(open) == 0 && ends(token):
			return n + 1, pos, ""
		case token.Value == "(":
			if open = append(open, pos); len(open) > maxDepth {
				problem = fmt.Sprintf("parentheses nest deeper than %d", maxDepth)
			}
		case token.Value == ")" && len(open) == 0:
			problem = "this ) has no ("
		case token.Value == ")":
			open = open[:len(open)-1]
		}
	}
	switch {
	case problem != "":
	case len(open) > 0:
		n, pos, problem = 1, open[0], "this ( is never closed"
	case long:
		return n, tokens[0].Pos, strings.ToUpper(tokens[0].Value) + " must end with a semicolon"
	}
	for n < len(tokens) && !ends(tokens[n]) {
		n++
	}
	return n, pos, problem
}
