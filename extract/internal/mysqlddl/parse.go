package mysqlddl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/charset"
	tidb "github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals, without the rest of TiDB

	"github.com/trailgate/trailgate/internal/mysql"
)

// The parser is TiDB's. This file bridges what MySQL has and TiDB lacks.

func init() {
	for name := range strings.FieldsSeq(`armscii8 big5 cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 cp932 dec8 eucjpms euckr gb18030 gb2312 geostd8 greek hebrew hp8
		keybcs2 koi8r koi8u latin2 latin5 latin7 macce macroman sjis swe7 tis620 ucs2 ujis utf16 utf16le utf32`) {
		if known, unsupported := charset.GetCharsetInfo(name); known != nil && unsupported != nil {
			charset.AddCharset(known)
		}
	}
}

// CharsetOf returns the character set of a collation's number, or "".
func CharsetOf(collation int) string {
	if c, err := charset.GetCollationByID(collation); err == nil {
		return mysql.Charset(c.CharsetName)
	}
	if 310 <= collation && collation <= 323 { // those of MySQL 8.0.30
		return "utf8mb4"
	}
	return ""
}

// tokens are a statement's, without comments.
type tokens []string

func tokenSyntax(quoted string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)/\*!\d*|/\*.*?\*/|(?:#|--\s|--$)[^\n]*|[xXbBnN]?` + strings.ReplaceAll(quoted, "Q", "'") + `|` + strings.ReplaceAll(quoted, "Q", `"`) +
		"|`(?:[^`]|``)*`" + `|\d*\.\d+(?:[eE][-+]?\d+)?\b|\d+\.?[eE][-+]?\d+\b|\d+\.\B|[\w$\x{80}-\x{10FFFF}]+|\*/|[-<>=!|&:]*[<>=|&]|\S`)
}

var withEscapes, withoutEscapes = tokenSyntax(`Q(?:[^Q\\]|\\.|QQ)*Q`), tokenSyntax(`Q(?:[^Q]|QQ)*Q`)

var endsInName = regexp.MustCompile(`[\w$\x{80}-\x{10FFFF}]$`)

// tokens opens versioned comments: the server makes ordinary ones of those that it has skipped. It returns at most n, unless that is negative.
func (s Statement) tokens(n int) (all tokens) {
	syntax := withEscapes
	if tidb.SQLMode(s.Mode).HasNoBackslashEscapesMode() {
		syntax = withoutEscapes
	}
	for rest := s.SQL; len(all) != n; {
		at := syntax.FindStringIndex(rest)
		if at == nil {
			break
		}
		t := rest[at[0]:at[1]]
		if at[0] == 0 && t[0] == '.' && len(t) > 1 && len(all) > 0 && endsInName.MatchString(all[len(all)-1]) { // db.2020 is a table, and no number
			all, rest = append(all, "."), "`"+t[1:]+"`"+rest[at[1]:]
			continue
		}
		if rest = rest[at[1]:]; !strings.HasPrefix(t, "/*") && t != "*/" && t[0] != '#' && !strings.HasPrefix(t, "--") && t != ";" {
			all = append(all, t)
		}
	}
	return all
}

// is reports whether the token at i is one of the words.
func (t tokens) is(i int, words ...string) bool {
	return i >= 0 && i < len(t) && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t[i], word) })
}

// closing returns the place of the bracket that matches the one at i.
func (t tokens) closing(i int) int {
	for depth := 0; i < len(t)-1; i++ {
		if t[i] == "(" {
			depth++
		} else if t[i] == ")" {
			if depth--; depth == 0 {
				break
			}
		}
	}
	return i
}

// simplified has none of the expressions and partitions, which do not bear on rows, and of which the parser knows only some.
func (t tokens) simplified() (plain tokens) {
	for i := 0; i < len(t); i++ {
		switch {
		case t.is(i, "DEFAULT", "CHECK", "AS") && t.is(i+1, "(") && !t.is(i+2, "SELECT"):
			plain, i = append(plain, t[i], "(", "opaque", "(", ")", ")"), t.closing(i+1)
		case t.is(i, "(", ",") && t.is(i+1, "(") && !t.is(i+2, "SELECT"): // a part of an index
			plain, i = append(plain, t[i], "(", "opaque", "(", ")", ")"), t.closing(i+1)
		case t.is(i, "NOW") && t.is(i-1, "DEFAULT", "UPDATE"): // the parser knows it only without a space after it
			plain = append(plain, "CURRENT_TIMESTAMP")
		case (t.is(i-1, "COLLATE") || t.is(i-2, "COLLATE") && t.is(i-1, "=")) && strings.Contains(t[i], "_"): // only its character set matters, and the parser lacks many
			plain = append(plain, mysql.Charset(strings.Trim(t[i], "`'\""))+"_bin")
		case t.is(i, "PARTITION") && t.is(i+1, "BY") && !slices.ContainsFunc(t[i:], func(word string) bool { return strings.EqualFold(word, "SELECT") }),
			t.is(i, "START") && t.is(i+1, "TRANSACTION") && i+2 == len(t):
			return plain
		default:
			plain = append(plain, t[i])
		}
	}
	return plain
}

// shapeMark is the attribute by which a geometry passes the parser.
const shapeMark = "trailgate geometry"

// mended does without the token at i, which the parser has refused. Only so can a keyword be told from a column of that name.
func (t tokens) mended(i int) (_ tokens, ok bool) {
	replace := func(from, to int, with ...string) (tokens, bool) {
		return slices.Replace(t, from, min(to, len(t)), with...), true
	}
	switch {
	case t.is(i, "VISIBLE", "INVISIBLE") && t.is(i-1, "SET") && t.is(i-3, "ALTER"):
		return replace(i-3, i+1, "FORCE")
	case t.is(i, "VISIBLE", "INVISIBLE") && t.is(i-1, "SET") && t.is(i-4, "ALTER"):
		return replace(i-4, i+1, "FORCE")
	case t.is(i, "VISIBLE", "INVISIBLE"):
		return replace(i, i+1)
	case t.is(i, mysql.Shapes...):
		return replace(i, i+1, "LONGBLOB", "SECONDARY_ENGINE_ATTRIBUTE", "'"+shapeMark+"'")
	case t.is(i, "TABLES") && t.is(i-1, "RENAME"):
		return replace(i, i+1, "TABLE")
	case t.is(i, "SECONDARY") && t.is(i-1, "NOT"):
		return replace(i-1, i+1)
	case t.is(i, "READ") && t.is(i+1, "ONLY") && t.is(i+2, "="):
		return replace(i, i+4, "ENCRYPTION", "'N'")
	case t.is(i, "READ") && t.is(i+1, "ONLY"):
		return replace(i, i+3, "ENCRYPTION", "'N'")
	case t.is(i, "SPATIAL"):
		return replace(i, i+1, "FULLTEXT")
	case t.is(i, "ASCII"):
		return replace(i, i+1, "CHARSET", "latin1")
	case t.is(i, "BYTE"):
		return replace(i, i+1, "CHARSET", "binary")
	case t.is(i, "UNICODE"):
		return replace(i, i+1, "CHARSET", "ucs2")
	case t.is(i+1, "=") && !t.is(i, "CHARSET", "SET", "COLLATE"): // a storage option
		return replace(i, i+3)
	case t.is(i, "SRID", "ENGINE_ATTRIBUTE", "BLOCK_SIZE"):
		return replace(i, i+2)
	case t.is(i, "ARRAY", "ILIKE", "OVER", "RANK", "ROW", "ROWS", "GROUPS", "LEAD", "LAG", "WINDOW", "OF", "RECURSIVE", "EXCEPT", "INTERSECT",
		"UNTIL", "CURRENT_ROLE", "TABLESAMPLE", "LATERAL", "ROW_NUMBER", "DENSE_RANK", "FIRST_VALUE", "LAST_VALUE"): // names in some releases
		return replace(i, i+1, "`"+t[i]+"`")
	}
	return t, false
}

var complaint = regexp.MustCompile(`(?s)^line \d+ column \d+ near "(.*)" ?(?:\(total length (\d+)\))? ?$`)

// parse shows no more of a statement than one word: the rest may hold a password.
func (s Statement) parse(t tokens) (ast.StmtNode, error) {
	p := parser.New()
	p.SetSQLMode(tidb.SQLMode(uint32(s.Mode)))
	p.SetStrictDoubleTypeCheck(false)
	const mostMends = 8192
	for range mostMends {
		node, err := p.ParseOneStmt(strings.Join(t, " "), "utf8mb4", "")
		if err == nil {
			return node, nil
		}
		m := complaint.FindStringSubmatch(err.Error())
		if m == nil {
			return nil, fmt.Errorf("the parser says: %.100s", strings.SplitN(err.Error(), " near ", 2)[0])
		}
		left, i := len(m[1]), len(t)
		if m[2] != "" {
			left, _ = strconv.Atoi(m[2])
		}
		for ; left > 0 && i > 0; left -= len(t[i]) + 1 {
			i--
		}
		var ok bool
		if t, ok = t.mended(i); !ok {
			if i == len(t) || strings.ContainsAny(t[i], `'"`) {
				return nil, fmt.Errorf("the parser stops at its word number %d", i+1)
			}
			return nil, fmt.Errorf("the parser stops at %.64q", t[i])
		}
	}
	return nil, errors.New("the parser refuses too much of it")
}
