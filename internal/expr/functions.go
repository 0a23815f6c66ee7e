package expr

import (
	"bytes"
	"math"
	"slices"

	"github.com/trailgate/trailgate/internal/syntax"
)

type compileFunc func(*compiler, []*syntax.Expr) Node

// function is a row of the table from which calls are checked and the reference is written.
type function struct {
	name, arguments string
	arity           arity
	compile         compileFunc
	help            string
}

// arity admits from least to most arguments, in steps.
type arity struct{ least, most, step int }

func exactly(n int) arity           { return arity{n, n, 1} }
func between(least, most int) arity { return arity{least, most, 1} }
func atLeast(n int) arity           { return arity{n, math.MaxInt, 1} }
func inPairsFrom(n int) arity       { return arity{n, math.MaxInt, 2} }

func (a arity) admits(n int) bool { return a.least <= n && n <= a.most && (n-a.least)%a.step == 0 }

func plain(t Type, f func(out []byte, in [][]byte) ([]byte, error)) compileFunc {
	return func(c *compiler, args []*syntax.Expr) Node { return strict(t, c.nodes(args), f) }
}

func first(c *compiler, args []*syntax.Expr) Node { return c.node(args[0]) }

var functions []function

// The table is filled here because its functions compile calls in turn.
func init() {
	functions = []function{
		{"@IF", "(test, a, b)", exactly(3), compileIf, "`a` if the test is not zero, `b` if it is."},
		{"@EVAL", "(test, result, ... [, default])", atLeast(2), compileEval, "The result after the first test that holds, or the default, or MISSING. A NULL test does not hold."},
		{"@CASE", "(value, test, result, ... [, default])", atLeast(3), compileCase, "The result after the first test that equals the value, or the default, or MISSING."},
		{"@VALONEOF", "(value, a, ...)", atLeast(2), compileValOneOf, "1 if the value is among the others."},
		{"@COLTEST", "(value, state, ...)", atLeast(2), compileColTest, "1 if it is in one of the states `PRESENT`, `NULL`, `MISSING` and `INVALID`."},
		{"@COLSTAT", "(state)", exactly(1), compileColStat, "`NULL`, `MISSING` or `INVALID`."},
		{"@COMPUTE", "(expression)", exactly(1), first, "The expression's value."},
		{"@HIGHVAL", "(value, limit)", exactly(2), clamp(1), "The value, but at most the limit."},
		{"@LOWVAL", "(value, limit)", exactly(2), clamp(-1), "The value, but at least the limit."},

		{"@STRCAT", "(text, ...)", atLeast(1), plain(Text, concatenate), "The texts, joined."},
		{"@STRNCAT", "(text, n, ...)", inPairsFrom(2), plain(Text, concatenateHeads), "The first `n` characters of each, joined."},
		{"@STREQ", "(a, b)", exactly(2), compareStrings(equalities, false), "1 if they are equal but for trailing spaces."},
		{"@STREQNULL", "(a, b)", exactly(2), compareStrings(equalities, true), "The same, but NULL equals NULL and nothing else."},
		{"@STRCMP", "(a, b)", exactly(2), compareStrings(signs, false), "-1, 0 or 1, by code points and without trailing spaces."},
		{"@STRCMPNULL", "(a, b)", exactly(2), compareStrings(signs, true), "The same, but NULL comes before all text."},
		{"@STRNCMP", "(a, b, n)", exactly(3), plain(Number, compareHeads), "`@STRCMP` of the first `n` characters."},
		{"@STREXT", "(text, from, to)", exactly(3), plain(Text, extract), "Those characters, counted from 1, with both ends."},
		{"@STRFIND", "(text, part [, from])", between(2, 3), plain(Number, find), "Where the part starts, counted from 1, or 0."},
		{"@STRSUB", "(text, find, put, ...)", inPairsFrom(3), plain(Text, substitute), "The text after each replacement in turn."},
		{"@STRLEN", "(text)", exactly(1), plain(Number, length), "The number of characters."},
		{"@STRUP", "(text)", exactly(1), edit(bytes.ToUpper), "The text in upper case."},
		{"@STRTRIM", "(text)", exactly(1), trim(bytes.Trim), "The text without spaces at either end."},
		{"@STRLTRIM", "(text)", exactly(1), trim(bytes.TrimLeft), "The text without leading spaces."},
		{"@STRRTRIM", "(text)", exactly(1), trim(bytes.TrimRight), "The text without trailing spaces."},
		{"@STRNUM", "(number [, layout [, length]])", between(1, 3), compileStrNum, "The number as text. The layouts are `LEFT` and, with a length, `LEFTSPACE`, `RIGHT` and `RIGHTZERO`."},
		{"@NUMSTR", "(text)", exactly(1), compileNumStr, "The text as a number."},

		{"@BINARY", "(value)", exactly(1), ofBytes(Bytes, toBytea), "The value's bytes, as a `bytea`. Those of text are its UTF-8."},
		{"@BINTOHEX", "(value)", exactly(1), ofBytes(Text, toHex), "Its bytes as hexadecimal digits, in upper case."},
		{"@HEXTOBIN", "(text)", exactly(1), plain(Bytes, fromHex), "The `bytea` that the digits spell."},
		{"@NUMBIN", "(value)", exactly(1), ofBytes(Number, toNumber), "Up to 8 bytes as an unsigned number, highest first."},
		{"@OGG_SHA1", "(value)", exactly(1), ofBytes(Text, toSHA1), "The SHA-1 of its bytes, as 40 digits in lower case."},

		{"@DATE", "('output', 'input', value, ...)", inPairsFrom(3), compileDate, "A time, put together from the values and written anew. The fields are " +
			"`CC YY YYYY MM MMM DD DDD DOW0 DOW1 DOWA HH MI SS FFFFFF JUL JTS JTSGMT JTSLCT`. Without a century, 70 to 99 are in the 1900s."},
		{"@DATEDIFF", "('DD' or 'SS', from, to)", exactly(3), compileDateDiff, "The calendar days, or the seconds, from one time to the other."},
		{"@DATENOW", "()", exactly(0), func(c *compiler, _ []*syntax.Expr) Node { return c.scope.Fact(Now) }, "The time now, to the second."},

		{"@BEFORE", "(column)", exactly(1), inImage(Before), "Its value before the change. MISSING for an insert."},
		{"@AFTER", "(column)", exactly(1), inImage(After), "Its value after the change. MISSING for a delete."},
		{"@BEFOREAFTER", "(column)", exactly(1), compileBeforeAfter, "The first of those two that is not MISSING."},
		{"@RANGE", "(i, n [, column]...)", atLeast(2), compileRange, "1 if the columns, or else the key, hash to part `i` of `n`."},
		{"@TOKEN", "('name')", exactly(1), func(c *compiler, args []*syntax.Expr) Node {
			return c.scope.Token(c.literal(args[0], "a name in quotes"))
		},
			"What `TOKENS` attached to the change, or MISSING."},
		{"@GETVAL", "(id.column)", exactly(1), first, "A result of `SQLEXEC`. The name alone does too."},
		{"@GETENV", "('group' [, 'key'])", between(1, 4), compileGetEnv, "A fact about the change or the process."},
	}
}

// refused are GoldenGate's other functions.
var refused = []string{"@DDL", "@DBFUNCTION", "@BINTOBASE64", "@BASE64TOBIN"}

func (c *compiler) call(e *syntax.Expr) Node {
	i := slices.IndexFunc(functions, func(f function) bool { return f.name == e.Text })
	switch {
	case i >= 0 && functions[i].arity.admits(len(e.Args)):
		return functions[i].compile(c, e.Args)
	case i >= 0:
		return c.fail(e, "%s is written: %[1]s %s", e.Text, functions[i].arguments)
	case stateTests[e.Text] != nil:
		return c.fail(e, "%s can only follow = or <>; as a value, use @COLSTAT", e.Text)
	case slices.Contains(refused, e.Text):
		return c.failAs(e, syntax.Unsupported, "%s is refused: Trailgate does not have it", e.Text)
	}
	names := make([]string, len(functions))
	for i, f := range functions {
		names[i] = f.name
	}
	return c.failAs(e, syntax.Unknown, "%.40s is not a function%s", e.Text, syntax.Suggestion(e.Text, names))
}
