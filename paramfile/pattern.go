package paramfile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Pattern is a schema.table name that may hold wildcards: * for any characters
// and ? for one. Unquoted letters fold to lower case. Inside double quotes they
// are exact, and a backslash makes a wildcard an ordinary character.
type Pattern struct {
	text          string
	schema, table namePart
}

type namePart struct {
	symbols []symbol
	matcher *regexp.Regexp
}

type symbol struct {
	char rune
	wild bool
}

var (
	patternSyntax = regexp.MustCompile(`^((?:"[^"]*"|[^".])+)\.((?:"[^"]*"|[^".])+)$`)
	// container is the first part of Oracle's three.
	container  = regexp.MustCompile(`^((?:"[^"]*"|[^".])+)\.((?:"[^"]*"|[^".])+\.(?:"[^"]*"|[^".])+)$`)
	errPattern = errors.New(`a table is named in two parts, such as public.orders, public.* or shop."OrderLines"`)
)

// ParsePattern reads a name as TABLE and MAP take it.
func ParsePattern(text string) (Pattern, error) { return parsePattern(text, false) }

// Caseless returns the pattern as MySQL's and OceanBase's tables are matched with it: its unquoted letters stand for either case.
func (p Pattern) Caseless() Pattern {
	p, _ = parsePattern(p.text, true) // it has been read before
	return p
}

func parsePattern(text string, caseless bool) (Pattern, error) {
	m := patternSyntax.FindStringSubmatch(text)
	if m == nil {
		return Pattern{}, errPattern
	}
	schema, schemaErr := parseNamePart(m[1], caseless)
	table, tableErr := parseNamePart(m[2], caseless)
	if schemaErr != nil || tableErr != nil {
		return Pattern{}, errPattern
	}
	return Pattern{text: text, schema: schema, table: table}, nil
}

func parseNamePart(text string, caseless bool) (part namePart, err error) {
	chars, quoted, expression := []rune(text), false, &strings.Builder{}
	for i := 0; i < len(chars); i++ {
		c, next := chars[i], rune(0)
		if i+1 < len(chars) {
			next = chars[i+1]
		}
		switch {
		case quoted && (c == '"' && next == '"' || c == '\\' && (next == '*' || next == '?')):
			part.symbols = append(part.symbols, symbol{char: next})
			i++
		case c == '"':
			quoted = !quoted
			continue
		case !quoted && 'A' <= c && c <= 'Z': // PostgreSQL folds no other letters
			part.symbols = append(part.symbols, symbol{char: c - 'A' + 'a'})
		default:
			part.symbols = append(part.symbols, symbol{char: c, wild: c == '*' || c == '?'})
		}
		last := namePart{symbols: part.symbols[len(part.symbols)-1:]}.spell(regexp.QuoteMeta, ".*", ".")
		if caseless && !quoted {
			last = "(?i:" + last + ")"
		}
		expression.WriteString(last)
	}
	if len(part.symbols) == 0 {
		return part, errPattern
	}
	part.matcher, err = regexp.Compile(`^(?s:` + expression.String() + `)$`)
	return part, err
}

func (p namePart) spell(literal func(string) string, star, question string) string {
	var b strings.Builder
	for _, s := range p.symbols {
		switch {
		case !s.wild:
			b.WriteString(literal(string(s.char)))
		case s.char == '*':
			b.WriteString(star)
		default:
			b.WriteString(question)
		}
	}
	return b.String()
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// IsZero reports whether there is no pattern.
func (p Pattern) IsZero() bool { return p.text == "" }

// same ignores how the two were spelled.
func (p Pattern) same(other Pattern) bool {
	return slices.Equal(p.schema.symbols, other.schema.symbols) && slices.Equal(p.table.symbols, other.table.symbols)
}

// Match reports whether the pattern matches a table's exact names.
func (p Pattern) Match(schema, table string) bool {
	return p.text != "" && p.schema.matcher.MatchString(schema) && p.table.matcher.MatchString(table)
}

// IsWildcard reports whether the pattern can match more than one table.
func (p Pattern) IsWildcard() bool { return p.hasWildcard('*') || p.hasWildcard('?') }

func (p Pattern) hasWildcard(char rune) bool {
	wildcard := symbol{char: char, wild: true}
	return slices.Contains(p.schema.symbols, wildcard) || slices.Contains(p.table.symbols, wildcard)
}

// Expand returns the name that a TARGET pattern gives a source table: each *
// stands for the whole of the source's name.
func (p Pattern) Expand(schema, table string) (targetSchema, targetTable string) {
	return p.schema.spell(strings.Clone, schema, "?"), p.table.spell(strings.Clone, table, "?")
}

// Like returns the two parts as patterns of SQL's LIKE.
func (p Pattern) Like() (schema, table string) {
	escape := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace
	return p.schema.spell(escape, "%", "_"), p.table.spell(escape, "%", "_")
}
