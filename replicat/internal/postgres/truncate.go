package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
)

// truncateSQL never cascades: the source lists every table that its statement
// reached, and any other is not ours to empty.
func truncateSQL(t *plan.Truncate) string {
	list, options := truncateParts(t)
	return "TRUNCATE " + list + options
}

func truncateParts(t *plan.Truncate) (list, options string) {
	tables := make([]string, len(t.Tables))
	for i, table := range t.Tables {
		tables[i] = only(table)
	}
	if t.RestartIdentity {
		options = " RESTART IDENTITY"
	}
	return strings.Join(tables, ", "), options
}

// empty also names each partitioned table that has a foreign key and no
// partitions but those listed. That removes no more rows, and without it the
// server refuses to truncate the table that the key refers to.
func (postgreSQL) empty(t *plan.Truncate) string {
	if len(t.Shares) > 0 {
		return deleteSQL(t)
	}
	if !slices.ContainsFunc(t.Tables, func(table *catalog.Table) bool { return table.Bound != "" }) {
		return truncateSQL(t)
	}
	names := make([]string, len(t.Tables))
	for i, table := range t.Tables {
		names[i] = session.Literal(session.Table(table.Name))
	}
	list, options := truncateParts(t)
	parents := `SELECT string_agg(DISTINCT ', ' || parent, '') FROM unnest(listed) t, pg_partition_ancestors(t) parent ` +
		`WHERE parent IN (SELECT conrelid FROM pg_constraint WHERE contype = 'f') AND NOT EXISTS ` +
		`(SELECT FROM pg_partition_tree(parent) WHERE isleaf AND NOT listed && ARRAY(SELECT pg_partition_ancestors(relid)))`
	return "DO " + session.Literal(fmt.Sprintf("DECLARE listed regclass[] := ARRAY[%s]; BEGIN EXECUTE concat(%s, (%s), %s); END",
		strings.Join(names, ", "), session.Literal("TRUNCATE "+list), parents, session.Literal(options)))
}

// deleteSQL is one statement, in which foreign keys are checked only when all tables are done.
func deleteSQL(t *plan.Truncate) string {
	deletes := make([]string, len(t.Tables))
	for i, table := range t.Tables {
		where := ""
		if share := t.Shares[table]; share != nil {
			where = " WHERE " + inShare(table, share)
		}
		deletes[i] = fmt.Sprintf("emptied%d AS (DELETE FROM %s%s)", i, only(table), where)
	}
	return "WITH " + strings.Join(deletes, ", ") + " SELECT"
}
