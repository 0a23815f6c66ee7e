package syntax

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes that a file may have, with all that it includes.
const MaxSize = 1 << 20

const (
	stringPattern = `'(?:[^'\n]|'')*'`
	quotedPattern = `"(?:[^"\n]|"")*"`
	wordPattern   = `(?:` + quotedPattern + `|-?[^\s,;()&'"=-])+|[-=]`
	// The options of user@host/database;option=value do not end the statement.
	loginPattern = `\w[\w.-]*@[\w.:/-]+(?:[;?]\w+=[^\s,;()'"]+)+`
	// Only the SQL after one of these may run over lines inside its quotes.
	sqlKeywordPattern = `(?i:QUERY|SQLEXEC)\s+`
)

// No keyword is a token of its own, so each can also serve as a name.
var statementLexer = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "space", Pattern: `[ \t\f]+|--[^\n]*|&[ \t]*(?:--[^\n]*)?(?:\n|$)`},
	{Name: "EOL", Pattern: `\n`},
	{Name: "SQL", Pattern: sqlKeywordPattern + `(?:'(?:[^']|'')*'|"(?:[^"]|"")*")`},
	{Name: "String", Pattern: stringPattern},
	{Name: "Word", Pattern: loginPattern + `|` + wordPattern},
	{Name: "Punct", Pattern: `[,;()]`},
	{Name: "Stray", Pattern: `.`},
})

var (
	eolToken  = statementLexer.Symbols()["EOL"]
	wordToken = statementLexer.Symbols()["Word"]
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText returns a file as any system's editor has saved it, if it has at most so many bytes.
func ReadText(name string, r io.Reader, limit int) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(r, xunicode.BOMOverride(transform.Nop)), int64(limit+1)))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", name, err)
	}
	if len(raw) > limit {
		return "", fmt.Errorf("%s is larger than 1 MiB, the limit for a parameter or command file with all that it includes", name)
	}
	return lineEnds.Replace(string(raw)), nil
}

// cutPassword stands for one that runs into a comment. No token can have this value by itself.
const cutPassword = "--"

// lex returns a file's tokens, which end in an EOL.
func (p *parse) lex(name string, r io.Reader) ([]lexer.Token, error) {
	text, err := ReadText(name, r, MaxSize-p.size)
	if err != nil {
		return nil, err
	}
	p.size, text = p.size+len(text), text+"\n"
	p.sources.add(name, text)
	stream, err := statementLexer.LexString(name, text)
	if err != nil {
		return nil, err
	}
	tokens, err := lexer.ConsumeAll(stream)
	if err != nil {
		return nil, err
	}
	tokens[len(tokens)-1].Type, tokens[len(tokens)-1].Value = eolToken, "\n"
	for i := 1; i < len(tokens)-1; i++ {
		if is(tokens[i-1], "PASSWORD") && tokens[i].Type == wordToken && strings.HasPrefix(text[tokens[i].Pos.Offset+len(tokens[i].Value):], "--") {
			tokens[i].Value = cutPassword
		}
	}
	return withoutComments(splitSQL(tokens)), nil
}

var (
	sqlKeyword   = regexp.MustCompile(`^` + sqlKeywordPattern)
	continuation = regexp.MustCompile(`&[ \t]*\n`)
)

// splitSQL makes a word and a string of each SQL token.
func splitSQL(tokens []lexer.Token) (split []lexer.Token) {
	sqlToken, stringToken := statementLexer.Symbols()["SQL"], statementLexer.Symbols()["String"]
	for _, token := range tokens {
		if token.Type == sqlToken {
			keyword := sqlKeyword.FindString(token.Value)
			split = append(split, lexer.Token{Type: wordToken, Value: strings.TrimSpace(keyword), Pos: token.Pos})
			token.Pos.Advance(keyword)
			token.Type, token.Value = stringToken, continuation.ReplaceAllString(token.Value[len(keyword):], "\n")
		}
		split = append(split, token)
	}
	return split
}

// withoutComments drops each COMMENT with the rest of its line. In parentheses
// that word is a column's name.
func withoutComments(tokens []lexer.Token) (kept []lexer.Token) {
	depth, hiddenLine := 0, 0
	for _, token := range tokens {
		switch {
		case token.Pos.Line == hiddenLine && token.Type != eolToken:
			continue
		case depth == 0 && is(token, "COMMENT"):
			hiddenLine = token.Pos.Line
			continue
		}
		depth, kept = max(0, depth+nesting(token)), append(kept, token)
	}
	return kept
}

func is(token lexer.Token, keywords ...string) bool {
	for _, keyword := range keywords {
		if strings.EqualFold(token.Value, keyword) {
			return true
		}
	}
	return false
}

func nesting(token lexer.Token) int {
	switch token.Value {
	case "(":
		return 1
	case ")":
		return -1
	}
	return 0
}

// problemOf says what is wrong with a token by itself, and where.
func problemOf(token lexer.Token) (lexer.Position, string) {
	switch token.Value {
	case `'`, `"`:
		return token.Pos, "this quote is not closed on its line"
	case cutPassword:
		return token.Pos, "-- starts a comment, even inside a password; put the password in single quotes"
	case "&":
		return token.Pos, "& continues a line only at its end; put a value that holds one in single quotes"
	}
	offset, problem := oddCharacter(token.Value)
	token.Pos.Advance(token.Value[:offset])
	return token.Pos, problem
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

// replay is a lexer that gives tokens which have been made already.
type replay []lexer.Token

func (r *replay) Next() (lexer.Token, error) {
	token := (*r)[0]
	if len(*r) > 1 {
		*r = (*r)[1:]
	} else {
		*r = replay{lexer.EOFToken(token.Pos)}
	}
	return token, nil
}

// peeking takes at least one token.
func peeking(tokens []lexer.Token) *lexer.PeekingLexer {
	peek, _ := lexer.Upgrade((*replay)(&tokens)) // replay never fails
	return peek
}
