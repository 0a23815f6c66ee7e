package mapping

import (
	"slices"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Origin is where an output column's values come from.
type Origin struct {
	// Copies is the source's column whose values it has unchanged, or -1.
	Copies int
	// Reads are all the source's columns that it depends on.
	Reads []int
	// Volatile is set if it depends on more than the row, and LooksUp if on a SQLEXEC.
	Volatile, LooksUp bool
}

// Origin describes a column of the branch's Layout.
func (b *Branch) Origin(i int) Origin {
	c := &b.shape.columns[i]
	o := Origin{Copies: c.copies, Reads: c.columns, Volatile: c.volatile, LooksUp: c.lookups > 0}
	if c.copies >= 0 && b.trimmed[c.copies] {
		o.Copies = -1
	}
	return o
}

// Constant returns the value of a column that reads nothing and is not volatile.
func (b *Branch) Constant(i int) trail.Value {
	if v := b.shape.columns[i].Eval(); v.Known() {
		return b.env.Memory.keep(v)
	}
	return trail.Value{}
}

// Filtered reports whether the branch may pass on fewer rows than its table has.
func (b *Branch) Filtered() bool {
	return len(b.filters) > 0 || b.shadowed || b.options.Events&rule.Drops != 0
}

// FiltersByRow reports whether the row alone decides if it passes, and which columns of it do.
func (b *Branch) FiltersByRow() (reads []int, alone bool) {
	for _, f := range b.filters {
		reads = append(reads, f.columns...)
	}
	return reads, !slices.ContainsFunc(b.filters, func(f filter) bool { return f.volatile || f.tested&rule.Inserts == 0 })
}
