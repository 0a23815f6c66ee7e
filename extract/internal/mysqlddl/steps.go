package mysqlddl

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// Steps tells a change as PostgreSQL would have made it, where a statement that renames does nothing else.
func (c Change) Steps(rules mysql.Rules) (steps []trail.Schema) {
	if c.Before == nil || c.After == nil {
		return []trail.Schema{{Before: rules.Definition(c.Before), After: rules.Definition(c.After)}}
	}
	last := rules.Definition(c.Before)
	step := func(t *mysql.Table) {
		if next := rules.Definition(t); !reflect.DeepEqual(last, next) {
			steps, last = append(steps, trail.Schema{Before: last, After: next}), next
		}
	}
	t := c.Before.Clone()
	t.Columns = slices.DeleteFunc(t.Columns, func(old mysql.Column) bool { return renamed(c.Before, c.After, old.Name) == "" })
	t.Indexes = slices.DeleteFunc(t.Indexes, func(old mysql.Index) bool {
		return !slices.ContainsFunc(c.After.Indexes, func(x mysql.Index) bool { return x.ID == old.ID })
	})
	step(t.Clone())
	final := t.Clone()
	renameColumns(final, func(old mysql.Column) string { return renamed(c.Before, c.After, old.Name) })
	// Columns that take each other's names must first make way.
	renameColumns(t, func(old mysql.Column) string {
		if i := final.Column(old.Name); i >= 0 && final.Columns[i].ID != old.ID {
			return fmt.Sprintf("trailgate_renaming_%d", old.ID)
		}
		return old.Name
	})
	step(t)
	step(final.Clone())
	final.Name = c.After.Name
	step(final)
	step(c.After)
	for i, column := range last.Columns {
		if value, given := c.Given[column.ID]; given {
			last.Columns[i].Missing = &value
		}
	}
	return steps
}

func renameColumns(t *mysql.Table, to func(mysql.Column) string) {
	before := t.Clone()
	for i, c := range t.Columns {
		t.Columns[i].Name = to(c)
	}
	for _, x := range t.Indexes {
		for i, name := range x.Columns {
			x.Columns[i] = renamed(before, t, name)
		}
	}
}
