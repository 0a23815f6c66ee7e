package logdump

import (
	"bytes"
	"slices"

	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Filter passes a change that meets each kind of condition that it has. One table or operation of several is enough.
type Filter struct {
	Tables []paramfile.Pattern
	Ops    []trail.Op
	// Values are texts of which some value must contain one.
	Values []string
	// Columns must each have their value, before or after the change.
	Columns map[string]string
}

func (f *Filter) passes(c change) bool {
	for name, value := range f.Columns {
		if !hasValue(c, func(column string, text []byte) bool { return column == name && string(text) == value }) {
			return false
		}
	}
	return (f.Tables == nil || f.namesTable(c)) && (f.Ops == nil || slices.Contains(f.Ops, c.Op)) && (f.Values == nil || f.findsValue(c))
}

// touches reports whether any one condition holds, which is enough to exclude a change.
func (f *Filter) touches(c change) bool {
	return f.namesTable(c) || slices.Contains(f.Ops, c.Op) || f.findsValue(c)
}

func (f *Filter) namesTable(c change) bool { return slices.ContainsFunc(c.tables(), f.names) }

func (f *Filter) names(table *trail.Table) bool {
	return slices.ContainsFunc(f.Tables, func(p paramfile.Pattern) bool {
		matches := func(name trail.Name) bool { return p.Match(name.Schema, name.Table) }
		return matches(table.Name) || slices.ContainsFunc(table.Ancestors, matches)
	})
}

func (f *Filter) findsValue(c change) bool {
	return slices.ContainsFunc(f.Values, func(value string) bool {
		return hasValue(c, func(_ string, text []byte) bool { return bytes.Contains(text, []byte(value)) })
	})
}

func hasValue(c change, holds func(column string, text []byte) bool) bool {
	for _, row := range [][]trail.Value{c.Old, c.New} {
		for i, v := range row {
			if v.Kind == trail.Text && holds(c.Table.Columns[i].Name, v.Text) {
				return true
			}
		}
	}
	return false
}
