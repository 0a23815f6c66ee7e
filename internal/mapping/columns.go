package mapping

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// shape is how a branch makes its rows.
type shape struct {
	columns []column
	key     []int
	// reshapes is set unless the rows are the source's own.
	reshapes bool
	// keyFromKey is set if the key cannot change unless the source's does.
	keyFromKey bool
}

// column is one of the output's.
type column struct {
	program
	name string
	// copies is the source's column that it is a copy of, or -1.
	copies int
}

func (s *shape) index(name string) int {
	return slices.IndexFunc(s.columns, func(c column) bool { return c.name == name })
}

func (b *Branch) bindShape(to *Destination) error {
	o, s := b.options, &b.shape
	if err := cmp.Or(b.bindDefaults(to), b.bindAssignments(to)); err != nil {
		return err
	}
	if s.reshapes = o.Map != nil || o.Key != nil || o.Columns != nil || slices.Contains(b.trimmed, true); !s.reshapes {
		s.reshapes = !slices.EqualFunc(s.columns, b.table.Columns, func(a column, b trail.Column) bool { return a.name == b.Name })
	}
	if !s.reshapes {
		s.key, s.keyFromKey = keyOf(b.table), true
		return nil
	}
	if len(s.columns) == 0 {
		return fmt.Errorf("no column of %s is passed on", b.table.Name)
	}
	if err := b.chooseKey(to); err != nil {
		return err
	}
	s.keyFromKey = len(s.key) > 0 && b.readsOnly(s.key, func(c trail.Column) bool { return c.Key })
	b.Layout = b.layout()
	return nil
}

// bindDefaults adds the columns that go by their names.
func (b *Branch) bindDefaults(to *Destination) error {
	o := b.options
	for _, name := range o.Columns {
		// Under a wildcard, each table loses those that it has. So does each layout of one whose columns are followed.
		varies := b.Rule.Source.IsWildcard() || b.env.FollowsSchema
		if _, err := b.index(name); err != nil && !slices.Contains(b.table.Unsent, name) && (!o.Except || !varies || b.hasInAnotherCase(name)) {
			return err
		}
	}
	for i, c := range b.table.Columns {
		if !passesByName(b.options, c.Name) {
			continue
		}
		name := matchName(o.ColumnMatches, c.Name, to)
		if o.Map != nil && to != nil && !slices.Contains(to.Columns, name) {
			b.warnOfDropped(c.Name)
			continue
		}
		if b.shape.index(name) >= 0 {
			return fmt.Errorf("under COLMATCH, two columns of %s go to %q: leave one out with COLSEXCEPT", b.table.Name, name)
		}
		b.needs = needs{}
		b.shape.columns = append(b.shape.columns, column{program{b.column(i, expr.Current), b.needs, "the column " + name}, name, i})
	}
	return nil
}

func passesByName(o *rule.Options, name string) bool {
	return (o.Map == nil || o.Map.UseDefaults) && (o.Columns == nil || slices.Contains(o.Columns, name) != o.Except)
}

func (b *Branch) hasInAnotherCase(name string) bool {
	return slices.ContainsFunc(b.table.Columns, func(c trail.Column) bool { return strings.EqualFold(c.Name, name) })
}

// warnOfDropped spares a column that COLMAP reads, and a table of failed or past changes.
func (b *Branch) warnOfDropped(name string) {
	used := b.options.InsertAll
	for _, a := range b.options.Map.Assignments {
		a.Value.Walk(func(e *syntax.Expr) { used = used || e.Text == name })
	}
	if !used {
		b.env.WarnOnce("USEDEFAULTS leaves out a column that the target lacks; if that is meant, say so with COLSEXCEPT", "table", b.table.Name.String(), "column", name)
	}
}

// matchName returns the target's name for a source column.
func matchName(matches []rule.ColumnMatch, name string, to *Destination) string {
	bare := func(name string) string {
		for _, m := range matches {
			name = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(name, m.Prefix), m.Suffix), name)
		}
		return name
	}
	for _, m := range matches {
		if m.Source == name && (to == nil || slices.Contains(to.Columns, m.Target)) {
			return m.Target
		}
	}
	if to == nil {
		return bare(name)
	}
	if i := slices.IndexFunc(to.Columns, func(other string) bool { return bare(other) == bare(name) }); i >= 0 && !slices.Contains(to.Columns, name) {
		return to.Columns[i]
	}
	return name
}

func (b *Branch) bindAssignments(to *Destination) error {
	if b.options.Map == nil {
		return nil
	}
	for _, a := range b.options.Map.Assignments {
		if to != nil && !slices.Contains(to.Columns, a.Name) {
			return noColumn("target table", b.Target, a.Name, to.Columns)
		}
		// A mask for "Email" that is written email would add a column, and hide nothing.
		if _, err := b.index(a.Name); err != nil && to == nil && b.hasInAnotherCase(a.Name) && b.options.Map.UseDefaults {
			return err
		}
		p, err := b.assignment(a)
		if err != nil {
			return err
		}
		c := column{p, a.Name, -1}
		if len(a.Value.Args) == 0 && len(p.columns) == 1 && !p.volatile {
			c.copies = p.columns[0]
		}
		if i := b.shape.index(a.Name); i >= 0 {
			b.shape.columns[i] = c
		} else {
			b.shape.columns = append(b.shape.columns, c)
		}
	}
	return nil
}

func (b *Branch) layout() *trail.Table {
	layout := *b.table
	layout.Columns, layout.Tokens = nil, nil
	layout.Unsent = slices.DeleteFunc(slices.Clone(layout.Unsent), func(name string) bool { return b.shape.index(name) >= 0 || !passesByName(b.options, name) })
	if b.shape.key != nil && (b.env.process != extract || layout.Identity != trail.IdentityFull) {
		layout.Identity = trail.IdentityIndex
	}
	for i, c := range b.shape.columns {
		described := trail.Column{Type: c.Type.SQL()}
		if c.copies >= 0 {
			described = b.table.Columns[c.copies]
		}
		described.Name, described.Key = c.name, slices.Contains(b.shape.key, i)
		described.InIdentity = described.Key || layout.Identity == trail.IdentityFull
		layout.Columns = append(layout.Columns, described)
	}
	return &layout
}

// Computed reports whether an output column is an expression's, and so has no declared type.
func (b *Branch) Computed(i int) bool { return b.shape.columns[i].copies < 0 }
