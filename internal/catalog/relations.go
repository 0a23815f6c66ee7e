// Package catalog reads what a PostgreSQL database says about its tables.
package catalog

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/session"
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
	// Checkpoints is set if it has the columns of a checkpoint table, which may have any name.
	Checkpoints bool `json:"checkpoints"`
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

// PublicationsOfChanges returns those that publish the table's updates or deletes.
func PublicationsOfChanges(ctx context.Context, conn *pgx.Conn, r Relation) ([]string, error) {
	return publicationsOf(ctx, conn, r, "true")
}

// PublicationsOmittingGenerated returns those of them that leave out one of its
// generated columns. It needs PostgreSQL 18.
func PublicationsOmittingGenerated(ctx context.Context, conn *pgx.Conn, r Relation) ([]string, error) {
	if r.Virtual {
		return PublicationsOfChanges(ctx, conn, r)
	}
	return publicationsOf(ctx, conn, r, "p.pubgencols <> 's'")
}

func publicationsOf(ctx context.Context, conn *pgx.Conn, r Relation, condition string) ([]string, error) {
	var schemas, tables []string
	for _, name := range append([]trail.Name{r.Name}, r.Ancestors...) {
		schemas, tables = append(schemas, name.Schema), append(tables, name.Table)
	}
	rows, _ := conn.Query(ctx, `
		SELECT DISTINCT pubname::text FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
		WHERE (t.schemaname::text, t.tablename::text) IN (SELECT * FROM unnest($1::text[], $2::text[]))
		  AND (p.pubupdate OR p.pubdelete) AND `+condition, schemas, tables)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// IdentitySQL returns the statement that sets a table's replica identity.
func IdentitySQL(table trail.Name, identity trail.Identity) string {
	return "ALTER TABLE ONLY " + session.Table(table) + " REPLICA IDENTITY " + strings.ToUpper(string(identity))
}

// WantedIdentity returns the least that identifies the table's rows, or what it has if that is more.
func (r Relation) WantedIdentity(yugabyte bool) trail.Identity {
	switch {
	case r.Identity == trail.IdentityFull:
		return trail.IdentityFull
	case yugabyte && r.PrimaryKey && r.Identity != trail.IdentityDefault: // it cannot stream USING INDEX
		return trail.IdentityChange
	case r.Keyed():
		return r.Identity
	case r.PrimaryKey:
		return trail.IdentityDefault
	}
	return trail.IdentityFull
}
