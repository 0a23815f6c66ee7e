package compare

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/session"
)

// edits are the rows of a repair's three statements.
type edits struct {
	deletes, updates, inserts textArrays
	// These are how many rows each must change.
	deleted, updated, inserted int64
}

// rewrites reports whether a key's rows can be repaired only by deleting and inserting them.
func (j *job) rewrites(s *suspect) bool {
	lacking, surplus, tally := j.difference(s)
	for i := range tally.Different {
		for k, c := range j.compared {
			if c.AlwaysIdentity && lacking[i].marks[k] != surplus[i].marks[k] { // which UPDATE cannot set
				return true
			}
		}
	}
	// Without addresses, a statement finds all rows of a key.
	return !j.target.hasRowAddresses() && len(s.seen[atTarget]) > 1 && len(surplus) > 0 && len(s.seen[atSource]) > 0
}

// edit updates where it can, which keeps the values of the target's own columns.
func (j *job) edit(e *edits, s *suspect, replace bool) {
	lacking, surplus, tally := j.difference(s)
	if replace || j.rewrites(s) {
		if tally.Different = 0; !j.target.hasRowAddresses() && len(surplus) > 0 {
			lacking, surplus = s.seen[atSource], s.seen[atTarget]
		}
	}
	locate := func(row instance) [][]byte {
		if j.target.hasRowAddresses() {
			return bytes.Fields([]byte(row.address))
		}
		return unpack([]byte(s.key))
	}
	for i := range tally.Different {
		row := locate(surplus[i])
		for _, c := range j.updatable() {
			row = append(row, lacking[i].values[c.number])
		}
		e.updates.add(row...)
		e.updated++
	}
	for _, row := range surplus[tally.Different:] {
		e.deletes.add(locate(row)...)
		e.deleted++
	}
	for _, row := range lacking[tally.Different:] {
		var values [][]byte
		for _, c := range j.insertable() {
			values = append(values, row.values[c.number])
		}
		if values == nil { // an array must still tell how many rows there are
			values = [][]byte{nil}
		}
		e.inserts.add(values...)
		e.inserted++
	}
}

func (j *job) insertable() []*column {
	return slices.DeleteFunc(slices.Clone(j.columns), func(c *column) bool { return c.Generated })
}

func (j *job) updatable() []*column {
	return slices.DeleteFunc(slices.Clone(j.compared), func(c *column) bool { return c.Generated || c.AlwaysIdentity || slices.Contains(j.key, c) })
}

// locator returns the types of the arrays that find rows, and the condition that does.
func (j *job) locator() (types []string, match string) {
	switch {
	case j.target.hasRowAddresses():
		return []string{"oid", "tid"}, "t.tableoid = u.v0 AND t.ctid = u.v1"
	case j.key == nil:
		own := join(j.compared, ", ", func(_ int, c *column) string { return fmt.Sprintf("t.%s AS c%d", session.Identifier(c.Name), c.number) })
		return []string{"bigint"}, fmt.Sprintf("(SELECT %s FROM (SELECT %s) AS r) = u.v0", j.hasher.of(j.compared), own)
	}
	match = join(j.key, " AND ", func(i int, c *column) string {
		types = append(types, c.sought())
		return fmt.Sprintf("t.%s %s u.v%d", session.Identifier(c.Name), c.equals(), i)
	})
	return types, match
}

func typesOf(columns []*column) (types []string) {
	for _, c := range columns {
		types = append(types, c.Unbounded)
	}
	return types
}

func (j *job) insertSQL() string {
	columns := j.insertable()
	if len(columns) == 0 {
		return "INSERT INTO " + session.Table(j.table.Name) + " SELECT FROM unnest($1)"
	}
	return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM %s", session.Table(j.table.Name),
		join(columns, ", ", func(_ int, c *column) string { return session.Identifier(c.Name) }), unnested(typesOf(columns)))
}

// write checks each count: a rule or a trigger may have done something else.
func (j *job) write(ctx context.Context, w *worker, e edits) error {
	types, match := j.locator()
	assignments := join(j.updatable(), ", ", func(i int, c *column) string {
		return fmt.Sprintf("%s = u.v%d", session.Identifier(c.Name), len(types)+i)
	})
	for _, s := range []struct {
		sql    string
		arrays textArrays
		rows   int64
	}{
		{fmt.Sprintf("DELETE FROM %s AS t USING %s WHERE %s", only(j.table), unnested(types), match), e.deletes, e.deleted},
		{fmt.Sprintf("UPDATE %s AS t SET %s FROM %s WHERE %s", only(j.table), assignments, unnested(slices.Concat(types, typesOf(j.updatable()))), match), e.updates, e.updated},
		{j.insertSQL(), e.inserts, e.inserted},
	} {
		if s.rows == 0 {
			continue
		}
		rows, err := w.query(ctx, atTarget, s.sql, s.arrays, nil)
		if err != nil {
			return err
		}
		if rows != s.rows {
			return fmt.Errorf("a repair's %.6s changed %d rows in place of %d, and was undone: see the table's rules and triggers", s.sql, rows, s.rows)
		}
	}
	return nil
}
