package mapping

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// binding is the scope of one statement's expressions on one layout.
type binding struct {
	env     *Env
	table   *trail.Table
	trimmed []bool // for each column
	lookups []*lookup
	// past makes the row before an update the current one.
	past bool

	needs needs // of the expression being compiled
}

// needs is what an expression reads.
type needs struct {
	// columns are the source's, and befores those of them that @BEFORE reads.
	columns, befores []int
	// lookups is how many of the statement's must have run.
	lookups int
	// volatile is set if the value depends on more than the row, and fleeting if
	// it differs from one of the row's changes to the next.
	volatile, fleeting bool
}

// program is a compiled expression.
type program struct {
	expr.Node
	needs
	// text says what it is, for messages.
	text string
}

func newBinding(env *Env, table *trail.Table, o *rule.Options) *binding {
	b := &binding{env: env, table: table}
	for _, c := range table.Columns {
		varying := c.Type == "text" || strings.HasPrefix(c.Type, "character varying") && expr.TypeOf(c.Type) == expr.Text
		b.trimmed = append(b.trimmed, o.TrimSpaces && expr.TypeOf(c.Type) == expr.Padded || o.TrimVarSpaces && varying)
	}
	return b
}

type compileFunc func(*syntax.Expr, expr.Scope) (expr.Node, *expr.Fault)

func (b *binding) compile(compile compileFunc, text string, e *syntax.Expr) (program, error) {
	b.needs = needs{}
	node, fault := compile(e, b)
	if fault != nil {
		return program{}, fmt.Errorf("%.200s: %w", text, fault)
	}
	return program{node, b.needs, text}, nil
}

func (b *binding) assignment(a rule.Assignment) (program, error) {
	return b.compile(expr.Compile, a.Name+" = "+a.Value.String(), a.Value)
}

func columnNames(table *trail.Table) []string {
	names := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		names[i] = c.Name
	}
	return names
}

// noColumn words a name that a table lacks.
func noColumn(what string, table trail.Name, name string, known []string) error {
	if i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(other, name) }); i >= 0 {
		return fmt.Errorf("%s %s has no column %q; write \"%s\", in double quotes", what, table, name, known[i])
	}
	return fmt.Errorf("%s %s has no column %q%s", what, table, name, syntax.Suggestion(name, known))
}

func (b *binding) index(name string) (int, error) {
	if i := slices.IndexFunc(b.table.Columns, func(c trail.Column) bool { return c.Name == name }); i >= 0 {
		return i, nil
	}
	return 0, noColumn("source table", b.table.Name, name, columnNames(b.table))
}

// Column implements expr.Scope.
func (b *binding) Column(name string, image expr.Image) (expr.Node, error) {
	i, err := b.index(name)
	if err == nil {
		return b.column(i, image), nil
	}
	id, result, _ := strings.Cut(name, ".")
	for n, l := range b.lookups {
		if l.ID == id && result != "" && image == expr.Current {
			b.needs.columns, b.needs.lookups, b.needs.volatile = append(b.needs.columns, l.columns...), max(b.needs.lookups, n+1), true
			return l.node(result), nil
		}
	}
	return expr.Node{}, err
}

func (b *binding) column(i int, image expr.Image) expr.Node {
	if b.needs.columns = append(b.needs.columns, i); image == expr.Before {
		b.needs.befores = append(b.needs.befores, i)
	}
	if image != expr.Current {
		b.needs.volatile, b.needs.fleeting = true, true
	}
	c, row := b.table.Columns[i], &b.env.Row
	unlogged := expr.Value{State: expr.Unlogged, Text: []byte(c.Name)}
	return expr.Node{Type: expr.TypeOf(c.Type), Eval: func() expr.Value {
		if image == expr.Before && row.Op == trail.OpInsert || image == expr.After && row.Op == trail.OpDelete {
			return expr.Value{}
		}
		if v := b.value(i, image); v.Kind != trail.Absent {
			return expr.Value{State: expr.State(v.Kind), Text: v.Text}
		}
		return unlogged
	}}
}

// value reads a column in an image that the change has. What an update leaves
// absent it has left as it was.
func (b *binding) value(i int, image expr.Image) (v trail.Value) {
	row := &b.env.Row
	before := image == expr.Before || image == expr.Current && b.past || row.Op == trail.OpDelete
	switch {
	case len(row.Old) == 0 && before && !b.table.Columns[i].Key:
	case len(row.Old) == 0, !before && row.New[i].Kind != trail.Absent:
		v = row.New[i]
	default:
		v = row.Old[i]
	}
	if b.trimmed[i] {
		v.Text = bytes.TrimRight(v.Text, " ")
	}
	return v
}

// keeps reports whether the change is an update that is known to leave the columns as they are.
func (b *binding) keeps(columns ...int) bool {
	row := &b.env.Row
	return row.Op == trail.OpUpdate && !slices.ContainsFunc(columns, func(i int) bool {
		if len(row.Old) == 0 {
			return row.New[i].Kind != trail.Absent && !b.table.Columns[i].Key
		}
		return row.New[i].Kind != trail.Absent && !same(row.Old[i], row.New[i])
	})
}

func same(a, b trail.Value) bool { return a.Kind == b.Kind && bytes.Equal(a.Text, b.Text) }

func keyOf(table *trail.Table) (key []int) {
	for i, c := range table.Columns {
		if c.Key {
			key = append(key, i)
		}
	}
	return key
}

// Key implements expr.Scope.
func (b *binding) Key() (nodes []expr.Node) {
	for _, i := range keyOf(b.table) {
		nodes = append(nodes, b.column(i, expr.Current))
	}
	return nodes
}

// Token implements expr.Scope.
func (b *binding) Token(name string) expr.Node {
	b.needs.volatile = true
	i := slices.IndexFunc(b.table.Tokens, func(t trail.Token) bool { return strings.EqualFold(t.Name, name) })
	switch {
	case i < 0:
		b.env.WarnOnce("the trail has no such token for the table, so @TOKEN is MISSING", "table", b.table.Name.String(), "token", name)
		return expr.Constant(expr.Unknown, expr.Value{})
	case expr.Fact(b.table.Tokens[i].Commit).OfCommit():
		return b.Fact(expr.Fact(b.table.Tokens[i].Commit))
	}
	return expr.Node{Eval: func() expr.Value {
		v := b.env.Row.Tokens[i]
		return expr.Value{State: expr.State(v.Kind), Text: v.Text}
	}}
}
