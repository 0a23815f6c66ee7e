package syntax

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// maxExpression is in tokens. It bounds the depth of an expression's tree.
const maxExpression = 2000

// Form is the kind of an expression's node.
type Form uint8

// The forms, and what Text is for each.
const (
	Number   Form = iota // its digits
	String               // its characters
	Name                 // folded to lower case; it may hold a dot
	Quoted               // what was in double quotes: a name or, in old files, a string
	Call                 // the function, in upper case and with its @
	Operator             // AND, OR or the sign; minus may have one argument
	Variable             // the name after the ?
)

// Expr is a node of an expression.
type Expr struct {
	Form Form
	Text string
	Args []*Expr
	pos  lexer.Position
}

// String writes the expression for messages.
func (e *Expr) String() string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		if args[i] = arg.String(); e.Form == Operator && arg.Form == Operator {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case e.Form == String:
		return "'" + strings.ReplaceAll(e.Text, "'", "''") + "'"
	case e.Form == Quoted:
		return `"` + e.Text + `"`
	case e.Form == Operator && len(args) == 2:
		return args[0] + " " + e.Text + " " + args[1]
	case e.Form == Call && len(args) > 0:
		return e.Text + " (" + strings.Join(args, ", ") + ")"
	}
	return e.Text + strings.Join(args, "")
}

// A statement's words are cut up further, since they may hold operators.
var expressionLexer = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "String", Pattern: stringPattern},
	{Name: "Quoted", Pattern: quotedPattern},
	{Name: "Number", Pattern: `\d+(?:\.\d*)?|\.\d+`},
	{Name: "Function", Pattern: `@\w+`},
	{Name: "Variable", Pattern: `\?[A-Za-z_]\w*`},
	{Name: "Name", Pattern: `[\pL_][\pL\pN_$#]*(?:\.[\pL_][\pL\pN_$#]*)*`},
	{Name: "Sign", Pattern: `(?s:.)`},
})

// Each level of the grammar binds more tightly than the one before.
type (
	disjunction struct {
		Parts []*conjunction `parser:"@@ ( 'OR' @@ )*"`
	}
	conjunction struct {
		Parts []*comparison `parser:"@@ ( 'AND' @@ )*"`
	}
	comparison struct {
		Left  *sum   `parser:"@@"`
		Sign  string `parser:"( @( '<' ( '=' | '>' )? | '>' '='? | '=' | '!' '=' )"`
		Right *sum   `parser:"  @@ )?"`
	}
	sum struct {
		First *product   `parser:"@@"`
		Signs []string   `parser:"( @( '+' | '-' )"`
		Rest  []*product `parser:"  @@ )*"`
	}
	product struct {
		First *operand   `parser:"@@"`
		Signs []string   `parser:"( @( '*' | '/' | '\\\\' )"`
		Rest  []*operand `parser:"  @@ )*"`
	}
	operand struct {
		Pos      lexer.Position
		Negative bool           `parser:"( @'-' | '+' )?"`
		Number   string         `parser:"(   @Number"`
		String   string         `parser:"  | @String"`
		Quoted   string         `parser:"  | @Quoted"`
		Name     string         `parser:"  | @Name"`
		Variable string         `parser:"  | @Variable"`
		Function string         `parser:"  | @Function"`
		Args     []*disjunction `parser:"    ( '(' ( @@ ( ',' @@ )* )? ')' )?"`
		Inner    *disjunction   `parser:"  | '(' @@ ')' )"`
	}
)

var expressionParser = participle.MustBuild[disjunction](participle.Lexer(expressionLexer), participle.CaseInsensitive("Name"), participle.UseLookahead(0))

func operation(sign string, left, right *Expr) *Expr {
	if left == nil {
		return right
	}
	return &Expr{Form: Operator, Text: sign, Args: []*Expr{left, right}, pos: left.pos}
}

func (d *disjunction) tree() (e *Expr) {
	for _, conjunction := range d.Parts {
		var all *Expr
		for _, part := range conjunction.Parts {
			all = operation("AND", all, part.tree())
		}
		e = operation("OR", e, all)
	}
	return e
}

func (c *comparison) tree() *Expr {
	if c.Right == nil {
		return c.Left.tree()
	}
	return operation(strings.Replace(c.Sign, "!=", "<>", 1), c.Left.tree(), c.Right.tree())
}

func (s *sum) tree() *Expr {
	e := s.First.tree()
	for i, next := range s.Rest {
		e = operation(s.Signs[i], e, next.tree())
	}
	return e
}

func (p *product) tree() *Expr {
	e := p.First.tree()
	for i, next := range p.Rest {
		e = operation(p.Signs[i], e, next.tree())
	}
	return e
}

func (o *operand) tree() *Expr {
	e := &Expr{pos: o.Pos}
	switch {
	case o.Inner != nil:
		e = o.Inner.tree()
	case o.Function != "":
		e.Form, e.Text = Call, strings.ToUpper(o.Function)
		for _, arg := range o.Args {
			e.Args = append(e.Args, arg.tree())
		}
	case o.Number != "":
		e.Form, e.Text = Number, o.Number
	case o.Name != "":
		e.Form, e.Text = Name, fold(o.Name)
	case o.Variable != "":
		e.Form, e.Text = Variable, o.Variable[1:]
	case o.String != "":
		e.Form, e.Text = String, unquote(o.String)
	default:
		e.Form, e.Text = Quoted, unquote(o.Quoted)
	}
	if o.Negative {
		return &Expr{Form: Operator, Text: "-", Args: []*Expr{e}, pos: o.Pos}
	}
	return e
}

// Expression reads the terms up to the next comma. After a fault it returns nil.
func (a *Args) Expression() *Expr {
	if !a.More() {
		a.Failf("expected an expression after %s", a.Shown())
		return nil
	}
	var tokens []lexer.Token
	for first := a.terms[0]; len(a.terms) > 0 && !a.terms[0].Comma && !startsAnother(tokens, a.terms); a.terms, a.last = a.terms[1:], first {
		tokens = appendTokens(tokens, a.terms[0])
	}
	if len(tokens) > maxExpression {
		a.Failf("the expression has more than %d parts", maxExpression)
		return nil
	}
	parsed, err := expressionParser.ParseFromLexer(peeking(tokens))
	if err != nil {
		pos := tokens[0].Pos
		if failure, ok := errors.AsType[participle.Error](err); ok {
			pos = cmp.Or(failure.Position(), pos)
		}
		a.failAt(pos, Syntax, "the expression is incomplete, or lacks an operator or a comma here")
		return nil
	}
	return parsed.tree()
}

// startsAnother reports whether, with the comma left out, the terms go on with name = ….
func startsAnother(before []lexer.Token, terms []*term) bool {
	if len(before) == 0 || len(terms) < 2 || terms[1].Word != "=" || !assignable.MatchString(terms[0].Word) {
		return false
	}
	last := before[len(before)-1]
	return last.Value == ")" || last.Type != expressionLexer.Symbols()["Sign"] && !is(last, "AND", "OR")
}

var assignable = regexp.MustCompile(`^(?:` + quotedPattern + `|[\pL_][\pL\pN_$#-]*)$`)

// Walk calls visit for each node.
func (e *Expr) Walk(visit func(*Expr)) {
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}

// FailAt records a fault at a node of an expression that was read.
func (a *Args) FailAt(e *Expr, kind Kind, message string) { a.failAt(e.pos, kind, message) }

func appendTokens(tokens []lexer.Token, t *term) []lexer.Token {
	sign := func(text string) lexer.Token {
		return lexer.Token{Type: expressionLexer.Symbols()["Sign"], Value: text, Pos: t.Pos}
	}
	switch {
	case len(tokens) > maxExpression:
		return tokens
	case t.Comma:
		return append(tokens, sign(","))
	case t.Group != nil:
		tokens = append(tokens, sign("("))
		for _, inner := range t.Group.Terms {
			tokens = appendTokens(tokens, inner)
		}
		return append(tokens, sign(")"))
	}
	// Any character is a token, so there is no error.
	stream, _ := expressionLexer.LexString("", t.Word+t.String)
	for token, _ := stream.Next(); !token.EOF() && len(tokens) <= maxExpression; token, _ = stream.Next() {
		token.Pos = t.Pos // a macro may have made the word, so its parts have no places of their own
		tokens = append(tokens, token)
	}
	return tokens
}
