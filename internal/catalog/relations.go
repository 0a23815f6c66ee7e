// Package catalog reads what a PostgreSQL database says about its tables.
package catalog

import (
	"context"
	_ "embed"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/trail"
)

// Relation is what decides whether a table's changes can be captured.
type Relation struct {
	OID         uint32         `json:"oid"`
	Name        trail.Name     `json:"name"`
	Ancestors   []trail.Name   `json:"ancestors"` // nearest first
	Storage     uint32         `json:"storage"`   // changes when it is truncated or rewritten
	Partitioned bool           `json:"partitioned"`
	Logged      bool           `json:"logged"`
	Owned       bool           `json:"owned"` // the session's role may alter it
	Identity    trail.Identity `json:"identity"`
	// PrimaryKey and IdentityIndex are set if there is one that can serve as
	// a replica identity: not deferrable, and with columns that are all sent.
	PrimaryKey    bool `json:"primary_key"`
	IdentityIndex bool `json:"identity_index"`
	// IdentityKey is the columns that a replica identity other than FULL logs.
	IdentityKey []string `json:"identity_key"`
	// FullColumns is all its columns, if its replica identity is FULL.
	FullColumns []string `json:"full_columns"`
	// Stored and Virtual are set if there are such generated columns, on a
	// server that counts them as part of REPLICA IDENTITY FULL.
	Stored  bool `json:"stored"`
	Virtual bool `json:"virtual"`
}

//go:embed relations.sql
var relationsSQL string

// Relations returns the database's ordinary and partitioned tables, by name.
func Relations(ctx context.Context, conn *pgx.Conn) ([]Relation, error) {
	rows, _ := conn.Query(ctx, relationsSQL+" ORDER BY n.nspname, c.relname")
	return pgx.CollectRows(rows, pgx.RowTo[Relation])
}

// Keyed reports whether the replica identity is a key.
func (r Relation) Keyed() bool {
	return (r.Identity == trail.IdentityDefault || r.Identity == trail.IdentityChange) && r.PrimaryKey ||
		r.Identity == trail.IdentityIndex && r.IdentityIndex
}

// Within reports whether r is the named table or one of its partitions.
func (r Relation) Within(name trail.Name) bool {
	return r.Name == name || slices.Contains(r.Ancestors, name)
}

// OtherKind returns what the name stands for, such as "a view", if that has
// rows but is not a table. Otherwise it returns "".
func OtherKind(ctx context.Context, conn *pgx.Conn, name trail.Name) (kind string, err error) {
	err = conn.QueryRow(ctx, `
		SELECT coalesce(max(CASE
		  WHEN relpersistence = 't' THEN 'a temporary table' WHEN relkind = 'v' THEN 'a view'
		  WHEN relkind = 'm' THEN 'a materialized view' WHEN relkind = 'f' THEN 'a foreign table' END), '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1::text AND c.relname = $2::text`, name.Schema, name.Table).Scan(&kind)
	return kind, err
}

// PublicationsOmittingGenerated returns those that publish the table's updates
// or deletes without all its generated columns. It needs PostgreSQL 18.
func PublicationsOmittingGenerated(ctx context.Context, conn *pgx.Conn, r Relation) ([]string, error) {
	var schemas, tables []string
	for _, name := range append([]trail.Name{r.Name}, r.Ancestors...) {
		schemas, tables = append(schemas, name.Schema), append(tables, name.Table)
	}
	rows, _ := conn.Query(ctx, `
		SELECT DISTINCT pubname::text FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
		WHERE (t.schemaname::text, t.tablename::text) IN (SELECT * FROM unnest($1::text[], $2::text[]))
		  AND (p.pubupdate OR p.pubdelete) AND (p.pubgencols <> 's' OR $3)`, schemas, tables, r.Virtual)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
