package mysql

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/trail"
)

// Catalog is a server's tables at one moment.
type Catalog struct {
	// Folds is set if the server ignores the letter case of tables' and databases' names.
	Folds bool
	// Databases has the character set of each one's new tables, by its Fold.
	Databases map[string]string
	tables    map[trail.Name]*Table
}

// NewCatalog returns an empty one.
func NewCatalog(folds bool) *Catalog {
	return &Catalog{Folds: folds, Databases: map[string]string{}, tables: map[trail.Name]*Table{}}
}

// Fold gives all spellings of a name the same form.
func (c *Catalog) Fold(name string) string {
	if c.Folds {
		return strings.ToLower(name)
	}
	return name
}

func (c *Catalog) key(name trail.Name) trail.Name {
	return trail.Name{Schema: c.Fold(name.Schema), Table: c.Fold(name.Table)}
}

// Same reports whether two names are one table's.
func (c *Catalog) Same(a, b trail.Name) bool { return c.key(a) == c.key(b) }

// Table returns nil if there is none.
func (c *Catalog) Table(name trail.Name) *Table { return c.tables[c.key(name)] }

// Put adds or replaces a table.
func (c *Catalog) Put(t *Table) { c.tables[c.key(t.Name)] = t }

// Remove takes one out.
func (c *Catalog) Remove(name trail.Name) { delete(c.tables, c.key(name)) }

// Tables returns all, by name.
func (c *Catalog) Tables() []*Table {
	return slices.SortedFunc(maps.Values(c.tables), func(a, b *Table) int {
		return cmp.Or(cmp.Compare(a.Name.Schema, b.Name.Schema), cmp.Compare(a.Name.Table, b.Name.Table))
	})
}

// Referring returns the tables that have a foreign key to one.
func (c *Catalog) Referring(parent trail.Name) (children []*Table) {
	for _, t := range c.tables {
		if slices.ContainsFunc(t.Foreign, func(f ForeignKey) bool { return c.Same(f.Parent, parent) }) {
			children = append(children, t)
		}
	}
	slices.SortFunc(children, func(a, b *Table) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	return children
}

// Clone shares the tables.
func (c *Catalog) Clone() *Catalog {
	return &Catalog{Folds: c.Folds, Databases: maps.Clone(c.Databases), tables: maps.Clone(c.tables)}
}

type storedCatalog struct {
	Folds     bool              `json:"folds"`
	Databases map[string]string `json:"databases"`
	Tables    []*Table          `json:"tables"`
}

// MarshalJSON implements json.Marshaler.
func (c *Catalog) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedCatalog{c.Folds, c.Databases, c.Tables()})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	var stored storedCatalog
	err := json.Unmarshal(data, &stored)
	*c = *NewCatalog(stored.Folds)
	maps.Copy(c.Databases, stored.Databases)
	for _, t := range stored.Tables {
		c.Put(t)
	}
	return err
}

var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema", "oceanbase"}

// IsSystem reports whether a database is the server's own, and so never captured.
func IsSystem(database string) bool {
	return slices.Contains(systemDatabases, strings.ToLower(database))
}

// scope is a condition for one table or, if its name is zero, for all.
func scope(schemaColumn string, name trail.Name) string {
	if name == (trail.Name{}) {
		return " WHERE LOWER(" + schemaColumn + ") NOT IN ('" + strings.Join(systemDatabases, "', '") + "')"
	}
	return " WHERE " + schemaColumn + " = " + Literal(name.Schema) + " AND TABLE_NAME = " + Literal(name.Table)
}

// Catalog reads all that the user may see. It is of one moment only if nothing is altered meanwhile.
func (c *Conn) Catalog(ctx context.Context) (*Catalog, error) {
	catalog, err := c.catalogOf(ctx, trail.Name{})
	if err != nil {
		return nil, err
	}
	rows, err := c.Rows(ctx, "SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME FROM information_schema.SCHEMATA"+scope("SCHEMA_NAME", trail.Name{}))
	for _, row := range rows {
		catalog.Databases[catalog.Fold(row[0])] = Charset(row[1])
	}
	return catalog, err
}

// Table reads one, or returns nil.
func (c *Conn) Table(ctx context.Context, name trail.Name) (*Table, error) {
	catalog, err := c.catalogOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return catalog.Table(name), nil
}

// CheckWhole refuses a table of which the user may read only some columns: the catalog leaves out the others, so nothing would miss them.
func (c *Conn) CheckWhole(ctx context.Context, name trail.Name) error {
	err := c.Exec(ctx, "SELECT * FROM "+Quoted(name)+" LIMIT 0")
	switch code := Code(err); {
	case code == wire.ER_TABLEACCESS_DENIED_ERROR, code == wire.ER_COLUMNACCESS_DENIED_ERROR:
		return fmt.Errorf("the user may not read all columns of %s: grant SELECT on the whole table, or leave it out with TABLEEXCLUDE", name)
	case IsAbsent(err): // it has just been dropped
		return nil
	}
	return err
}

func (c *Conn) catalogOf(ctx context.Context, name trail.Name) (*Catalog, error) {
	catalog := NewCatalog(c.Folds())
	rows, err := c.Rows(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_COLLATION FROM information_schema.TABLES"+scope("TABLE_SCHEMA", name)+" AND TABLE_TYPE = 'BASE TABLE'")
	for _, row := range rows {
		catalog.Put(&Table{Name: trail.Name{Schema: row[0], Table: row[1]}, Charset: Charset(row[2])})
	}
	for _, q := range []struct {
		columns, rest string
		add           func(*Table, []string)
	}{
		{"COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, IS_NULLABLE, EXTRA, GENERATION_EXPRESSION, COLUMN_DEFAULT IS NULL, COLUMN_DEFAULT FROM information_schema.COLUMNS",
			" ORDER BY ORDINAL_POSITION", addColumn},
		{"INDEX_NAME, NON_UNIQUE, COLUMN_NAME, SUB_PART, INDEX_TYPE FROM information_schema.STATISTICS", " ORDER BY SEQ_IN_INDEX, INDEX_NAME", addIndexPart},
		{"CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE",
			" AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY ORDINAL_POSITION, CONSTRAINT_NAME", addForeignPart},
		{"CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS", "", addForeignRules},
	} {
		schema := "TABLE_SCHEMA"
		if strings.HasSuffix(q.columns, "CONSTRAINTS") {
			schema = "CONSTRAINT_SCHEMA"
		}
		if err == nil {
			rows, err = c.Rows(ctx, "SELECT "+schema+", TABLE_NAME, "+q.columns+scope(schema, name)+q.rest)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the source's catalog: %w", err)
		}
		for _, row := range rows {
			if t := catalog.Table(trail.Name{Schema: row[0], Table: row[1]}); t != nil {
				q.add(t, row[2:])
			}
		}
	}
	return catalog, nil
}

func addColumn(t *Table, row []string) {
	name, typ, charset, nullable, extra, expression, noDefault, byDefault := row[0], row[1], row[2], row[3], strings.ToLower(row[4]), row[5], row[6], row[7]
	c := Column{ID: uint32(len(t.Columns) + 1), Name: name, NotNull: nullable == "NO", AutoIncrement: strings.Contains(extra, "auto_increment"), Generated: expression != ""}
	var known bool
	if c.Type, known = ParseType(typ, Charset(charset)); !known {
		t.Unknown = fmt.Sprintf("its column %s has the type %s, which Trailgate does not know", name, typ)
	}
	switch {
	case noDefault == "1":
	case c.Family() == DateTimes && strings.HasPrefix(strings.ToUpper(byDefault), "CURRENT_TIMESTAMP"):
		c.Default.Kind = Now
	// The catalog prints what it cannot as a question mark, and cuts bytes short.
	case strings.Contains(extra, "default_generated"), strings.Contains(byDefault, "?"), c.Family() == Bytes && byDefault != "":
		c.Default.Kind = Opaque
	case c.Family() == Bits:
		n, _ := strconv.ParseUint(strings.Trim(byDefault, "b'"), 2, 64)
		c.Default = c.Constant(strconv.FormatUint(n, 10), true)
	default:
		c.Default = c.Constant(byDefault, false)
	}
	t.Columns = append(t.Columns, c)
}

func addIndexPart(t *Table, row []string) {
	name, repeats, column, prefix, method := row[0], row[1], row[2], row[3], row[4]
	if t.Index(name) < 0 {
		t.Indexes = append(t.Indexes, Index{ID: uint32(len(t.Indexes) + 1), Name: name, Unique: repeats == "0"})
	}
	x := &t.Indexes[t.Index(name)]
	x.Columns, x.Special = append(x.Columns, column), x.Special || column == "" || prefix != "" || method != "BTREE" && method != "HASH"
}

func (t *Table) foreign(name string) *ForeignKey {
	if i := slices.IndexFunc(t.Foreign, func(f ForeignKey) bool { return f.Name == name }); i >= 0 {
		return &t.Foreign[i]
	}
	t.Foreign = append(t.Foreign, ForeignKey{Name: name})
	return &t.Foreign[len(t.Foreign)-1]
}

func addForeignPart(t *Table, row []string) {
	f := t.foreign(row[0])
	f.Columns, f.Parent, f.Referenced = append(f.Columns, row[1]), trail.Name{Schema: row[2], Table: row[3]}, append(f.Referenced, row[4])
}

func addForeignRules(t *Table, row []string) {
	f := t.foreign(row[0])
	f.OnDelete, f.OnUpdate = Action(row[1]), Action(row[2])
}
