package expr

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// common returns the type that all of a choice's results have, if there is one.
func common(results ...Node) Type {
	if slices.ContainsFunc(results, func(n Node) bool { return n.Type != results[0].Type }) {
		return Unknown
	}
	return results[0].Type
}

func compileIf(c *compiler, args []*syntax.Expr) Node {
	test, yes, no := c.condition(args[0]), c.node(args[1]), c.node(args[2])
	return Node{common(yes, no), func() Value {
		switch v := test.Eval(); {
		case v.State != Present:
			return v
		case Holds(v):
			return yes.Eval()
		}
		return no.Eval()
	}}
}

// choose gives the result that goes with the first test to hold. A last argument
// without a partner is the default.
func (c *compiler) choose(args []*syntax.Expr, compileTest func(*syntax.Expr) Node) Node {
	var tests, results []Node
	for ; len(args) > 1; args = args[2:] {
		tests, results = append(tests, compileTest(args[0])), append(results, c.node(args[1]))
	}
	otherwise := Constant(results[0].Type, Value{})
	if len(args) == 1 {
		otherwise = c.node(args[0])
	}
	return Node{common(append(results, otherwise)...), func() Value {
		for i, test := range tests {
			switch v := test.Eval(); {
			case Holds(v):
				return results[i].Eval()
			case !v.Known():
				return v
			}
		}
		return otherwise.Eval()
	}}
}

func compileEval(c *compiler, args []*syntax.Expr) Node { return c.choose(args, c.condition) }

// matching evaluates a subject once, for the tests that build compares it with.
func (c *compiler) matching(subject *syntax.Expr, build func(equals func(*syntax.Expr) Node) Node) Node {
	n := c.node(subject)
	var v Value
	chosen := build(func(e *syntax.Expr) Node {
		test := c.node(e)
		compare := comparer(n.Type, test.Type, true)
		return strict(Number, []Node{test}, func(out []byte, in [][]byte) ([]byte, error) {
			order, err := compare(v.Text, in[0])
			return append(out, truth(order == 0).Text...), err
		})
	})
	return Node{chosen.Type, func() Value {
		if v = n.Eval(); v.State != Present {
			return v
		}
		return chosen.Eval()
	}}
}

func compileCase(c *compiler, args []*syntax.Expr) Node {
	return c.matching(args[0], func(equals func(*syntax.Expr) Node) Node { return c.choose(args[1:], equals) })
}

func compileValOneOf(c *compiler, args []*syntax.Expr) Node {
	return c.matching(args[0], func(equals func(*syntax.Expr) Node) Node {
		found := equals(args[1])
		for _, arg := range args[2:] {
			found = logic(true, found, equals(arg))
		}
		return found
	})
}

// clamp gives the limit in place of a value that lies on the given side of it.
func clamp(side int) compileFunc {
	return func(c *compiler, args []*syntax.Expr) Node {
		nodes := c.nodes(args)
		compare := comparer(nodes[0].Type, nodes[1].Type, false)
		return strict(nodes[0].Type, nodes, func(out []byte, in [][]byte) ([]byte, error) {
			order, err := compare(in[0], in[1])
			if order == side {
				return append(out, in[1]...), err
			}
			return append(out, in[0]...), err
		})
	}
}

// keyword returns the index of an argument among the given ones.
func (c *compiler) keyword(e *syntax.Expr, known ...string) int {
	i := slices.Index(known, strings.ToUpper(e.Text))
	if i < 0 || len(e.Args) > 0 {
		c.fail(e, "expected one of %s", strings.Join(known, ", "))
	}
	return max(i, 0)
}

var stateNames = []string{Missing: "MISSING", Null: "NULL", Present: "PRESENT", Invalid: "INVALID"}

func compileColTest(c *compiler, args []*syntax.Expr) Node {
	var states []State
	for _, arg := range args[1:] {
		states = append(states, State(c.keyword(arg, stateNames...)))
	}
	return c.isIn(c.node(args[0]), states, true)
}

func compileColStat(c *compiler, args []*syntax.Expr) Node {
	values := []Value{{State: Null}, {State: Missing}, {Invalid, []byte("@COLSTAT says that the value is invalid")}}
	return Constant(Unknown, values[c.keyword(args[0], "NULL", "MISSING", "INVALID")])
}

func inImage(image Image) compileFunc {
	return func(c *compiler, args []*syntax.Expr) Node { return c.column(args[0], image) }
}

func compileBeforeAfter(c *compiler, args []*syntax.Expr) Node {
	before, after := c.column(args[0], Before), c.column(args[0], After)
	return Node{before.Type, func() Value {
		if v := before.Eval(); v.Known() {
			return v
		}
		return after.Eval()
	}}
}

// compileRange hashes as docs/sharding.md says. Processes on any machine, of
// any release, must agree on it.
func compileRange(c *compiler, args []*syntax.Expr) Node {
	part, _ := strconv.ParseUint(c.literal(args[0], "a number"), 10, 32)
	parts, _ := strconv.ParseUint(c.literal(args[1], "a number"), 10, 32)
	if part < 1 || part > parts {
		return c.fail(args[0], "@RANGE (i, n) takes whole numbers, with i from 1 to n")
	}
	columns := c.nodes(args[2:])
	if len(columns) == 0 {
		columns = c.scope.Key()
	}
	if len(columns) == 0 { // a hash of whole rows would change with each new column
		return Constant(Number, truth(part == 1))
	}
	var hashed []byte
	return Node{Number, func() Value {
		hashed = hashed[:0]
		for _, column := range columns {
			v := column.Eval()
			if !v.Known() {
				return v
			}
			if column.Type == Number {
				v.Text = withoutScale(v.Text)
			}
			hashed = append(append(hashed, v.Text...), 0)
		}
		sum := sha256.Sum256(hashed)
		return truth(binary.BigEndian.Uint64(sum[:])%parts+1 == part)
	}}
}

// withoutScale gives 1.0 and 1.00, which are one key, one text.
func withoutScale(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 || bytes.IndexByte(number, 'e') >= 0 {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}
