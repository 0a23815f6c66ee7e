package expr

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/trailgate/trailgate/internal/syntax"
)

// orders holds, for each comparison, whether it is true of less, equal and greater.
var orders = map[string][3]bool{
	"=": {false, true, false}, "<>": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false},
	">": {false, false, true}, ">=": {false, true, true},
}

// stateTests are what WHERE compares a column with. @PRESENT there includes NULL.
var stateTests = map[string][]State{"@NULL": {Null}, "@PRESENT": {Present, Null}, "@ABSENT": {Missing}}

func (c *compiler) operator(e *syntax.Expr) Node {
	if len(e.Args) == 1 {
		return arithmetic("-", Constant(Number, truth(false)), c.node(e.Args[0]))
	}
	left, right := e.Args[0], e.Args[1]
	holds, compares := orders[e.Text]
	equality := e.Text == "=" || e.Text == "<>"
	switch states := stateTests[right.Text]; {
	case e.Text == "AND", e.Text == "OR":
		return logic(e.Text == "OR", c.condition(left), c.condition(right))
	case !compares:
		return arithmetic(e.Text, c.node(left), c.node(right))
	case equality && right.Form == syntax.Call && states != nil:
		return c.isIn(c.node(left), states, e.Text == "=")
	}
	a, b := c.node(left), c.node(right)
	compare := comparer(a.Type, b.Type, equality)
	return strict(Number, []Node{a, b}, func(out []byte, in [][]byte) ([]byte, error) {
		order, err := compare(in[0], in[1])
		return append(out, truth(holds[order+1]).Text...), err
	})
}

// isIn cannot say whether a value that is not logged is NULL. It takes one for
// MISSING only in an expression that reckons with that.
func (c *compiler) isIn(n Node, states []State, wanted bool) Node {
	return Node{Number, func() Value {
		v := n.Eval()
		switch {
		case v.State == Unlogged && c.expectsMissing:
			v.State = Missing
		case v.State == Unlogged:
			return v
		}
		return truth(slices.Contains(states, v.State) == wanted)
	}}
}

func (c *compiler) condition(e *syntax.Expr) Node {
	n := c.node(e)
	if _, compares := orders[e.Text]; e.Form == syntax.Operator && (compares || e.Text == "AND" || e.Text == "OR") {
		return n
	}
	var d apd.Decimal
	return strict(Number, []Node{n}, func(out []byte, in [][]byte) ([]byte, error) {
		err := parseTruth(&d, in[0])
		return append(out, truth(!d.IsZero()).Text...), err
	})
}

// logic has SQL's three values: one side that decides outweighs an unknown other.
func logic(decisive bool, a, b Node) Node {
	return Node{Number, func() Value {
		left := a.Eval()
		if left.State == Invalid || left.State == Present && Holds(left) == decisive {
			return left
		}
		right := b.Eval()
		if right.State == Present && Holds(right) == decisive {
			return right
		}
		return worse(left, right)
	}}
}

// comparer picks how two types compare. Values of unknown types are equal as
// text, and have an order only as numbers.
func comparer(a, b Type, equality bool) func(x, y []byte) (int, error) {
	either := func(t Type) bool { return a == t || b == t }
	switch {
	case either(Boolean):
		return byNumber(parseTruth)
	case either(Number), a == Unknown && b == Unknown && !equality:
		return byNumber(parseNumber)
	case either(Time):
		return compareTimes
	case either(Padded):
		return func(x, y []byte) (int, error) { return compareTrimmed(x, y), nil }
	}
	return func(x, y []byte) (int, error) { return bytes.Compare(x, y), nil }
}

func compareTrimmed(x, y []byte) int {
	return bytes.Compare(bytes.TrimRight(x, " "), bytes.TrimRight(y, " "))
}

func parseTruth(d *apd.Decimal, text []byte) error {
	switch strings.ToLower(string(text)) {
	case "t", "true":
		text = truth(true).Text
	case "f", "false":
		text = truth(false).Text
	}
	return parseNumber(d, text)
}
