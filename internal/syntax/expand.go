package syntax

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

const (
	// maxLevels bounds macros that call macros, and files that include files.
	maxLevels = 32
	// maxWork bounds the tokens that expanding may handle. No file has as many by itself.
	maxWork = 2 * MaxSize
)

// expander replaces macros' calls by their bodies, and INCLUDE by the file.
type expander struct {
	*parse
	open      Opener
	macros    map[string]*macro // by name in lower case, without char
	char      string            // starts the name of a macro or of its parameter
	including []string
	levels    int
	work      int
	runaway   *Error // ends the expansion

	out   []lexer.Token
	depth int // of parentheses at the end of out
}

type macro struct {
	parameters []string
	body       []lexer.Token
}

// arguments are those of the call whose body is being expanded, by parameter.
type arguments map[string][]lexer.Token

func (e *expander) stop(pos lexer.Position, format string, args ...any) {
	if e.runaway == nil {
		e.runaway = e.sources.errorAt(pos, Invalid, fmt.Sprintf(format, args...))
	}
}

func (e *expander) spend(token lexer.Token) {
	if e.work += max(1, len(token.Value)/4); e.work > maxWork {
		e.stop(token.Pos, "the macros expand to more than a file may hold; look for one that multiplies its calls")
	}
}

func (e *expander) emit(token lexer.Token) {
	e.spend(token)
	e.out, e.depth = append(e.out, token), max(0, e.depth+nesting(token))
}

func (e *expander) startsStatement() bool {
	return e.depth == 0 && (len(e.out) == 0 || is(e.out[len(e.out)-1], "\n", ";"))
}

func (e *expander) expand(tokens []lexer.Token, args arguments) {
	for len(tokens) > 0 && e.runaway == nil {
		token := tokens[0]
		e.spend(token)
		switch tokens = tokens[1:]; {
		case e.startsStatement() && is(token, "MACRO"):
			tokens = e.define(token, tokens)
		case e.startsStatement() && is(token, "MACROCHAR", "INCLUDE", "OBEY"):
			n := max(0, slices.IndexFunc(tokens, func(t lexer.Token) bool { return is(t, "\n", ";") }))
			e.directive(token, e.expanded(tokens[:n], args))
			tokens = tokens[n:]
		case token.Type == wordToken && strings.Contains(token.Value, e.char):
			tokens = e.expandWord(token, tokens, args)
		default:
			e.emit(token)
		}
	}
}

// expanded returns the expansion of tokens that start no statement.
func (e *expander) expanded(tokens []lexer.Token, args arguments) []lexer.Token {
	out, depth := e.out, e.depth
	defer func() { e.out, e.depth = out, depth }()
	e.out, e.depth = nil, 1
	e.deeper(tokens, args)
	return e.out
}

func (e *expander) deeper(tokens []lexer.Token, args arguments) {
	if e.levels++; e.levels > maxLevels && len(tokens) > 0 {
		e.stop(tokens[0].Pos, "macros and included files nest deeper than %d; look for a macro that calls itself", maxLevels)
	}
	e.expand(tokens, args)
	e.levels--
}

func (e *expander) directive(keyword lexer.Token, rest []lexer.Token) {
	switch {
	case len(rest) != 1:
		e.fail(keyword.Pos, Invalid, "%s takes one value; put one that holds spaces in single quotes", strings.ToUpper(keyword.Value))
	case !is(keyword, "MACROCHAR"):
		e.include(rest[0])
	case len(e.macros) > 0 || !macroChar.MatchString(rest[0].Value):
		e.fail(keyword.Pos, Invalid, "MACROCHAR takes one of # $ %% ^ ~ !, before the first MACRO")
	default:
		e.char = rest[0].Value
	}
}

var (
	macroChar = regexp.MustCompile(`^[#$%^~!]$`)
	macroName = regexp.MustCompile(`^\w+`)
)

func (e *expander) include(path lexer.Token) {
	name, file, err := e.open(unquote(path.Value))
	if err != nil {
		e.fail(path.Pos, Invalid, "%s cannot be included: %v", e.sources.shown(path.Pos), err)
		return
	}
	defer file.Close()
	if slices.Contains(e.including, name) {
		e.stop(path.Pos, "the files include each other: %s, then %s", strings.Join(e.including, ", then "), name)
		return
	}
	e.work += 1000 // for opening it, however little it holds
	tokens, err := e.lex(name, file)
	if err != nil {
		e.stop(path.Pos, "%v", err)
	}
	e.including = append(e.including, name)
	e.deeper(tokens, nil)
	e.including = e.including[:len(e.including)-1]
}

// define reads: MACRO #name [PARAMS (#a, #b)] BEGIN body END;
func (e *expander) define(keyword lexer.Token, tokens []lexer.Token) (rest []lexer.Token) {
	end := 0
	for end+1 < len(tokens) && (!is(tokens[end], "END") || tokens[end+1].Value != ";") {
		end++
	}
	begin := slices.IndexFunc(tokens[:end], func(t lexer.Token) bool { return is(t, "BEGIN") })
	if end+1 >= len(tokens) || begin < 1 {
		e.fail(keyword.Pos, Syntax, "a macro is written: MACRO %sname PARAMS (%[1]sa, %[1]sb) BEGIN ... END;", e.char)
		return nil
	}
	var names []string
	for _, token := range tokens[:begin] {
		if name, marked := strings.CutPrefix(strings.ToLower(token.Value), e.char); marked && name != "" && macroName.FindString(name) == name {
			names = append(names, name)
		} else if len(names) == 0 || !is(token, "PARAMS", "(", ",", ")", "\n") {
			e.fail(token.Pos, Invalid, "expected a name that starts with %s, not %s", e.char, e.sources.shown(token.Pos))
			return tokens[end+2:]
		}
	}
	// The line breaks around a body would end a statement that it is part of.
	body := tokens[begin+1 : end]
	for len(body) > 0 && body[0].Type == eolToken {
		body = body[1:]
	}
	for len(body) > 0 && body[len(body)-1].Type == eolToken {
		body = body[:len(body)-1]
	}
	e.macros[names[0]] = &macro{parameters: names[1:], body: body}
	return tokens[end+2:]
}

// expandWord replaces the names in a word, outside its quotes. What touches a
// name joins the replacement, so that #schema.orders is one word again.
func (e *expander) expandWord(word lexer.Token, tokens []lexer.Token, args arguments) (rest []lexer.Token) {
	start, text, quoted := len(e.out), word.Value, false
	var joints []int
	piece := func(text string) {
		if text != "" {
			joints = append(joints, len(e.out))
			e.emit(lexer.Token{Type: wordToken, Value: text, Pos: word.Pos})
		}
	}
	for i := 0; i < len(text) && e.runaway == nil; i++ {
		if quoted = quoted != (text[i] == '"'); quoted || text[i] != e.char[0] {
			continue
		}
		name := strings.ToLower(macroName.FindString(text[i+1:]))
		value, isParameter := args[name]
		if !isParameter && e.macros[name] == nil {
			if i == 0 && len(e.out) == start && name != "" {
				e.fail(word.Pos, Invalid, "there is no macro or parameter %s; define it, or INCLUDE its library, before this line", e.sources.shown(word.Pos))
				return tokens[e.callLength(tokens):]
			}
			continue
		}
		piece(text[:i])
		joints, text, i = append(joints, len(e.out)), text[i+1+len(name):], -1
		if isParameter {
			for _, token := range value {
				e.emit(token)
			}
		} else if text == "" {
			n := e.callLength(tokens)
			e.call(word, name, tokens[:n], args)
			tokens = tokens[n:]
		} else {
			e.call(word, name, nil, args)
		}
	}
	piece(text)
	e.join(start, joints)
	return tokens
}

// join makes one word of those that meet at the given places in e.out.
func (e *expander) join(start int, joints []int) {
	tail := e.out[start:]
	e.out = e.out[:start]
	for i, token := range tail {
		_, isJoint := slices.BinarySearch(joints, start+i)
		if last := len(e.out) - 1; i > 0 && isJoint && token.Type == wordToken && e.out[last].Type == wordToken {
			e.out[last].Value += token.Value
			e.spend(e.out[last])
		} else {
			e.out = append(e.out, token)
		}
		if e.runaway != nil {
			return
		}
	}
}

// callLength returns how many tokens are a call's parentheses and what is in them.
func (e *expander) callLength(tokens []lexer.Token) int {
	depth := 0
	for i, token := range tokens {
		if e.spend(token); i == 0 && token.Value != "(" {
			break
		}
		if depth += nesting(token); depth == 0 {
			return i + 1
		}
	}
	return 0
}

func (e *expander) call(word lexer.Token, name string, list []lexer.Token, outer arguments) {
	m, given := e.macros[name], splitArguments(list)
	if len(given) != len(m.parameters) {
		e.fail(word.Pos, Invalid, "%s%s takes %d arguments, not %d; a list goes in braces: {a, b}", e.char, name, len(m.parameters), len(given))
		return
	}
	args := arguments{}
	for i, parameter := range m.parameters {
		args[parameter] = e.expanded(given[i], outer)
	}
	e.deeper(m.body, args)
}

// splitArguments reads a list in parentheses. Braces make one argument of several.
func splitArguments(list []lexer.Token) (given [][]lexer.Token) {
	if len(list) <= 2 {
		return nil
	}
	given = append(given, nil)
	depth := 0
	for _, token := range list[1 : len(list)-1] {
		if depth += nesting(token); token.Type == wordToken {
			text, opens := strings.CutPrefix(token.Value, "{")
			if opens {
				depth++
			}
			text, closes := strings.CutSuffix(text, "}")
			if token.Value = text; closes {
				depth--
			}
		}
		switch last := len(given) - 1; {
		case depth == 0 && token.Value == ",":
			given = append(given, nil)
		case token.Value != "" && token.Type != eolToken:
			given[last] = append(given[last], token)
		}
	}
	return given
}
