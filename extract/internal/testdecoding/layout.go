package testdecoding

import (
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/trail"
)

// table is a wanted table. The plugin never describes one, so its layout is
// pieced together from its rows and from the catalog, which may be ahead of them.
type table struct {
	*Description
	layout *layout
	// rekeyed is the same, for an old row that shows the key to be another.
	rekeyed *layout
}

// layout is a trail's layout, and how the plugin prints its rows.
type layout struct {
	*trail.Table
	printed []column
	// omitted is an old row of which nothing is printed.
	omitted []trail.Value
}

type column struct {
	name, typeName string
	// virtual is set if the plugin prints null, whatever the value. Such a
	// column is not in the trail.
	virtual bool
}

func (c column) is(f *field) bool {
	return c.name == string(f.name) && c.typeName == string(f.typeName)
}

// layoutFor returns a layout that fits a change. A new row names every column.
// Without one, the last layout serves as long as it has the old row's columns.
func (t *table) layoutFor(oldRow, newRow []field, hasNew bool) *layout {
	var printed []column
	switch l := t.layout; {
	case hasNew && (l == nil || !l.isExactly(newRow)):
		printed = columnsOf(newRow)
	case !hasNew && (l == nil || !l.covers(oldRow)):
		printed = t.withCatalog(columnsOf(oldRow))
	}
	if printed != nil {
		identity, key := t.identity(printed)
		t.layout, t.rekeyed = newLayout(t.Now, printed, identity, key), nil
	}
	if len(oldRow) == 0 || t.layout.Identity == trail.IdentityFull || t.layout.hasKeyIn(oldRow) {
		return t.layout
	}
	if t.rekeyed == nil || !t.rekeyed.hasKeyIn(oldRow) {
		var key []string
		for _, f := range oldRow {
			key = append(key, string(f.name))
		}
		t.rekeyed = newLayout(t.Now, t.layout.printed, trail.IdentityIndex, key)
	}
	return t.rekeyed
}

func (l *layout) hasKeyIn(row []field) bool {
	keyed := false
	for _, c := range l.Columns {
		if c.Key && !slices.ContainsFunc(row, func(f field) bool { return string(f.name) == c.Name }) {
			return false
		}
		keyed = keyed || c.Key
	}
	return keyed
}

func (l *layout) isExactly(row []field) bool { return len(row) == len(l.printed) && l.covers(row) }

func (l *layout) covers(row []field) bool {
	for _, c := range l.printed {
		if len(row) > 0 && c.is(&row[0]) {
			row = row[1:]
		}
	}
	return len(row) == 0
}

func columnsOf(row []field) []column {
	columns := make([]column, len(row))
	for i, f := range row {
		columns[i] = column{name: string(f.name), typeName: string(f.typeName)}
	}
	return columns
}

// withCatalog puts the catalog's other columns among those of an old row, which
// keep their order.
func (t *table) withCatalog(row []column) []column {
	next := 0
	for _, c := range t.Now.Columns {
		if i := slices.IndexFunc(row, func(printed column) bool { return printed.name == c.Name }); i >= 0 {
			next = i + 1
		} else if !t.mayBeNewer(c.Name) {
			row = slices.Insert(row, next, column{name: c.Name, typeName: c.BareType})
			next++
		}
	}
	return row
}

func newLayout(now *catalog.Table, printed []column, identity trail.Identity, key []string) *layout {
	l := &layout{Table: &trail.Table{Name: now.Name, Identity: identity}, printed: printed}
	for i, c := range printed {
		typeName, known := c.typeName, now.Column(c.name)
		if known != nil && known.BareType == typeName {
			typeName = known.Type // only the catalog has its modifier
		}
		if printed[i].virtual = known != nil && known.Virtual; !printed[i].virtual {
			l.Columns = append(l.Columns, trail.Column{Name: c.name, Type: typeName, InIdentity: identity == trail.IdentityFull || slices.Contains(key, c.name)})
		}
	}
	now.Complete(l.Table)

	// An old row leaves out its NULLs, and also the columns that have been
	// dropped by then. One that the catalog lacks was dropped, unless the
	// catalog has another in its place: then it may only have been renamed. Of a
	// table that is gone, the catalog tells nothing.
	mayBeRenamed := now.OID == 0 || slices.ContainsFunc(now.Columns, func(known catalog.Column) bool { return !hasColumn(printed, known.Name) })
	l.omitted = make([]trail.Value, len(l.Columns))
	for i, c := range l.Columns {
		if l.Identity == trail.IdentityFull && (mayBeRenamed || now.Column(c.Name) != nil) {
			l.omitted[i].Kind = trail.Null
		}
	}
	return l
}

func (l *layout) appendNew(values []trail.Value, row []field) []trail.Value {
	for i, c := range l.printed {
		if !c.virtual {
			values = append(values, row[i].value)
		}
	}
	return values
}

func (l *layout) appendOld(values []trail.Value, row []field) ([]trail.Value, error) {
	next := len(values)
	values = append(values, l.omitted...)
	for _, c := range l.printed {
		if c.virtual {
			continue
		}
		if len(row) > 0 && c.is(&row[0]) {
			values[next], row = row[0].value, row[1:]
		}
		next++
	}
	if len(row) > 0 {
		return nil, fmt.Errorf("the old row has the column %q, which does not fit the table", row[0].name)
	}
	return values, nil
}
