package mysqlddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/trailgate/trailgate/internal/mysql"
)

// constrain adds the keys that are stated beside columns, and then the others.
func (e *edit) constrain(columns []*ast.ColumnDef, constraints []*ast.Constraint) {
	var all []*ast.Constraint
	for _, def := range columns {
		for _, o := range def.Options {
			kind := map[ast.ColumnOptionType]ast.ConstraintType{ast.ColumnOptionPrimaryKey: ast.ConstraintPrimaryKey, ast.ColumnOptionUniqKey: ast.ConstraintUniq}[o.Tp]
			if o.Tp == ast.ColumnOptionReference && e.InlineReferences {
				kind = ast.ConstraintForeignKey
			}
			all = append(all, &ast.Constraint{Tp: kind, Keys: []*ast.IndexPartSpecification{{Column: def.Name}}, Refer: o.Refer})
		}
	}
	all = append(all, constraints...)
	for _, c := range all {
		if c.Tp != ast.ConstraintNoConstraint && c.Tp != ast.ConstraintCheck && c.Tp != ast.ConstraintForeignKey {
			e.addIndex(c)
		}
	}
	for _, c := range all {
		if c.Tp == ast.ConstraintForeignKey {
			e.addForeign(c)
		}
	}
}

// index spells columns as the table does.
func (e *edit) index(c *ast.Constraint) mysql.Index {
	x := mysql.Index{Name: c.Name, Special: c.Tp == ast.ConstraintFulltext,
		Unique: slices.Contains([]ast.ConstraintType{ast.ConstraintPrimaryKey, ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex}, c.Tp)}
	for _, part := range c.Keys {
		name, whole := "", false
		if part.Column != nil {
			name = part.Column.Name.O
			if i := e.Column(name); i >= 0 {
				name, whole = e.Columns[i].Name, part.Length <= 0 && e.Columns[i].Base != "geometry" || part.Length > 0 && part.Length == e.Columns[i].Length
			} else {
				e.lacks("column", name)
			}
		}
		x.Columns, x.Special = append(x.Columns, name), x.Special || !whole
	}
	return x
}

func (e *edit) addIndex(c *ast.Constraint) {
	x := e.index(c)
	if x.ID = e.newID(); c.Tp == ast.ConstraintPrimaryKey {
		x.Name = mysql.Primary
	}
	if stem := cmp.Or(x.Columns[0], "functional_index"); x.Name == "" {
		x.Name = stem
		for n := 2; e.Index(x.Name) >= 0 || strings.EqualFold(x.Name, mysql.Primary); n++ {
			x.Name = stem + "_" + strconv.Itoa(n)
		}
	}
	// The server drops an index that it has made for a foreign key, without a word, when another can serve.
	e.Indexes = append(slices.DeleteFunc(e.Indexes, func(other mysql.Index) bool { return strings.EqualFold(other.Name, x.Name) }), x)
}

// dropIndex can do without knowing the index, unless that may be the one that rows are found by.
func (e *edit) dropIndex(name string) {
	if old := e.before.Index(name); old >= 0 {
		e.Indexes = slices.DeleteFunc(e.Indexes, func(x mysql.Index) bool { return x.ID == e.before.Indexes[old].ID })
	} else if e.before.Index(mysql.Primary) < 0 && e.before.Key() != nil {
		e.lacks("index", name)
	}
}

// foreignInfix is in the names that the server gives foreign keys.
const foreignInfix = "_ibfk_"

func (e *edit) addForeign(c *ast.Constraint) {
	f := mysql.ForeignKey{Name: c.Name, Columns: e.index(c).Columns, Parent: e.name(c.Refer.Table),
		OnDelete: mysql.Action(c.Refer.OnDelete.ReferOpt.String()), OnUpdate: mysql.Action(c.Refer.OnUpdate.ReferOpt.String())}
	if c.Refer.Table.Schema.O == "" {
		f.Parent.Schema = e.Name.Schema
	}
	for _, part := range c.Refer.IndexPartSpecifications {
		if part.Column != nil {
			f.Referenced = append(f.Referenced, part.Column.Name.O)
		}
	}
	if f.Name == "" || !e.says(f.Name, "FOREIGN") { // a name after FOREIGN KEY is only the index's
		last := 0
		for _, other := range slices.Concat(e.before.Foreign, e.Foreign) {
			n, _ := strconv.Atoi(strings.TrimPrefix(other.Name, e.Name.Table+foreignInfix))
			last = max(last, n)
		}
		f.Name = e.Name.Table + foreignInfix + strconv.Itoa(last+1)
	}
	e.Foreign = append(e.Foreign, f)
	if !slices.ContainsFunc(e.Indexes, func(x mysql.Index) bool {
		return !x.Special && len(x.Columns) >= len(f.Columns) && slices.Equal(x.Columns[:len(f.Columns)], f.Columns)
	}) {
		e.addIndex(c)
	}
}

func (e *edit) dropForeign(name string) (found bool) {
	n := len(e.Foreign)
	e.Foreign = slices.DeleteFunc(e.Foreign, func(f mysql.ForeignKey) bool { return strings.EqualFold(f.Name, name) })
	return len(e.Foreign) < n
}
