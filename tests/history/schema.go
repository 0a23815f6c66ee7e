package history

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/session"
)

type column struct {
	sqlType
	name string
	// large values are stored out of line, so an update may not send them.
	large   bool
	ordered bool
	notNull bool
}

// table has the int column k, by which statements choose rows.
type table struct {
	name    string
	columns []column // k is the first
	// unique indexes the columns that some index keeps apart, by themselves or with others.
	unique      []int
	partitioned bool
	keyedByK    bool
	deferrable  bool
	numbered    bool // it has the identity column n
}

// chance shrinks to false.
func chance(t *rapid.T, oneIn int, label string) bool {
	return rapid.IntRange(1, oneIn).Draw(t, label) == oneIn
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

// types is uniform: rapid favours small numbers, which would leave most types untried.
var types = rapid.Custom(func(t *rapid.T) (c column) {
	all := slices.Concat(orderedTypes, unorderedTypes)
	i := 0
	for range 6 {
		if i *= 2; rapid.Bool().Draw(t, "bit") {
			i++
		}
	}
	if i >= len(all) {
		return column{sqlType: orderedTypes[1], large: true}
	}
	return column{sqlType: all[i], ordered: i < len(orderedTypes)}
})

// builder writes a schema.
type builder struct {
	*rapid.T
	sql      strings.Builder
	tables   []*table
	cascades bool
}

func (b *builder) printf(format string, args ...any) { fmt.Fprintf(&b.sql, format+";\n", args...) }

func (b *builder) addTable() {
	t := &table{name: fmt.Sprint("t", len(b.tables)), columns: []column{{sqlType: integer, name: "k", ordered: true}}, partitioned: chance(b.T, 3, "partitioned")}
	for i, c := range rapid.SliceOfN(types, 0, 4).Draw(b.T, "columns") {
		c.name = fmt.Sprint("c", i)
		t.columns = append(t.columns, c)
	}
	parents := slices.DeleteFunc(slices.Clone(b.tables), func(t *table) bool { return !t.keyedByK })
	refers := len(parents) > 0 && chance(b.T, 2, "refers")
	if refers {
		t.columns = append(t.columns, column{sqlType: integer, name: "parent", ordered: true})
	}
	b.create(t)
	if refers {
		action := pick(b.T, "action", "NO ACTION", "CASCADE", "SET NULL")
		b.cascades = b.cascades || action != "NO ACTION"
		b.printf("ALTER TABLE %s ADD FOREIGN KEY (parent) REFERENCES %s (k) ON DELETE %s ON UPDATE %[3]s DEFERRABLE", t.name, pick(b.T, "parent", parents...).name, action)
	}
	b.addKey(t)
	for range rapid.IntRange(0, 2).Draw(b.T, "indexes") {
		b.printf("CREATE UNIQUE INDEX ON %s (%s)%s", t.name, t.list(b.uniqueColumns(t)), pick(b.T, "partial", "", " WHERE k % 2 = 0"))
	}
	b.tables = append(b.tables, t)
}

func (b *builder) create(t *table) {
	var definitions []string
	for _, c := range t.columns {
		definitions = append(definitions, c.name+" "+c.sqlType.name)
	}
	if chance(b.T, 6, "generated") {
		definitions = append(definitions, "g int GENERATED ALWAYS AS (k * 2) STORED")
	}
	if t.numbered = !t.partitioned && chance(b.T, 6, "numbered"); t.numbered {
		definitions = append(definitions, "n int GENERATED ALWAYS AS IDENTITY")
	}
	if create := fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(definitions, ", ")); t.partitioned {
		b.printf("%s PARTITION BY RANGE (k)", create)
		b.printf("CREATE TABLE %s_low PARTITION OF %[1]s FOR VALUES FROM (0) TO (3)", t.name)
		b.printf("CREATE TABLE %s_rest PARTITION OF %[1]s DEFAULT", t.name)
	} else {
		b.printf("%s", create)
	}
	for _, c := range t.columns {
		if c.large {
			b.printf("ALTER TABLE %s ALTER %s SET STORAGE EXTERNAL", t.name, c.name)
		}
	}
}

// uniqueColumns includes k where a partitioned table needs that.
func (b *builder) uniqueColumns(t *table) (chosen []int) {
	for i, c := range t.columns {
		if c.ordered && (i == 0 && t.partitioned || rapid.Bool().Draw(b.T, "indexed")) {
			chosen = append(chosen, i)
		}
	}
	if chosen == nil {
		chosen = []int{0}
	}
	t.unique = append(t.unique, chosen...)
	return chosen
}

func (t *table) list(columns []int) string {
	var names []string
	for _, i := range columns {
		names = append(names, t.columns[i].name)
	}
	return strings.Join(names, ", ")
}

func (b *builder) addKey(t *table) {
	kind := pick(b.T, "key", "primary", "none", "primary, with all old values", "index", "deferrable")
	if kind != "none" {
		key := b.uniqueColumns(t)
		for _, i := range key {
			t.columns[i].notNull = true
			b.printf("ALTER TABLE %s ALTER %s SET NOT NULL", t.name, t.columns[i].name)
		}
		switch {
		case kind == "deferrable":
			b.printf("ALTER TABLE %s ADD PRIMARY KEY (%s) DEFERRABLE", t.name, t.list(key))
		case kind == "index" && !t.partitioned:
			b.printf("CREATE UNIQUE INDEX %s_identity ON %[1]s (%s)", t.name, t.list(key))
			b.printf("ALTER TABLE %s REPLICA IDENTITY USING INDEX %[1]s_identity", t.name)
		default:
			b.printf("ALTER TABLE %s ADD PRIMARY KEY (%s)", t.name, t.list(key))
		}
		t.deferrable = kind == "deferrable"
		t.keyedByK = !t.deferrable && slices.Equal(key, []int{0})
	}
	if kind != "primary" && kind != "index" {
		for _, name := range t.relations() {
			b.printf("ALTER TABLE %s REPLICA IDENTITY FULL", name)
		}
	}
}

func (t *table) relations() []string {
	if t.partitioned {
		return []string{t.name, t.name + "_low", t.name + "_rest"}
	}
	return []string{t.name}
}

func (c column) value(t *rapid.T) string {
	if !c.notNull && chance(t, 6, "null") {
		return "NULL"
	}
	literal := session.Literal(pick(t, "value", c.values...))
	if c.large && !chance(t, 4, "small") {
		return "repeat(" + literal + " || '.', 2100)"
	}
	return literal
}
