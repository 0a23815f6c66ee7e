package schema

import (
	"regexp"
	"slices"
	"strings"
)

// A trail is data. What it has as SQL goes into a statement only if it can be no more than the part that it stands for.

// typeSyntax is what format_type prints.
var typeSyntax = regexp.MustCompile(`^(?:[a-z_]\w*|(?:"[^"\n]*")+)(?:\.(?:[a-z_]\w*|(?:"[^"\n]*")+))?` +
	`(?: varying| precision|\([\w,-]+\)| with(?:out)? time zone| to| year| month| day| hour| minute| second)*(?:\[\])?$`)

// IsType reports whether text can be nothing but the name of a type.
func IsType(text string) bool { return typeSyntax.MatchString(text) }

func (p *planner) typeName(text string) string {
	if !IsType(text) {
		p.fail("%.80q is not the name of a type", text)
	}
	return text
}

func (p *planner) word(text string, allowed ...string) string {
	if !slices.Contains(allowed, text) {
		p.fail("%.80q is none of %s", text, strings.Join(allowed, ", "))
	}
	return text
}

// token has no comment, no dollar quote, and no string with a prefix, which may give its backslashes a meaning.
var token = regexp.MustCompile(`^\s*((?:"[^"]*")+|(?:'[^']*')+|\w+(?:&?['"])?|--|/\*|[-+*/<>=~!@#%^&|?:.,()\[\]])`)

func (p *planner) expression(text string) string { return "(" + p.clause(text) + ")" }

// clause admits tokens in balanced parentheses, with no comma outside them, and notes what they may call.
func (p *planner) clause(text string) string {
	depth, previous := 0, ""
	for rest := text; rest != "" && depth >= 0; {
		m := token.FindStringSubmatch(rest)
		if m == nil {
			depth = -1
			break
		}
		now := m[1]
		switch prefixed := !strings.ContainsAny(now[:1], `'"`) && strings.ContainsAny(now, `'"`); {
		case prefixed || now == "--" || now == "/*" || now == "," && depth == 0:
			depth = -1
		case now == "(":
			p.mayCall(previous)
			depth++
		case now == "[":
			depth++
		case now == ")" || now == "]":
			depth--
		case previous == ".": // (x).f is f(x)
			p.mayCall(now)
		}
		previous, rest = now, rest[len(m[0]):]
	}
	if depth != 0 {
		p.fail("%.200q is not SQL as a server prints it", text)
	}
	return text
}

func (p *planner) mayCall(name string) {
	if quoted, is := strings.CutPrefix(name, `"`); is {
		p.Calls = append(p.Calls, strings.ReplaceAll(quoted[:len(quoted)-1], `""`, `"`))
	} else {
		p.Calls = append(p.Calls, strings.ToLower(name))
	}
}
