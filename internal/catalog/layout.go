package catalog

import (
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// A stream decides a layout's columns, since the catalog may be ahead of it.
// The catalog only adds what the stream does not tell.

func hasAll(layout *trail.Table, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(layout.Columns, func(c trail.Column) bool { return c.Name == name })
	})
}

// MarkIdentity sets InIdentity, for a stream that does not.
func (t *Table) MarkIdentity(layout *trail.Table) {
	keyed := layout.Identity != trail.IdentityNothing && hasAll(layout, t.IdentityKey...)
	for i, c := range layout.Columns {
		layout.Columns[i].InIdentity = layout.Identity == trail.IdentityFull || keyed && slices.Contains(t.IdentityKey, c.Name)
	}
}

// Complete fills in a layout that has its name, identity and columns.
func (t *Table) Complete(layout *trail.Table) {
	layout.Ancestors, layout.Bound, layout.Inherited = t.Ancestors, t.Bound, t.Inherited
	// Under FULL every column is in the identity, so the key is the catalog's.
	var key []string
	for _, columns := range t.Keys {
		if key == nil && hasAll(layout, columns...) && !slices.ContainsFunc(columns, func(name string) bool { return !t.Column(name).NotNull }) {
			key = columns
		}
	}
	for i := range layout.Columns {
		c := &layout.Columns[i]
		if c.Key = c.InIdentity; layout.Identity == trail.IdentityFull {
			c.Key = slices.Contains(key, c.Name)
		}
		if known := t.Column(c.Name); known != nil {
			c.NotNull, c.Generated, c.AlwaysIdentity = known.NotNull, known.Generated, known.AlwaysIdentity
		}
	}
	for _, c := range t.Columns {
		if c.Generated && !hasAll(layout, c.Name) {
			layout.Unsent = append(layout.Unsent, c.Name)
		}
	}
}

// Layout returns the table as a stream would give it now. Stored says whether that sends stored generated columns.
func (t *Table) Layout(stored bool) *trail.Table {
	layout := &trail.Table{Name: t.Name, Identity: t.Identity}
	for _, c := range t.Columns {
		if !c.Generated || stored && !c.Virtual {
			layout.Columns = append(layout.Columns, trail.Column{Name: c.Name, Type: c.Type})
		}
	}
	t.MarkIdentity(layout)
	t.Complete(layout)
	return layout
}
