package syntax

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// Args reads the terms of a statement or a group from left to right. The first
// failure sticks and ends the terms, so a reader checks only at Finish.
type Args struct {
	paths   []Path
	sources sources
	terms   []*term
	last    *term   // the term read last, which messages point at
	err     **Error // shared with the groups inside
}

// More reports whether a term is left. Commas only end expressions.
func (a *Args) More() bool {
	for len(a.terms) > 0 && a.terms[0].Comma {
		a.terms = a.terms[1:]
	}
	return len(a.terms) > 0 && *a.err == nil
}

// Where returns "file:line" of the term read last.
func (a *Args) Where() string { return fmt.Sprintf("%s:%d", a.last.Pos.Filename, a.last.Pos.Line) }

// Finding returns one about the term read last, without recording it.
func (a *Args) Finding(kind Kind, format string, args ...any) *Error {
	return a.sources.errorAt(a.last.Pos, kind, fmt.Sprintf(format, args...))
}

// Failf records that the term read last is invalid.
func (a *Args) Failf(format string, args ...any) { a.FailAs(Invalid, format, args...) }

// FailAs records a fault at the term read last.
func (a *Args) FailAs(kind Kind, format string, args ...any) {
	if *a.err == nil {
		*a.err = a.Finding(kind, format, args...)
	}
}

func (a *Args) failAt(pos lexer.Position, kind Kind, message string) {
	if *a.err == nil {
		*a.err = a.sources.errorAt(pos, kind, message)
	}
}

// Recover returns the fault, if there is one, and lets reading go on.
func (a *Args) Recover() (fault *Error) {
	fault, *a.err = *a.err, nil
	return fault
}

// Shown returns the term read last as a message may quote it.
func (a *Args) Shown() string {
	if a.last == nil {
		return ""
	}
	return a.sources.shown(a.last.Pos)
}

// Finish returns the first fault. A term left over is one.
func (a *Args) Finish() error {
	if a.More() {
		a.advance()
		a.Failf("%s is not expected here", a.Shown())
	}
	if *a.err == nil {
		return nil
	}
	return *a.err
}

func (a *Args) advance() *term {
	a.last, a.terms = a.terms[0], a.terms[1:]
	return a.last
}

// Peek returns the next word in upper case, "(" for a group, "'" for a string, or "".
func (a *Args) Peek() string {
	switch {
	case !a.More():
		return ""
	case a.terms[0].Group != nil:
		return "("
	case a.terms[0].String != "":
		return "'"
	}
	return strings.ToUpper(a.terms[0].Word)
}

// Skip passes over an option's values: up to a comma, to the end of a group, or
// until stop holds for what Peek returns.
func (a *Args) Skip(stop func(next string) bool) {
	for ended := a.last.Group != nil; !ended && len(a.terms) > 0 && !a.terms[0].Comma && a.More() && !stop(a.Peek()); a.terms = a.terms[1:] {
		ended = a.terms[0].Group != nil
	}
}

// SkipOne passes over the term that More has found.
func (a *Args) SkipOne() { a.advance() }

// SkipRest passes over all terms.
func (a *Args) SkipRest() { a.terms = nil }

var variable = regexp.MustCompile(`^\?[A-Za-z_]\w*$`)

// Substitute gives each word such as ?NAME its value. Those in parentheses may
// be part of an expression, and are left to that.
func (a *Args) Substitute(lookUp func(name string) (string, bool)) {
	for _, t := range a.terms {
		if variable.MatchString(t.Word) {
			value, _ := lookUp(t.Word[1:])
			if value == "" {
				a.failAt(t.Pos, Invalid, "the environment variable "+t.Word[1:]+" is not set; set it, or write its value here")
				continue
			}
			t.Word = value
		}
	}
}

// take reads a term for which fits holds, or fails and returns an empty one.
func (a *Args) take(what string, fits func(*term) bool) *term {
	switch {
	case !a.More():
		a.Failf("expected %s after %s", what, a.Shown())
	case !fits(a.advance()):
		a.Failf("expected %s, not %s", what, a.Shown())
	default:
		return a.last
	}
	return &term{Group: &group{}}
}

// Accept reads the given keywords, in any letter case, if they all come next.
func (a *Args) Accept(keywords ...string) bool {
	if !a.More() || len(a.terms) < len(keywords) {
		return false
	}
	for i, keyword := range keywords {
		if !strings.EqualFold(a.terms[i].Word, keyword) {
			return false
		}
	}
	for range keywords {
		a.advance()
	}
	return true
}

// Choice reads one of the keywords, in any letter case, and returns it as given here.
func (a *Args) Choice(keywords ...string) string {
	for _, keyword := range keywords {
		if a.Accept(keyword) {
			return keyword
		}
	}
	what := keywords[len(keywords)-1]
	if len(keywords) > 1 {
		what = strings.Join(keywords[:len(keywords)-1], ", ") + " or " + what
	}
	if hint := Suggestion(a.Peek(), keywords); hint != "" && len(a.Peek()) > 2 {
		a.advance()
		a.Failf("expected %s, not %s%s", what, a.Shown(), hint)
	}
	a.take(what, func(*term) bool { return false })
	return ""
}

// Word reads a word as it was typed, with any double quotes in it.
func (a *Args) Word(what string) string {
	return a.take(what, func(t *term) bool { return t.Word != "" }).Word
}

// Text reads a value: a 'string', a "string" or a bare word.
func (a *Args) Text(what string) string {
	t := a.take(what, func(t *term) bool {
		return t.Group == nil && len(t.Word)+len(t.String) > 0 && t.String != "''" && t.Word != `""`
	})
	return unquote(t.Word + t.String)
}

func unquote(text string) string {
	for _, quote := range []string{`'`, `"`} {
		if len(text) > 1 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
		}
	}
	return text
}

// Column reads a column's name, which folds to lower case unless it is in double quotes.
func (a *Args) Column() string {
	word := a.take("a column", func(t *term) bool { return t.Word != "" && t.Word != "=" }).Word
	if name := unquote(word); name != word {
		return name
	}
	return fold(word)
}

// fold is PostgreSQL's, which knows only ASCII.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

// Int reads a whole number between low and high.
func (a *Args) Int(low, high int) int {
	var n int
	a.take(fmt.Sprintf("a whole number from %d to %d", low, high), func(t *term) bool {
		var err error
		n, err = strconv.Atoi(t.Word)
		return err == nil && low <= n && n <= high
	})
	return n
}

// Parenthesized reads a group. Its faults are this statement's.
func (a *Args) Parenthesized(what string) *Args {
	t := a.take(what, func(t *term) bool { return t.Group != nil })
	return &Args{sources: a.sources, terms: t.Group.Terms, last: a.last, err: a.err}
}
