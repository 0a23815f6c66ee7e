package mysql

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// notNull is false for a column whose zero dates become NULL.
func (r Rules) notNull(c Column) bool {
	return c.NotNull && (r.ZeroDates != ToNull || c.Family() != Dates && c.Family() != DateTimes)
}

// Layout is how the trail has a table's rows. The binlog has all of each, before and after.
func (r Rules) Layout(t *Table) *trail.Table {
	layout, key := &trail.Table{Name: t.Name, Identity: trail.IdentityFull}, t.Key()
	for _, c := range t.Columns {
		inKey := slices.Contains(key, c.Name)
		layout.Columns = append(layout.Columns, trail.Column{Name: c.Name, Type: c.Postgres(), NotNull: r.notNull(c) || inKey, InIdentity: true, Key: inKey})
	}
	return layout
}

// Definition is a table as PostgreSQL is to have it. A generated column is an ordinary one there.
func (r Rules) Definition(t *Table) *trail.Definition {
	if t == nil {
		return nil
	}
	d := &trail.Definition{Name: t.Name}
	for i, column := range r.Layout(t).Columns {
		c := t.Columns[i]
		defined := trail.ColumnDefinition{ID: c.ID, Name: c.Name, Type: column.Type, NotNull: column.NotNull}
		switch {
		case c.AutoIncrement && c.Family() == Integers:
			defined.Sequence = trail.SequenceDefinition{ID: c.ID, Name: t.Sequence(c), Owned: true, Type: "bigint", Start: 1, Increment: 1, Min: 1, Max: math.MaxInt64}
		case c.Default.Kind == Constant:
			defined.Default = "'" + strings.ReplaceAll(c.Default.Text, "'", "''") + "'"
		case c.Default.Kind == Now && c.Base == "timestamp":
			defined.Default = "CURRENT_TIMESTAMP"
		case c.Default.Kind == Now:
			defined.Default = "LOCALTIMESTAMP"
		}
		d.Columns = append(d.Columns, defined)
	}
	for _, x := range t.Indexes {
		part := trail.Part{ID: x.ID, Name: Within(t.Name.Table, x.Name), Kind: trail.Index, SQL: "USING btree " + ColumnList(x.Columns), Columns: x.Columns}
		switch {
		case x.Name == Primary:
			part.Name, part.Kind, part.SQL = Within(t.Name.Table, "pkey"), trail.PrimaryKey, "PRIMARY KEY "+ColumnList(x.Columns)
		case x.Special:
			continue
		case x.Unique:
			part.Kind = trail.UniqueIndex
		}
		d.Parts = append(d.Parts, part)
	}
	return d
}

// Sequence names the one that stands for a column's AUTO_INCREMENT.
func (t *Table) Sequence(c Column) trail.Name {
	return trail.Name{Schema: t.Name.Schema, Table: Within(t.Name.Table, c.Name+"_seq")}
}

// ColumnList is in PostgreSQL's syntax.
func ColumnList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = session.Identifier(name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// LongestName is PostgreSQL's, in bytes.
const LongestName = 63

// Within names something of a table's in PostgreSQL, where all tables of a schema share the names of indexes and
// sequences. The two underscores keep index b_c of table a apart from index c of table a_b, and from a table a_b_c.
func Within(table, name string) string {
	whole := table + "__" + name
	if len(whole) <= LongestName {
		return whole
	}
	return fmt.Sprintf("%s_%08x", strings.ToValidUTF8(whole[:LongestName-9], ""), crc32.ChecksumIEEE([]byte(whole)))
}

// TooLong returns one of its names that PostgreSQL would cut short, or "".
func (t *Table) TooLong() string {
	names := []string{t.Name.Schema, t.Name.Table}
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return len(name) > LongestName }); i >= 0 {
		return names[i]
	}
	return ""
}

// Postgres is the constraint in that syntax.
func (f ForeignKey) Postgres() string {
	return fmt.Sprintf("FOREIGN KEY %s REFERENCES %s %s ON DELETE %s ON UPDATE %s",
		ColumnList(f.Columns), session.Table(f.Parent), ColumnList(f.Referenced), cmp.Or(f.OnDelete, "NO ACTION"), cmp.Or(f.OnUpdate, "NO ACTION"))
}
