package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// Image is which of a changed row's states a column is read from.
type Image uint8

// Current is the row after the change or, for a delete, before it.
const (
	Current Image = iota
	Before
	After
)

// Scope gives names their meaning. Its nodes read whichever row it is at.
type Scope interface {
	// Column also serves id.column, a result of SQLEXEC.
	Column(name string, image Image) (Node, error)
	// Key is empty for a table without one.
	Key() []Node
	Token(name string) Node
	Fact(Fact) Node
}

// Fault is a part of an expression that cannot be compiled.
type Fault struct {
	At      *syntax.Expr
	Kind    syntax.Kind
	Message string
}

func (f *Fault) Error() string { return f.Message }

// compiler keeps the first fault, and goes on with nodes that are never run.
type compiler struct {
	scope Scope
	fault *Fault
	// expectsMissing is set if the expression tests for that somewhere.
	expectsMissing bool
}

func newCompiler(e *syntax.Expr, scope Scope) *compiler {
	c := &compiler{scope: scope}
	e.Walk(func(e *syntax.Expr) {
		asks := e.Text == "@COLTEST" && slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return strings.EqualFold(arg.Text, "MISSING") })
		c.expectsMissing = c.expectsMissing || e.Form == syntax.Call && (asks || e.Text == "@ABSENT" || e.Text == "@PRESENT")
	})
	return c
}

// Compile binds an expression to a scope.
func Compile(e *syntax.Expr, scope Scope) (Node, *Fault) {
	c := newCompiler(e, scope)
	node := c.node(e)
	return node, c.fault
}

// Condition is Compile for a node that gives "1" or "0", if it is present.
func Condition(e *syntax.Expr, scope Scope) (Node, *Fault) {
	c := newCompiler(e, scope)
	node := c.condition(e)
	return node, c.fault
}

// Holds reports whether a condition's value is true.
func Holds(v Value) bool { return v.State == Present && v.Text[0] == '1' }

// Survey is what an expression needs beyond a row's columns.
type Survey struct {
	Facts  []Fact
	Tokens bool
}

// Check finds the faults that do not depend on a table.
func Check(e *syntax.Expr) (Survey, *Fault) {
	var s anyTable
	_, fault := Compile(e, &s)
	return s.Survey, fault
}

type anyTable struct{ Survey }

func (*anyTable) Column(string, Image) (Node, error) { return Node{}, nil }
func (*anyTable) Key() []Node                        { return nil }

func (s *anyTable) Token(string) Node {
	s.Tokens = true
	return Node{}
}

func (s *anyTable) Fact(f Fact) Node {
	s.Facts = append(s.Facts, f)
	return Node{}
}

// Calls reports whether an expression uses a function.
func Calls(e *syntax.Expr, function string) bool {
	return e.Form == syntax.Call && e.Text == function || slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return Calls(arg, function) })
}

func (c *compiler) failAs(e *syntax.Expr, kind syntax.Kind, format string, args ...any) Node {
	c.fault = cmp.Or(c.fault, &Fault{e, kind, fmt.Sprintf(format, args...)})
	return Node{}
}

func (c *compiler) fail(e *syntax.Expr, format string, args ...any) Node {
	return c.failAs(e, syntax.Invalid, format, args...)
}

func (c *compiler) node(e *syntax.Expr) Node {
	switch e.Form {
	case syntax.Number:
		return Constant(Number, Of(e.Text))
	case syntax.Name, syntax.Quoted:
		return c.column(e, Current)
	case syntax.Call:
		return c.call(e)
	case syntax.Operator:
		return c.operator(e)
	}
	return Constant(Text, Of(e.Text))
}

func (c *compiler) nodes(list []*syntax.Expr) []Node {
	nodes := make([]Node, len(list))
	for i, e := range list {
		nodes[i] = c.node(e)
	}
	return nodes
}

func (c *compiler) column(e *syntax.Expr, image Image) Node {
	if e.Form != syntax.Name && e.Form != syntax.Quoted {
		return c.fail(e, "expected a column's name")
	}
	node, err := c.scope.Column(e.Text, image)
	switch {
	case err != nil && e.Form == syntax.Quoted:
		return c.fail(e, "%v (text goes in single quotes, unless GLOBALS has NOUSEANSISQLQUOTES)", err)
	case err != nil:
		return c.fail(e, "%v", err)
	}
	return node
}

// literal reads an argument that must be known before any row is.
func (c *compiler) literal(e *syntax.Expr, what string) string {
	if len(e.Args) > 0 || e.Form == syntax.Call {
		c.fail(e, "expected %s", what)
	}
	return e.Text
}
