package testdecoding

import (
	"cmp"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// Description is what the catalog says of a table, and the states that the
// table may have had instead when a change was made.
type Description struct {
	Now     *catalog.Table
	Earlier []home.KnownTable
}

// identity returns one that is safe under every state that has the given
// columns. Its key is all their keys together: that may find no row where the
// true key would, but never finds another.
func (d *Description) identity(printed []column) (identity trail.Identity, key []string) {
	var full, keyless bool
	for _, state := range append([]home.KnownTable{{Identity: d.Now.Identity, Key: d.Now.IdentityKey}}, d.Earlier...) {
		switch {
		case state.Identity == trail.IdentityFull:
			full = true
		case state.Identity == trail.IdentityNothing || len(state.Key) == 0:
			keyless = true
		case !slices.ContainsFunc(state.Key, func(name string) bool { return !hasColumn(printed, name) }):
			identity, key = cmp.Or(identity, state.Identity), append(key, state.Key...)
		}
	}
	switch {
	case key != nil && !keyless:
		return identity, key
	case full && key == nil:
		return trail.IdentityFull, nil
	}
	return trail.IdentityNothing, nil
}

// mayBeNewer reports whether a column may have been added since the change.
func (d *Description) mayBeNewer(name string) bool {
	return slices.ContainsFunc(d.Earlier, func(t home.KnownTable) bool {
		return t.Identity == trail.IdentityFull && !slices.Contains(t.Columns, name)
	})
}

func hasColumn(printed []column, name string) bool {
	return slices.ContainsFunc(printed, func(c column) bool { return c.name == name })
}
