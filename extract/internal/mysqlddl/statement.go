// Package mysqlddl works out what a statement in a binlog does to a catalog.
package mysqlddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	tidb "github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// Statement is one that has succeeded, with the settings that it ran under.
type Statement struct {
	// SQL is in UTF-8.
	SQL      string
	Database string
	// Mode is sql_mode.
	Mode          uint64
	ServerCharset string
	// ImplicitTimestamps is explicit_defaults_for_timestamp = OFF.
	ImplicitTimestamps bool
	// InlineReferences is set if REFERENCES after a column makes a foreign key, as it does from MySQL 9 on.
	InlineReferences bool
}

// Kind is what a statement is about.
type Kind uint8

// Other is for users, views, routines and upkeep.
const (
	Other Kind = iota
	Tables
	Rows
)

// Kind needs only the first words.
func (s Statement) Kind() Kind {
	t := s.tokens(4)
	switch {
	case t.is(0, "INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "SELECT", "WITH", "DO", "CALL", "("):
		return Rows
	case t.is(0, "TRUNCATE"), t.is(0, "CREATE", "ALTER", "DROP", "RENAME") && t.is(1, "TABLE", "TABLES", "DATABASE", "SCHEMA", "INDEX", "UNIQUE", "FULLTEXT"),
		t.is(0, "CREATE") && t.is(2, "INDEX"), t.is(0, "ALTER") && t.is(2, "TABLE"):
		return Tables
	}
	return Other
}

// Written returns the tables that a statement of the kind Rows names as its targets, or nil if they cannot be told.
func (s Statement) Written() []trail.Name {
	t, i := s.tokens(12), 1
	for t.is(i, "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM") {
		i++
	}
	name, next := s.nameAt(t, i)
	if t.is(0, "INSERT", "REPLACE") || t.is(0, "UPDATE") && t.is(next, "SET") || t.is(0, "DELETE") && (next == len(t) || t.is(next, "WHERE", "ORDER", "LIMIT")) {
		return []trail.Name{name}
	}
	return nil
}

func (s Statement) nameAt(t tokens, i int) (name trail.Name, next int) {
	if t.is(i+1, ".") && i+2 < len(t) {
		return trail.Name{Schema: unquote(t[i]), Table: unquote(t[i+2])}, i + 3
	} else if i < len(t) {
		return trail.Name{Schema: s.Database, Table: unquote(t[i])}, i + 1
	}
	return name, i
}

func unquote(token string) string {
	if quote := token[:1]; len(token) > 1 && (quote == "`" || quote == `"`) {
		return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
	}
	return token
}

// Change is what has happened to one table. Before is nil if it is new, and After if it is dropped.
type Change struct {
	Before, After *mysql.Table
	// Truncated is set if that is all.
	Truncated bool
	// MayBeView is set if something that the catalog lacks has been renamed to After, which the catalog does not get either.
	MayBeView bool
	// Stale says why its rows are no longer those that the log has told of, if that is so.
	Stale string
	// Given has the values that its rows got in new columns, by ID. Unvalued is set if some are not known.
	Given    map[uint32]string
	Unvalued bool
}

// run is one statement at work on a catalog of its own.
type run struct {
	Statement
	catalog *mysql.Catalog
	words   tokens
	changes []Change
}

// Apply returns the catalog after a statement of the kind Tables, and leaves the one before as it is. A table
// becomes Unknown if what is done to it cannot be followed. The error is for a statement whose table cannot be told.
func (s Statement) Apply(before *mysql.Catalog) (after *mysql.Catalog, changes []Change, err error) {
	r := &run{Statement: s, catalog: before.Clone(), words: s.tokens(-1).simplified()}
	node, err := s.parse(slices.Clone(r.words))
	if err != nil {
		err = r.giveUp(err)
	} else {
		err = r.apply(node)
	}
	return r.catalog, r.changes, err
}

// giveUp marks each table that a statement may have left different.
func (r *run) giveUp(cause error) error {
	t := r.words
	i := slices.IndexFunc(t, func(word string) bool { return strings.EqualFold(word, "TABLE") })
	if t.is(1, "INDEX") || t.is(2, "INDEX") {
		i = slices.IndexFunc(t, func(word string) bool { return strings.EqualFold(word, "ON") })
	} else if !t.is(0, "CREATE", "ALTER") || i > 2 {
		i = -1
	}
	if t.is(1, "DATABASE", "SCHEMA") && t.is(0, "ALTER") && !slices.ContainsFunc(t, isCharsetWord) {
		return nil
	}
	if i < 0 {
		return fmt.Errorf("a statement that begins with %s cannot be understood (%w)", strings.ToUpper(strings.Join(t[:min(2, len(t))], " ")), cause)
	}
	if t.is(i+1, "IF") {
		i += 3
	}
	name, next := r.nameAt(t, i+1)
	if t.is(i, "EXISTS") && r.catalog.Table(name) != nil {
		return nil
	}
	why := fmt.Sprintf("%s %s cannot be understood (%v)", strings.ToUpper(t[0]), strings.ToUpper(t[1]), cause)
	r.lose(name, why)
	for ; next < len(t); next++ {
		if t.is(next, "RENAME") && !t.is(next+1, "COLUMN", "INDEX", "KEY") || t.is(next, "WITH") && t.is(next+1, "TABLE") {
			if t.is(next+1, "TO", "AS", "TABLE") {
				next++
			}
			name, _ = r.nameAt(t, next+1)
			r.lose(name, why)
		}
	}
	return nil
}

func isCharsetWord(word string) bool {
	return tokens{word}.is(0, "CHARACTER", "CHAR", "CHARSET", "COLLATE")
}

// lose keeps the table's foreign keys, which are better assumed than missed.
func (r *run) lose(name trail.Name, why string) {
	before := r.table(name)
	after := &mysql.Table{Name: before.Name, Unknown: why, Foreign: before.Foreign}
	r.catalog.Put(after)
	r.changes = append(r.changes, Change{Before: before, After: after})
}

// table makes one up if the catalog lacks it.
func (r *run) table(name trail.Name) *mysql.Table {
	if t := r.catalog.Table(name); t != nil {
		return t
	}
	return &mysql.Table{Name: r.folded(name), Unknown: Unseen}
}

// Unseen is why a table that the catalog lacks is not known.
const Unseen = "the schema history does not have the table, perhaps because the user could not see it"

func (r *run) folded(name trail.Name) trail.Name {
	return trail.Name{Schema: r.catalog.Fold(name.Schema), Table: r.catalog.Fold(name.Table)}
}

func (r *run) name(n *ast.TableName) trail.Name {
	return r.folded(trail.Name{Schema: cmp.Or(n.Schema.O, r.Database), Table: n.Name.O})
}

func (r *run) strict() bool { return tidb.SQLMode(r.Mode).HasStrictMode() }

func (r *run) apply(node ast.StmtNode) error {
	switch n := node.(type) {
	case *ast.CreateTableStmt:
		r.create(n)
	case *ast.AlterTableStmt:
		r.alter(r.name(n.Table), n.Specs)
	case *ast.CreateIndexStmt:
		kind := map[ast.IndexKeyType]ast.ConstraintType{ast.IndexKeyTypeNone: ast.ConstraintIndex, ast.IndexKeyTypeUnique: ast.ConstraintUniq}[n.KeyType]
		index := &ast.Constraint{Tp: cmp.Or(kind, ast.ConstraintFulltext), Name: n.IndexName, Keys: n.IndexPartSpecifications}
		r.alter(r.name(n.Table), []*ast.AlterTableSpec{{Tp: ast.AlterTableAddConstraint, Constraint: index}})
	case *ast.DropIndexStmt:
		r.alter(r.name(n.Table), []*ast.AlterTableSpec{{Tp: ast.AlterTableDropIndex, Name: n.IndexName}})
	case *ast.RenameTableStmt:
		for _, pair := range n.TableToTables {
			r.rename(r.name(pair.OldTable), pair.NewTable)
		}
	case *ast.DropTableStmt:
		for _, name := range n.Tables {
			r.drop(r.catalog.Table(r.name(name)))
		}
	case *ast.TruncateTableStmt:
		t := r.table(r.name(n.Table))
		r.changes = append(r.changes, Change{Before: t, After: t, Truncated: true})
	case *ast.CreateDatabaseStmt:
		if name := r.catalog.Fold(n.Name.O); !n.IfNotExists || r.catalog.Databases[name] == "" {
			r.catalog.Databases[name] = cmp.Or(databaseCharset(n.Options), r.ServerCharset)
		}
	case *ast.AlterDatabaseStmt:
		if charset := databaseCharset(n.Options); charset != "" {
			r.catalog.Databases[r.catalog.Fold(cmp.Or(n.Name.O, r.Database))] = charset
		}
	case *ast.DropDatabaseStmt:
		r.dropDatabase(r.catalog.Fold(n.Name.O))
	default:
		return r.giveUp(errors.New("it is no statement of MySQL's"))
	}
	return nil
}

func (r *run) rename(from trail.Name, to *ast.TableName) {
	if r.catalog.Table(from) != nil {
		r.alter(from, []*ast.AlterTableSpec{{Tp: ast.AlterTableRenameTable, NewTable: to}})
		return
	}
	why := fmt.Sprintf("it has come by the rows of %s, which the schema history does not have", from)
	r.changes = append(r.changes, Change{After: &mysql.Table{Name: r.name(to), Unknown: why}, MayBeView: true})
}

func (r *run) drop(t *mysql.Table) {
	if t != nil {
		r.catalog.Remove(t.Name)
		r.changes = append(r.changes, Change{Before: t})
	}
}

func (r *run) dropDatabase(name string) {
	delete(r.catalog.Databases, name)
	for _, t := range r.catalog.Tables() {
		if r.catalog.Fold(t.Name.Schema) == name {
			r.drop(t)
		}
	}
}

func databaseCharset(options []*ast.DatabaseOption) (charset string) {
	for _, o := range options {
		if o.Tp == ast.DatabaseOptionCharset || o.Tp == ast.DatabaseOptionCollate {
			charset = mysql.Charset(o.Value)
		}
	}
	return charset
}

func (r *run) create(n *ast.CreateTableStmt) {
	name := r.name(n.Table)
	if n.IfNotExists && r.catalog.Table(name) != nil {
		return
	}
	e := &edit{run: r, before: &mysql.Table{}, Table: &mysql.Table{Charset: r.catalog.Databases[name.Schema]}}
	if n.ReferTable != nil {
		e.Table = r.table(r.name(n.ReferTable)).Clone()
	}
	e.Name, e.Foreign = name, nil
	e.options(n.Options)
	for _, def := range n.Cols {
		e.Columns = append(e.Columns, e.column(def, e.newID()))
	}
	e.constrain(n.Cols, n.Constraints)
	if n.Select != nil {
		e.fail("it was created and filled by a statement that was logged as such, not as rows")
	}
	after := e.result()
	r.catalog.Put(after)
	r.changes = append(r.changes, Change{After: after})
}
