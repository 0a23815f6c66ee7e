package mysql

import (
	"context"
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// Untranslated is things of one kind that a Definition lacks.
type Untranslated struct {
	What  string
	Names []string
}

// Untranslated returns those of some tables, and of their databases, as far as the user may see them.
func (c *Conn) Untranslated(ctx context.Context, tables []*Table) (all []Untranslated, err error) {
	add := func(what, name string) {
		i := slices.IndexFunc(all, func(u Untranslated) bool { return u.What == what })
		if i < 0 {
			i, all = len(all), append(all, Untranslated{What: what})
		}
		all[i].Names = append(all[i].Names, name)
	}
	chosen := map[trail.Name]bool{}
	for _, t := range tables {
		chosen[t.Name], chosen[trail.Name{Schema: t.Name.Schema}] = true, true
		t.untranslated(add)
	}
	for _, q := range [][2]string{
		{"ON UPDATE clauses", "TABLE_SCHEMA, TABLE_NAME, CONCAT(TABLE_NAME, '.', COLUMN_NAME) FROM information_schema.COLUMNS WHERE EXTRA LIKE '%on update%'"},
		{"CHECK constraints", "TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS WHERE CONSTRAINT_TYPE = 'CHECK'"},
		{"triggers", "EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE, TRIGGER_NAME FROM information_schema.TRIGGERS"},
		{"partitions", "DISTINCT TABLE_SCHEMA, TABLE_NAME, TABLE_NAME FROM information_schema.PARTITIONS WHERE PARTITION_NAME IS NOT NULL"},
		{"views", "TABLE_SCHEMA, '', TABLE_NAME FROM information_schema.TABLES WHERE TABLE_TYPE = 'VIEW'"},
		{"routines", "ROUTINE_SCHEMA, '', ROUTINE_NAME FROM information_schema.ROUTINES"},
		{"events", "EVENT_SCHEMA, '', EVENT_NAME FROM information_schema.EVENTS"},
	} {
		rows, err := c.Rows(ctx, "SELECT "+q[1]+" ORDER BY 1, 3")
		if err != nil && (!c.OceanBase || Code(err) == 0) { // some of its releases lack some of the views
			return nil, err
		}
		for _, row := range rows {
			if chosen[trail.Name{Schema: row[0], Table: row[1]}] {
				add(q[0], row[0]+"."+row[2])
			}
		}
	}
	return all, nil
}

func (t *Table) untranslated(add func(what, name string)) {
	prefix := t.Name.Schema + "." + t.Name.Table + "."
	for _, column := range t.Columns {
		switch {
		case column.Generated:
			add("expressions of generated columns", prefix+column.Name)
		case column.Default.Kind == Opaque:
			add("defaults that are expressions, or have no like", prefix+column.Name)
		}
		if len(column.Labels) > 0 {
			add("limits of ENUM and SET columns", prefix+column.Name)
		}
	}
	for _, x := range t.Indexes {
		if x.Special && x.Name != Primary {
			add("full-text, spatial, prefix and functional indexes", prefix+x.Name)
		}
	}
}
