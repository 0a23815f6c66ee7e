package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// scanFrom is the number of rows from which one whole scan beats a partial one for each.
const scanFrom = 4

// queueKeyless updates or deletes rows that are known only by their values. It
// makes one statement of them however many they are, since each scans the table.
func (t *Target) queueKeyless(ctx context.Context, step plan.Step) error {
	if len(step.Changes) >= scanFrom && t.dialect.hasRowAddresses() && !slices.ContainsFunc(step.Changes, renumbers) {
		return t.queueSet(ctx, step, nil)
	}
	for _, c := range step.Changes {
		if err := t.queueRow(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func renumbers(c *plan.Change) bool { return c.Op == trail.OpUpdate && mayRenumber(c) }

// keylessSQL joins each row of the set to one of the table's that equal it.
func keylessSQL(kind plan.Kind, c *plan.Change, s *statement) string {
	r := rowSQL{c, func(o operand) string { return "u.v" + s.number(o) }}
	match, set := "true", ""
	if columns := identifying(c); len(columns) > 0 {
		match = join(columns, " AND ", r.joinable)
	}
	if kind == plan.Update {
		set = r.assignments(written(c))
	}
	number := "1"
	if len(s.parameters) > 0 {
		number = "generate_series(1, cardinality($1))"
	}
	found := fmt.Sprintf("(SELECT DISTINCT ON (u.n) t.tableoid AS relation, t.ctid AS address, u.* FROM %s, %s WHERE %s) AS u", r.table(), s.unnested(number+" AS n"), match)
	const where = "t.tableoid = u.relation AND t.ctid = u.address"
	switch {
	case kind == plan.Delete:
		return fmt.Sprintf("DELETE FROM %s USING %s WHERE %s", r.table(), found, where)
	case set == "":
		return "SELECT FROM " + found
	}
	return fmt.Sprintf("UPDATE %s SET %s FROM %s WHERE %s", r.table(), set, found, where)
}

// joinable is identical in a form that a hash join can use. Where the type has
// an operator, IS TRUE spares the server hashing every row's text as well.
func (r rowSQL) joinable(i int) string {
	column := r.Route.Columns[i]
	if r.Before()[i].Kind == trail.Null {
		return r.identical(i)
	}
	value := cast(r.text(operand{column: i, before: true}), column.Bounded)
	sameText := fmt.Sprintf(`%s = pg_catalog.format('%%L', %s) COLLATE pg_catalog."C"`, r.asText(i), value)
	if column.Equals == "" {
		return sameText
	}
	return fmt.Sprintf("t.%s %s %s AND (%s) IS TRUE", r.name(i), column.Equals, value, sameText)
}
