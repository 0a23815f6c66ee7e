package mapping

import (
	"slices"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// This is the part of a branch that only an Extract has: how its rows look in the trail.

const extract = paramfile.Extract

// images says which values the trail goes without. A table without a key needs them all.
type images struct{ unchanged, unchangedBefores, befores, deleted bool }

func (b *Branch) images() (drops images) {
	o := b.options
	if b.env.process != extract || b.shape.key == nil {
		return drops
	}
	if drops.unchanged = o.CompressUpdates; !o.AllBefores {
		drops.befores = o.IgnoreBefores || o.CompressUpdates && !o.GetBefores
		drops.unchangedBefores, drops.deleted = o.CompressUpdates, o.CompressDeletes
	}
	return drops
}

func (b *Branch) bindTrailLayout() error {
	layout, drops := *b.Layout, b.images()
	for _, name := range slices.Concat(b.options.Conflicts.Update.Columns, b.options.Conflicts.Delete.Columns) {
		if b.shape.index(name) < 0 && !b.Rule.Source.IsWildcard() {
			return noColumn("for GETBEFORECOLS,", b.Target, name, columnNames(b.Layout))
		}
	}
	for _, a := range b.options.Tokens {
		p := program{Node: expr.Constant(expr.Unknown, expr.Value{})}
		if a.Fact == "" {
			var err error
			if p, err = b.assignment(a); err != nil {
				return err
			}
		}
		b.tokens, layout.Tokens = append(b.tokens, p), append(layout.Tokens, trail.Token{Name: a.Name, Commit: string(a.Fact)})
	}
	if (drops.befores || drops.unchangedBefores || drops.deleted) && layout.Identity == trail.IdentityFull {
		layout.Identity, layout.Columns = trail.IdentityIndex, slices.Clone(layout.Columns)
		for i, c := range layout.Columns {
			layout.Columns[i].InIdentity = c.Key || !drops.deleted || b.options.Conflicts.Delete.Has(c.Name, false) || b.options.Conflicts.Update.Has(c.Name, true)
		}
	}
	if layout.Name, layout.Ancestors = b.Target, b.Above; len(b.Above) == 0 {
		layout.Bound = ""
	}
	layout.Partial = layout.Partial || b.Share().Divided() // so that Replicats know themselves for shards
	if layout.Partial || len(b.tokens) > 0 || drops != (images{}) || layout.Name != b.table.Name || !slices.Equal(layout.Ancestors, b.table.Ancestors) {
		b.Layout = &layout
	}
	return nil
}

// reduce leaves values out. The rows may be the source's, which other branches still need.
func (b *Branch) reduce(o *Output) {
	drops := b.images()
	if o.Op == trail.OpInsert || len(o.Old) == 0 || drops == (images{}) {
		return
	}
	before, after := b.env.Memory.row(len(o.Old)), b.env.Memory.row(len(o.New))
	wanted := &b.options.Conflicts
	needsOld := wanted.Update.Kind != 0
	for i, c := range b.Layout.Columns {
		if o.Op == trail.OpDelete {
			if c.Key || !drops.deleted || wanted.Delete.Has(c.Name, false) {
				before[i] = o.Old[i]
			}
			continue
		}
		unchanged := o.New[i].Kind == trail.Absent || same(o.Old[i], o.New[i])
		if c.Key || !drops.befores && (!unchanged || !drops.unchangedBefores) || wanted.Update.Has(c.Name, !unchanged) {
			before[i] = o.Old[i]
		}
		if c.Key || !unchanged || !drops.unchanged {
			after[i] = o.New[i]
		}
		// An unchanged key that is stored out of line is only in the old row.
		needsOld = needsOld || c.Key && !same(o.Old[i], o.New[i])
	}
	if o.Old, o.New = before, after; o.Op == trail.OpUpdate && drops.befores && !needsOld {
		o.Old = nil
	}
}

func (b *Branch) attachTokens(o *Output) *Error {
	o.Tokens = b.env.Memory.row(len(b.tokens))
	for i := range b.tokens {
		v := b.tokens[i].Eval()
		if v.State == expr.Invalid {
			return b.failure(b.tokens[i].text, v)
		}
		o.Tokens[i] = b.env.Memory.keep(v)
	}
	return nil
}
