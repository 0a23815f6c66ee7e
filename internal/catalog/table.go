package catalog

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/trail"
)

// Table is one table in full.
type Table struct {
	Relation
	Columns []Column `json:"columns"`
	// Keys are the sets of columns that are unique at all times, the primary
	// key first, each in its index's order.
	Keys [][]string `json:"keys"`
	// Leading are the columns with which an index starts.
	Leading []string `json:"leading"`
	// Bound is the bounds of a partition and its ancestors.
	Bound string `json:"bound"`
	// Inherited is set if tables other than partitions inherit from it.
	Inherited bool `json:"inherited"`

	// The rest holds if it does for the table or for any of its partitions.

	// FiresAsOrigin and FiresAsReplica tell whether a trigger or rule fires
	// under that session_replication_role.
	FiresAsOrigin  bool `json:"fires_as_origin"`
	FiresAsReplica bool `json:"fires_as_replica"`
	// ForeignKeys is set if it refers to a table or is referred to.
	ForeignKeys bool `json:"foreign_keys"`
	// Cascades is set if a foreign key acts on changes to it.
	Cascades bool `json:"cascades"`
}

// Column is a table's column. Its types and operator are SQL, quoted by the server.
type Column struct {
	Name           string `json:"name"`
	Number         int    `json:"number"`
	NotNull        bool   `json:"not_null"`
	HasDefault     bool   `json:"has_default"`
	Generated      bool   `json:"generated"`
	AlwaysIdentity bool   `json:"always_identity"`
	Virtual        bool   `json:"virtual"` // generated, and never stored
	// Type is as it was declared, and BareType the same without its modifier.
	Type     string `json:"type"`
	BareType string `json:"bare_type"`
	// Unbounded is the type beneath any domains, without its modifier. A cast
	// to it never cuts a value; the assignment then checks the length.
	Unbounded string `json:"unbounded"`
	// Bounded is that type with its modifier, which rounds as storing does.
	Bounded string `json:"bounded"`
	// Equals is the type's own B-tree equality operator, if it has one.
	Equals string `json:"equals"`
}

//go:embed table.sql
var tableSQL string

// Named returns the table with the given name, or nil if there is none.
func Named(ctx context.Context, conn *pgx.Conn, name trail.Name) (*Table, error) {
	// As text, a name that is too long is not cut to one that exists.
	return describe(ctx, conn, conn.QueryRow(ctx,
		relationsSQL+" AND n.nspname = $1::text AND c.relname = $2::text", name.Schema, name.Table))
}

// ByOID returns the table with the given OID, or nil if there is none.
func ByOID(ctx context.Context, conn *pgx.Conn, oid uint32) (*Table, error) {
	return describe(ctx, conn, conn.QueryRow(ctx, relationsSQL+" AND c.oid = $1", oid))
}

func describe(ctx context.Context, conn *pgx.Conn, relation pgx.Row) (*Table, error) {
	var table Table
	err := relation.Scan(&table.Relation)
	if err == nil {
		var details []byte
		if err = conn.QueryRow(ctx, tableSQL, table.OID).Scan(&details); err == nil {
			err = json.Unmarshal(details, &table)
		}
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &table, err
}

// Column returns the column with the given name, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// Root returns the table's topmost ancestor, or its own name.
func (t *Table) Root() trail.Name {
	if len(t.Ancestors) == 0 {
		return t.Name
	}
	return t.Ancestors[len(t.Ancestors)-1]
}
