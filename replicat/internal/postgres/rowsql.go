package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// rowSQL writes the SQL for a change, with the target table called t. Its
// pieces serve the statements for sets too.
type rowSQL struct {
	*plan.Change
	// text returns the SQL for an operand, as text or as an untyped literal.
	text func(operand) string
}

// appendRowShape appends all that rowSQL.statement depends on beyond the route.
func appendRowShape(shape []byte, c *plan.Change) []byte {
	shape = append(shape, byte(c.Op), flag(len(c.Old) > 0), flag(byWholeRow(c)), flag(c.Op == trail.OpUpdate && mayRenumber(c)))
	for _, v := range c.New {
		shape = append(shape, flag(v.Kind == trail.Absent))
	}
	whole := byWholeRow(c)
	for i, v := range c.Before() {
		if c.Op != trail.OpInsert && (whole || c.Route.Source.Columns[i].Key) {
			shape = append(shape, byte(v.Kind))
		}
	}
	return shape
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// written returns the columns that a change has a new value for, and that the
// target does not compute.
func written(c *plan.Change) (columns []int) {
	for i, v := range c.New {
		if v.Kind != trail.Absent && !c.Route.Columns[i].Generated {
			columns = append(columns, i)
		}
	}
	return columns
}

// lacksKey allows for KEYCOLS, which may name columns that can be NULL.
func lacksKey(c *plan.Change) bool {
	return slices.ContainsFunc(c.Route.Key, func(i int) bool {
		kind := c.Before()[i].Kind
		return kind == trail.Absent || kind == trail.Null && c.Route.Source.Columns[i].NotNull
	})
}

// byWholeRow reports whether a row is found by all that was sent of it. Under
// FULL the key is the source catalog's, which may have got it only after the
// change, so it serves only if the target has it too.
func byWholeRow(c *plan.Change) bool {
	return len(c.Route.Key) == 0 || c.Route.Source.Identity == trail.IdentityFull && len(c.Old) > 0 && (!c.Route.Unique || lacksKey(c))
}

// identifying returns the columns by which the row is found.
func identifying(c *plan.Change) (columns []int) {
	if !byWholeRow(c) {
		return c.Route.Key
	}
	for i, v := range c.Before() {
		if v.Kind != trail.Absent && !c.Route.Columns[i].Generated {
			columns = append(columns, i)
		}
	}
	return columns
}

// mayRenumber reports whether an update may change a column that is GENERATED
// ALWAYS AS IDENTITY, which UPDATE cannot do.
func mayRenumber(c *plan.Change) bool {
	for i, column := range c.Route.Columns {
		if column.AlwaysIdentity && !c.Keeps(i) {
			return true
		}
	}
	return false
}

func (r rowSQL) statement(d dialect) (string, error) {
	switch whole := byWholeRow(r.Change); {
	case r.Op == trail.OpInsert:
		return r.insert(), nil
	case !whole && lacksKey(r.Change):
		return "", errNoIdentity
	case !whole:
		return r.change(join(r.Route.Key, " AND ", r.keyEquals)), nil
	case len(r.Old) == 0 && len(r.Route.Columns) > 0 || r.Route.Source.Identity != trail.IdentityFull:
		return "", errNoIdentity
	}
	return d.changeOne(r, cmp.Or(join(identifying(r.Change), " AND ", r.identical), "true")), nil
}

// change updates or deletes the rows for which where holds.
func (r rowSQL) change(where string) string {
	switch {
	case r.Op == trail.OpDelete:
		return fmt.Sprintf("DELETE FROM %s WHERE %s", r.table(), where)
	case mayRenumber(r.Change):
		return r.renumber(where)
	}
	return r.update(where, "")
}

// update only looks for the rows if there is nothing to set: they must still exist.
func (r rowSQL) update(where, returning string) string {
	if set := r.assignments(written(r.Change)); set != "" {
		return fmt.Sprintf("UPDATE %s SET %s WHERE %s%s", r.table(), set, where, returning)
	}
	return fmt.Sprintf("SELECT FROM %s WHERE %s", r.table(), where)
}

// only leaves out inheritance children, whose changes come under their own names.
func only(table *catalog.Table) string {
	if table.Partitioned {
		return session.Table(table.Name)
	}
	return "ONLY " + session.Table(table.Name)
}

func (r rowSQL) table() string { return only(r.Route.Target) + " AS t" }

func (r rowSQL) name(column int) string { return session.Identifier(r.Route.Columns[column].Name) }

func cast(value, sqlType string) string {
	if sqlType == "" {
		return value
	}
	return value + "::" + sqlType
}

func (r rowSQL) value(o operand) string { return cast(r.text(o), r.Route.Columns[o.column].Unbounded) }

func join(columns []int, separator string, sql func(column int) string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = sql(column)
	}
	return strings.Join(parts, separator)
}

func (r rowSQL) insert() string {
	columns := written(r.Change)
	if len(columns) == 0 {
		return "INSERT INTO " + session.Table(r.Route.Target.Name) + " DEFAULT VALUES"
	}
	return fmt.Sprintf("%s VALUES (%s)", r.into(columns), r.values(columns))
}

func (r rowSQL) into(columns []int) string {
	overriding := ""
	if slices.ContainsFunc(r.Route.Columns, func(c *catalog.Column) bool { return c.AlwaysIdentity }) {
		overriding = " OVERRIDING SYSTEM VALUE"
	}
	return fmt.Sprintf("INSERT INTO %s (%s)%s", session.Table(r.Route.Target.Name), join(columns, ", ", r.name), overriding)
}

func (r rowSQL) values(columns []int) string {
	return join(columns, ", ", func(i int) string { return r.value(operand{column: i}) })
}

func (r rowSQL) isIdentity(column int) bool { return r.Route.Columns[column].AlwaysIdentity }

func (r rowSQL) assignments(columns []int) string {
	return join(slices.DeleteFunc(columns, r.isIdentity), ", ", func(i int) string { return r.name(i) + " = " + r.value(operand{column: i}) })
}

// sameIdentities holds if the row already has the new values of its identity columns.
func (r rowSQL) sameIdentities(columns []int) string {
	columns = slices.DeleteFunc(columns, func(i int) bool { return !r.isIdentity(i) })
	return join(columns, " AND ", func(i int) string { return "t." + r.name(i) + " = " + r.value(operand{column: i}) })
}

// renumber updates the row if its identity columns stay. Otherwise it deletes
// the row and inserts it again.
func (r rowSQL) renumber(where string) string {
	same := r.sameIdentities(written(r.Change))
	return fmt.Sprintf("WITH kept AS (%s), %s, back AS (%s RETURNING 1) SELECT FROM kept UNION ALL SELECT FROM back",
		r.update(where+" AND "+same, " RETURNING 1"), r.gone(fmt.Sprintf("%s AND NOT (%s)", where, same)), r.reinsert(true))
}

// gone deletes rows, and gives them that name.
func (r rowSQL) gone(where string) string {
	columns := "*"
	if len(r.Route.Target.Columns) == 0 {
		columns = "1"
	}
	return fmt.Sprintf("gone AS (DELETE FROM %s WHERE %s RETURNING %s)", r.table(), where, columns)
}

// reinsert inserts the rows of "gone" again, as they were or with the change's new values.
func (r rowSQL) reinsert(changed bool) string {
	var names, values []string
	for _, column := range r.Route.Target.Columns {
		if column.Generated {
			continue
		}
		name := session.Identifier(column.Name)
		value := "gone." + name
		if i := slices.IndexFunc(r.Route.Columns, func(c *catalog.Column) bool { return c.Name == column.Name }); changed && i >= 0 && r.New[i].Kind != trail.Absent {
			value = r.value(operand{column: i})
		}
		names, values = append(names, name), append(values, value)
	}
	columns := ""
	if len(names) > 0 {
		columns = " (" + strings.Join(names, ", ") + ") OVERRIDING SYSTEM VALUE"
	}
	return fmt.Sprintf("INSERT INTO %s%s SELECT %s FROM gone", session.Table(r.Route.Target.Name), columns, strings.Join(values, ", "))
}

func (r rowSQL) keyEquals(i int) string {
	column := r.Route.Columns[i]
	if r.Before()[i].Kind == trail.Null || column.Equals == "" && column.Unbounded == "" { // an untyped literal may not suit =
		return r.identical(i)
	}
	return fmt.Sprintf("t.%s %s %s", r.name(i), cmp.Or(column.Equals, "="), r.value(operand{column: i, before: true}))
}

// identical compares text. Some types have no =, and others have one that
// takes different values for equal; where there is one it only narrows the search.
func (r rowSQL) identical(i int) string {
	column := r.Route.Columns[i]
	if r.Before()[i].Kind == trail.Null {
		return fmt.Sprintf("pg_catalog.num_nulls(t.%s) = 1", r.name(i)) // IS NULL also holds for a composite of NULLs
	}
	value := cast(r.text(operand{column: i, before: true}), column.Bounded)
	sameText := fmt.Sprintf(`%s = (SELECT pg_catalog.format('%%L', %s))`, r.asText(i), value)
	if column.Equals == "" {
		return sameText
	}
	return fmt.Sprintf("t.%s %s (SELECT %s) AND %s", r.name(i), column.Equals, value, sameText)
}

func (r rowSQL) asText(column int) string {
	return fmt.Sprintf(`pg_catalog.format('%%L', t.%s) COLLATE pg_catalog."C"`, r.name(column))
}
