// Package history makes up schemas and transactions, as SQL. Its choices come
// from rapid, which shrinks a history that fails to a small one.
package history

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"
)

// History is what happens to an empty schema.
type History struct {
	Schema string
	// Cascades is set if a foreign key changes rows by itself.
	Cascades bool
	// Statements are for one session. Some break a constraint, and are to be
	// rolled back by themselves, as psql does under ON_ERROR_ROLLBACK.
	Statements []string
}

// GoString is what rapid prints of a history.
func (h History) GoString() string {
	return "\n" + h.Schema + "\\set ON_ERROR_ROLLBACK on\n" + strings.Join(h.Statements, ";\n") + ";\n"
}

// Generator makes histories.
var Generator = rapid.Custom(func(t *rapid.T) History {
	b := &builder{T: t}
	b.sql.WriteString(prelude)
	for range rapid.IntRange(1, 4).Draw(t, "tables") {
		b.addTable()
	}
	h := History{Schema: b.sql.String(), Cascades: b.cascades}
	for _, table := range b.tables {
		h.Statements = append(h.Statements, table.insert(t, rapid.IntRange(1, 10).Draw(t, "rows")))
	}
	// Lists of lists are long enough to be of interest, and still shrink to nothing.
	for _, transactions := range rapid.SliceOfN(rapid.SliceOfN(b.transaction(), 0, 10), 1, 10).Draw(t, "transactions") {
		for _, statements := range transactions {
			h.Statements = append(h.Statements, statements...)
		}
	}
	return h
})

func (b *builder) transaction() *rapid.Generator[[]string] {
	step := rapid.Custom(func(t *rapid.T) []string {
		table := pick(t, "table", b.tables...)
		statements := table.change(t)
		if chance(t, 10, "savepoint") {
			statements = append(append([]string{"SAVEPOINT s"}, statements...), pick(t, "end", "ROLLBACK TO s", "RELEASE s"))
		}
		return statements
	})
	return rapid.Custom(func(t *rapid.T) []string {
		statements := []string{"BEGIN"}
		for _, step := range rapid.SliceOfN(step, 1, 6).Draw(t, "steps") {
			statements = append(statements, step...)
		}
		if chance(t, 12, "rollback") {
			return append(statements, "ROLLBACK")
		}
		return append(statements, "COMMIT")
	})
}

func (table *table) change(t *rapid.T) []string {
	where := table.where(t)
	switch pick(t, "change", "insert", "update", "delete", "update", "insert", "move", "update", "swap", "reinsert", "truncate", "insert", "update") {
	case "insert":
		return []string{table.insert(t, pick(t, "rows", 1, 2, 10))}
	case "delete":
		return []string{fmt.Sprintf("DELETE FROM %s WHERE %s", table.name, where)}
	case "move":
		return []string{fmt.Sprintf("UPDATE %s SET k = (k + %d) %% 8 WHERE %s", table.name, rapid.IntRange(1, 7).Draw(t, "by"), where)}
	case "swap":
		return table.swap(t)
	case "reinsert":
		all := table.list(indexes(len(table.columns)))
		return []string{fmt.Sprintf("WITH gone AS (DELETE FROM %s WHERE %s RETURNING *) INSERT INTO %[1]s (%[3]s) SELECT %[3]s FROM gone", table.name, where, all)}
	case "truncate":
		return []string{fmt.Sprintf("TRUNCATE %s CASCADE", pick(t, "relation", table.relations()...))}
	}
	c := table.columns[len(table.columns)-1-rapid.IntRange(0, len(table.columns)-1).Draw(t, "column")]
	set := c.name + " = " + c.value(t)
	if table.numbered && chance(t, 4, "renumber") {
		set += ", n = DEFAULT"
	}
	return []string{fmt.Sprintf("UPDATE %s SET %s WHERE %s", table.name, set, where)}
}

func indexes(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

// nth chooses one row, even among equal ones.
func (table *table) nth(n int) string {
	return fmt.Sprintf("(tableoid, ctid) = (SELECT tableoid, ctid FROM %s r ORDER BY r::text OFFSET %d %% greatest(1, (SELECT count(*) FROM %[1]s)) LIMIT 1)", table.name, n)
}

func (table *table) where(t *rapid.T) string {
	n := rapid.IntRange(0, 7).Draw(t, "row")
	return pick(t, "where", table.nth(n), fmt.Sprint("k = ", n), fmt.Sprint("k % 2 = ", n%2), "true")
}

func (table *table) insert(t *rapid.T, n int) string {
	rows, first := make([]string, n), rapid.IntRange(0, 7).Draw(t, "k")
	for i := range rows {
		values := []string{fmt.Sprint((first + i) % 9)}
		for _, c := range table.columns[1:] {
			values = append(values, c.value(t))
		}
		rows[i] = "(" + strings.Join(values, ", ") + ")"
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", table.name, table.list(indexes(len(table.columns))), strings.Join(rows, ", "))
	if table.deferrable { // which ON CONFLICT refuses
		return insert
	}
	return insert + " ON CONFLICT DO NOTHING"
}

// swap exchanges two unique values by way of a third.
func (table *table) swap(t *rapid.T) (statements []string) {
	c := table.columns[pick(t, "column", append([]int{0}, table.unique...)...)]
	a, b, spare := c.value(t), c.value(t), c.value(t)
	if c.sqlType.name == integer.name {
		spare = "99"
	}
	for _, step := range [][2]string{{a, spare}, {b, a}, {spare, b}} {
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s = (%[4]s)::%s", table.name, c.name, step[1], step[0], c.sqlType.name))
	}
	return statements
}
