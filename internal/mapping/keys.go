package mapping

import (
	"cmp"
	"errors"
	"slices"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// chooseKey prefers a key of the target: where tables are merged, the source's
// own would also find the others' rows.
func (b *Branch) chooseKey(to *Destination) error {
	s := &b.shape
	if names := b.options.Key; names != nil {
		if s.key = s.indexes(names); s.key == nil {
			return errors.New("KEYCOLS names a column that the statement does not pass on; it takes the target's names")
		}
		return nil
	}
	carried := b.carriedKey()
	if to == nil && carried != nil {
		carried = append(carried, s.indexes(addedConstants(b.options, b.table))...)
	}
	var fallback []int
	for _, names := range cmp.Or(to, &Destination{}).Keys {
		key := s.indexes(names)
		if key == nil || s.some(key, func(c column) bool { return c.fleeting }) {
			continue
		}
		widensCarried := carried != nil && !slices.ContainsFunc(carried, func(i int) bool { return !slices.Contains(key, i) })
		unsure := s.some(key, func(c column) bool { return c.lookups > 0 || !slices.Contains(to.NotNull, c.name) })
		if (widensCarried || !unsure) && b.readsOnly(key, func(c trail.Column) bool { return c.InIdentity }) {
			s.key = key
			return nil
		}
		// NULLs may repeat in a unique key, so the whole row serves better.
		if fallback == nil && (!unsure || b.table.Identity != trail.IdentityFull) {
			fallback = key
		}
	}
	if s.key = carried; carried == nil {
		s.key = fallback
	}
	return nil
}

// carriedKey returns the output's columns for the source's key: each keeps its
// name and reads nothing else, or is a copy.
func (b *Branch) carriedKey() (key []int) {
	for _, source := range keyOf(b.table) {
		i := b.shape.index(b.table.Columns[source].Name)
		if i < 0 || b.shape.columns[i].volatile || !slices.Contains(b.shape.columns[i].columns, source) || !b.readsOnly([]int{i}, func(c trail.Column) bool { return c.Key }) {
			i = slices.IndexFunc(b.shape.columns, func(c column) bool { return c.copies == source })
		}
		if key = append(key, i); i < 0 {
			return nil
		}
	}
	return key
}

// addedConstants returns the columns that COLMAP adds with a literal value. Where
// the target cannot be asked, they are taken to tell several sources' rows apart.
func addedConstants(o *rule.Options, table *trail.Table) (names []string) {
	for _, a := range cmp.Or(o.Map, &rule.ColumnMap{}).Assignments {
		if (a.Value.Form == syntax.String || a.Value.Form == syntax.Number) && !slices.Contains(columnNames(table), a.Name) {
			names = append(names, a.Name)
		}
	}
	return names
}

// readsOnly reports whether the given output columns read only source columns that fit.
func (b *Branch) readsOnly(columns []int, fits func(trail.Column) bool) bool {
	return !b.shape.some(columns, func(c column) bool {
		return slices.ContainsFunc(c.columns, func(source int) bool { return !fits(b.table.Columns[source]) })
	})
}

func (s *shape) some(columns []int, holds func(column) bool) bool {
	return slices.ContainsFunc(columns, func(i int) bool { return holds(s.columns[i]) })
}

// indexes returns nil unless the output has all the columns.
func (s *shape) indexes(names []string) (key []int) {
	for _, name := range names {
		key = append(key, s.index(name))
	}
	if slices.Contains(key, -1) {
		return nil
	}
	return key
}
