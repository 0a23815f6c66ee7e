package mysql

import (
	"slices"
	"strings"

	"github.com/trailgate/trailgate/trail"
)

// Table is what reading a table's rows, and creating its like in PostgreSQL, depend on. It is stored
// in an Extract's schema history. One that a Catalog has is never modified.
type Table struct {
	Name trail.Name `json:"name"`
	// Unknown says why nothing else is known of it, if that is so.
	Unknown string `json:"unknown,omitempty"`
	// Charset is that of new columns.
	Charset string       `json:"charset,omitempty"`
	Columns []Column     `json:"columns,omitempty"`
	Indexes []Index      `json:"indexes,omitempty"`
	Foreign []ForeignKey `json:"foreign,omitempty"`
}

// Column is one of a Table's, visible or not.
type Column struct {
	// ID lasts through a change of name.
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	Type
	NotNull       bool    `json:"not_null,omitempty"`
	AutoIncrement bool    `json:"auto_increment,omitempty"`
	Generated     bool    `json:"generated,omitempty"`
	Default       Default `json:"default,omitzero"`
}

// Default is zero for none, and for NULL.
type Default struct {
	Kind DefaultKind `json:"kind"`
	// Text is a Constant, in the trail's form.
	Text string `json:"text,omitempty"`
}

// DefaultKind is how much is known of a default.
type DefaultKind string

// An Opaque one is an expression, or a constant whose stored value cannot be told from its text.
const (
	Constant DefaultKind = "constant"
	Now      DefaultKind = "now"
	Opaque   DefaultKind = "opaque"
)

// Index is one of a Table's.
type Index struct {
	ID     uint32 `json:"id"`
	Name   string `json:"name"`
	Unique bool   `json:"unique,omitempty"`
	// Columns has an empty name for an expression.
	Columns []string `json:"columns"`
	// Special is set unless it is an ordinary index of whole columns.
	Special bool `json:"special,omitempty"`
}

// Primary is the name of a primary key.
const Primary = "PRIMARY"

// ForeignKey is one of the referring Table's.
type ForeignKey struct {
	Name       string     `json:"name"`
	Columns    []string   `json:"columns"`
	Parent     trail.Name `json:"parent"`
	Referenced []string   `json:"referenced"`
	// OnDelete and OnUpdate are CASCADE or SET NULL, or else empty.
	OnDelete string `json:"on_delete,omitempty"`
	OnUpdate string `json:"on_update,omitempty"`
}

// Acts reports whether it changes rows by itself.
func (f ForeignKey) Acts() bool { return f.OnDelete != "" || f.OnUpdate != "" }

// Action reduces a foreign key's rule to those.
func Action(rule string) string {
	if rule == "CASCADE" || rule == "SET NULL" {
		return rule
	}
	return ""
}

// Column finds one as the server does, or returns -1.
func (t *Table) Column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Index does likewise.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Indexes, func(x Index) bool { return strings.EqualFold(x.Name, name) })
}

// Key is the primary key's columns, or else those of the unique index that comes first by name among those without NULLs.
func (t *Table) Key() (columns []string) {
	if i := t.Index(Primary); i >= 0 {
		return t.Indexes[i].Columns
	}
	var name string
	for _, x := range t.Indexes {
		loose := slices.ContainsFunc(x.Columns, func(c string) bool { i := t.Column(c); return i < 0 || !t.Columns[i].NotNull })
		if x.Unique && !x.Special && !loose && (columns == nil || x.Name < name) {
			name, columns = x.Name, x.Columns
		}
	}
	return columns
}

// Clone returns one that may be modified.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns, c.Indexes, c.Foreign = slices.Clone(t.Columns), slices.Clone(t.Indexes), slices.Clone(t.Foreign)
	for i, x := range c.Indexes {
		c.Indexes[i].Columns = slices.Clone(x.Columns)
	}
	for i, f := range c.Foreign {
		c.Foreign[i].Columns, c.Foreign[i].Referenced = slices.Clone(f.Columns), slices.Clone(f.Referenced)
	}
	return &c
}
