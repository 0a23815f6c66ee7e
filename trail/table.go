package trail

import (
	"regexp"
	"strings"
)

// Name is a table's schema and name, exactly as the catalog spells them.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// String is for people: it quotes only the parts that need it.
func (n Name) String() string {
	quote := func(part string) string {
		if plainName.MatchString(part) {
			return part
		}
		return `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return quote(n.Schema) + "." + quote(n.Table)
}

// Identity is a table's replica identity: which old values the source sends.
type Identity string

// The replica identities of PostgreSQL and YugabyteDB.
const (
	IdentityDefault Identity = "default"
	IdentityIndex   Identity = "index"
	IdentityFull    Identity = "full"
	IdentityNothing Identity = "nothing"
	// IdentityChange sends the key and, of an update, only the columns that it assigned.
	IdentityChange Identity = "change"
)

// Table is a table's layout at the moment of a change. It is never modified
// once written or read: a changed layout is another Table. A Reader gives
// equal layouts the same pointer.
type Table struct {
	Name     Name     `json:"name"`
	Identity Identity `json:"identity"`
	Columns  []Column `json:"columns"`
	// Unsent names the generated columns that the source leaves out.
	Unsent []string `json:"unsent,omitempty"`
	// Ancestors are the tables that this one is a partition of, nearest first.
	Ancestors []Name `json:"ancestors,omitempty"`
	// Bound is the bounds of a partition and its ancestors, as the source prints them.
	Bound string `json:"bound,omitempty"`
	// Inherited is set if other tables inherit from this one.
	Inherited bool `json:"inherited,omitempty"`
	// Loaded is set if its inserts are the rows of a load.
	Loaded bool `json:"loaded,omitempty"`
	// Partial is set, in a truncate or a directive, if that is about only some of the rows that go by this name.
	// In a change's layout, it is set if an Extract has picked the rows by @RANGE.
	Partial bool `json:"partial,omitempty"`
	// Tokens are the values that each change has beside its rows.
	Tokens []Token `json:"tokens,omitempty"`
}

// Token is a value that Extract attaches to changes.
type Token struct {
	Name string `json:"name"`
	// Commit, if set, names the part of the commit record that stands for the
	// value, which was not known when the change was written.
	Commit string `json:"commit,omitempty"`
}

// Column is one column of a layout.
type Column struct {
	Name string `json:"name"`
	// Type is the SQL type with its modifiers, such as "numeric(10,2)".
	Type    string `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	// InIdentity is set if the column's old value is sent with a delete.
	InIdentity bool `json:"in_identity,omitempty"`
	// Key marks the columns that together are unique after every single
	// change. A table without such columns may hold equal rows.
	Key bool `json:"key,omitempty"`
	// Generated is GENERATED ALWAYS AS (expression).
	Generated bool `json:"generated,omitempty"`
	// AlwaysIdentity is GENERATED ALWAYS AS IDENTITY.
	AlwaysIdentity bool `json:"always_identity,omitempty"`
}
