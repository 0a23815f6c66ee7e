package mysqlddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// edit is a table on its way from before.
type edit struct {
	*run
	*mysql.Table
	before *mysql.Table
	lastID uint32
	// converted is the character set of CONVERT TO.
	converted string
	stale     string
}

// newID is one that nothing of the table has had.
func (e *edit) newID() uint32 {
	if e.lastID == 0 {
		for _, c := range e.before.Columns {
			e.lastID = max(e.lastID, c.ID)
		}
		for _, x := range e.before.Indexes {
			e.lastID = max(e.lastID, x.ID)
		}
	}
	e.lastID++
	return e.lastID
}

func (e *edit) fail(format string, args ...any) {
	e.Unknown = cmp.Or(e.Unknown, fmt.Sprintf(format, args...))
}

func (e *edit) lacks(what, name string) {
	e.fail("a statement names its %s %s, which the schema history does not have", what, name)
}

func (e *edit) result() *mysql.Table {
	for i, c := range e.Columns {
		if e.Column(c.Name) != i {
			e.fail("a statement adds its column %s, which the schema history has already", c.Name)
		}
	}
	if e.Unknown != "" {
		return &mysql.Table{Name: e.Name, Unknown: e.Unknown, Foreign: e.Foreign}
	}
	if i := e.Index(mysql.Primary); i >= 0 {
		for _, name := range e.Indexes[i].Columns {
			e.Columns[e.Column(name)].NotNull = true
		}
	}
	return e.Table
}

// alter follows the server, which takes a statement's clauses by kind and not in their order.
func (r *run) alter(name trail.Name, specs []*ast.AlterTableSpec) {
	before := r.table(name)
	e := &edit{run: r, before: before, Table: before.Clone()}
	for _, spec := range specs {
		e.tableWide(spec)
	}
	e.alterColumns(specs)
	for _, spec := range specs {
		e.constrain(spec.NewColumns, spec.NewConstraints)
		if spec.Tp == ast.AlterTableAddConstraint {
			e.constrain(nil, []*ast.Constraint{spec.Constraint})
		}
	}
	change := Change{Before: before, After: e.result(), Stale: e.stale}
	r.judge(&change)
	r.catalog.Remove(name)
	r.catalog.Put(change.After)
	r.followParent(before, change.After)
	r.changes = append(r.changes, change)
}

func (e *edit) tableWide(spec *ast.AlterTableSpec) {
	switch spec.Tp {
	case ast.AlterTableOption:
		e.options(spec.Options)
	case ast.AlterTableRenameTable:
		e.rename(e.name(spec.NewTable))
	case ast.AlterTableDropPrimaryKey:
		e.dropIndex(mysql.Primary)
	case ast.AlterTableDropIndex:
		e.dropIndex(spec.Name)
	case ast.AlterTableDropForeignKey:
		e.dropForeign(spec.Name)
	case ast.AlterTableDropCheck: // also DROP CONSTRAINT
		if i := e.Index(spec.Constraint.Name); !e.dropForeign(spec.Constraint.Name) && i >= 0 && e.Indexes[i].Unique && !e.says("DROP", "CHECK") {
			e.dropIndex(spec.Constraint.Name)
		}
	case ast.AlterTableRenameIndex:
		if old := e.before.Index(spec.FromKey.O); old >= 0 {
			if i := slices.IndexFunc(e.Indexes, func(x mysql.Index) bool { return x.ID == e.before.Indexes[old].ID }); i >= 0 {
				e.Indexes[i].Name = spec.ToKey.O
			}
		}
	case ast.AlterTableDropPartition, ast.AlterTableTruncatePartition:
		e.stale = "a partition was emptied or dropped, and the log does not say which rows it had"
	case ast.AlterTableExchangePartition:
		e.stale = "a partition was exchanged for a table, and the log does not say which rows they had"
		other := e.table(e.name(spec.NewTable))
		e.changes = append(e.changes, Change{Before: other, After: other, Stale: e.stale})
	case ast.AlterTableImportTablespace, ast.AlterTableImportPartitionTablespace:
		e.stale = "a tablespace was imported, and the log does not say which rows it had"
	}
}

// says reports whether the statement has one word right after the other.
func (r *run) says(first string, second ...string) bool {
	for i, word := range r.words {
		if strings.EqualFold(unquote(word), first) && r.words.is(i+1, second...) {
			return true
		}
	}
	return false
}

func (e *edit) options(options []*ast.TableOption) {
	for _, o := range options {
		switch {
		case o.Tp == ast.TableOptionCharset && o.Default:
			e.Charset = e.catalog.Databases[e.catalog.Fold(e.Name.Schema)]
		case o.Tp == ast.TableOptionCharset, o.Tp == ast.TableOptionCollate:
			e.Charset = mysql.Charset(o.StrValue)
		case o.Tp == ast.TableOptionEngine && strings.EqualFold(o.StrValue, "BLACKHOLE") && e.before.Columns != nil:
			e.stale = "its engine has become one that keeps no rows"
		}
		if o.Tp == ast.TableOptionCharset && o.UintValue == ast.TableOptionCharsetWithConvertTo {
			e.converted = e.Charset
		}
	}
}

func (e *edit) rename(to trail.Name) {
	for i, f := range e.Foreign {
		if number, made := strings.CutPrefix(f.Name, e.Name.Table+foreignInfix); made {
			e.Foreign[i].Name = to.Table + foreignInfix + number
		}
	}
	e.Name = to
}

// alterColumns first deals with the columns that were there, by their former names, and then puts the new and the moved ones in place.
func (e *edit) alterColumns(specs []*ast.AlterTableSpec) {
	type placing struct {
		column mysql.Column
		at     *ast.ColumnPosition
	}
	var placings []placing
	taken := map[uint32]bool{}
	for _, spec := range specs {
		switch i := e.former(spec); {
		case spec.Tp == ast.AlterTableAddColumns:
			for _, def := range spec.NewColumns {
				placings = append(placings, placing{e.column(def, e.newID()), spec.Position})
			}
		case i < 0:
		case spec.Tp == ast.AlterTableDropColumn:
			taken[e.Columns[i].ID] = true
		case spec.Tp == ast.AlterTableRenameColumn:
			e.Columns[i].Name = spec.NewColumnName.Name.O
		default:
			e.Columns[i] = e.column(spec.NewColumns[0], e.Columns[i].ID)
			if e.Columns[i].Generated {
				e.stale = fmt.Sprintf("its generated column %s may have other values now", e.Columns[i].Name)
			}
			if spec.Position != nil && spec.Position.Tp != ast.ColumnPositionNone {
				placings = append(placings, placing{e.Columns[i], spec.Position})
			}
		}
	}
	e.Columns = slices.DeleteFunc(e.Columns, func(c mysql.Column) bool { return taken[c.ID] })
	for _, p := range placings { // until its turn, a column that moves is in its old place for others to follow
		e.Columns = slices.DeleteFunc(e.Columns, func(c mysql.Column) bool { return c.ID == p.column.ID })
		e.Columns = slices.Insert(e.Columns, e.place(p.at), p.column)
	}
	e.setDefaults(specs)
	e.convert()
	e.followColumns()
}

// former returns the place of the column that a clause drops or redefines, or -1.
func (e *edit) former(spec *ast.AlterTableSpec) int {
	var name string
	switch spec.Tp {
	case ast.AlterTableDropColumn, ast.AlterTableChangeColumn, ast.AlterTableRenameColumn:
		name = spec.OldColumnName.Name.O
	case ast.AlterTableModifyColumn:
		name = spec.NewColumns[0].Name.Name.O
	default:
		return -1
	}
	i := e.before.Column(name)
	if i < 0 {
		e.lacks("column", name)
	}
	return i
}

func (e *edit) place(at *ast.ColumnPosition) int {
	switch {
	case at == nil || at.Tp == ast.ColumnPositionNone:
		return len(e.Columns)
	case at.Tp == ast.ColumnPositionFirst:
		return 0
	}
	i := e.Column(at.RelativeColumn.Name.O)
	if i < 0 {
		e.lacks("column", at.RelativeColumn.Name.O)
	}
	return i + 1
}

func (e *edit) setDefaults(specs []*ast.AlterTableSpec) {
	for _, spec := range specs {
		if spec.Tp != ast.AlterTableAlterColumn {
			continue
		}
		def := spec.NewColumns[0]
		i := e.Column(def.Name.Name.O)
		if i < 0 {
			e.lacks("column", def.Name.Name.O)
		} else if e.Columns[i].Default = (mysql.Default{}); len(def.Options) > 0 {
			e.Columns[i].Default = defaultOf(e.Columns[i].Type, def.Options[0].Expr)
		}
	}
}

func (e *edit) convert() {
	for i, c := range e.Columns {
		if e.converted != "" && c.Charset != "" && c.Charset != "binary" {
			e.Columns[i].Type = inCharset(c.Type, e.converted)
		}
	}
}

// renamed returns a column's present name, or "" if it is gone.
func renamed(before, after *mysql.Table, name string) string {
	if old := before.Column(name); old >= 0 {
		if i := slices.IndexFunc(after.Columns, func(c mysql.Column) bool { return c.ID == before.Columns[old].ID }); i >= 0 {
			return after.Columns[i].Name
		}
	}
	return ""
}

// followColumns makes an index that loses a column a new one. The server keeps it whole if a new column takes the name.
func (e *edit) followColumns() {
	for i, x := range e.Indexes {
		var columns []string
		for _, name := range x.Columns {
			now := renamed(e.before, e.Table, name)
			if now == "" && name != "" {
				e.Indexes[i].ID = e.newID()
				if j := e.Column(name); j >= 0 && !slices.ContainsFunc(e.before.Columns, func(c mysql.Column) bool { return c.ID == e.Columns[j].ID }) {
					now = e.Columns[j].Name
				}
			}
			if now != "" || name == "" {
				columns = append(columns, now)
			}
		}
		e.Indexes[i].Columns = columns
	}
	e.Indexes = slices.DeleteFunc(e.Indexes, func(x mysql.Index) bool { return len(x.Columns) == 0 })
	for _, f := range e.Foreign {
		for i, name := range f.Columns {
			f.Columns[i] = cmp.Or(renamed(e.before, e.Table, name), name)
		}
	}
}

// followParent gives the foreign keys that refer to a table its present names.
func (r *run) followParent(before, after *mysql.Table) {
	for _, child := range r.catalog.Referring(before.Name) {
		if child != after {
			child = child.Clone()
			r.catalog.Put(child)
		}
		for i, f := range child.Foreign {
			if !r.catalog.Same(f.Parent, before.Name) {
				continue
			}
			child.Foreign[i].Parent = after.Name
			for j, name := range f.Referenced {
				f.Referenced[j] = cmp.Or(renamed(before, after, name), name)
			}
		}
	}
}
